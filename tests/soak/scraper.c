#include "soak/scraper.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "format/exposition.h"

enum { PAUSE_US = 50000, MOST_SNAPSHOTS = VENUES * (1 + SPW_TIER_DISK + HANDS) };

static size_t take_hand(struct hand *hand, spw_stats **snapshot)
{
    char label[24];

    pthread_mutex_lock(&hand->lock);
    uint64_t serial = hand->serial;
    if (serial)
        assert_ok(hand->cache ? spw_cache_stats(hand->cache, snapshot)
                              : spw_program_stats(hand->program, snapshot));
    pthread_mutex_unlock(&hand->lock);
    if (!serial)
        return 0;
    snprintf(label, sizeof label, "%" PRIu64, serial);
    assert_ok(spw_stats_label(*snapshot, "serial", label));
    return 1;
}

static size_t take_venue(struct venue *venue, spw_stats **snapshots)
{
    size_t count = 0;

    assert_ok(spw_manager_stats(venue->manager, &snapshots[count++]));
    for (int tier = 0; tier < SPW_TIER_DISK; tier++)
        if (venue->pools[tier])
            assert_ok(spw_pool_stats(venue->pools[tier], &snapshots[count++]));
    for (int i = 0; i < HANDS; i++)
        count += take_hand(&venue->hands[i], &snapshots[count]);
    for (size_t i = 0; i < count; i++)
        assert_ok(spw_stats_label(snapshots[i], "manager", venue->name));
    return count;
}

static char *scrape(struct venue *venues)
{
    spw_stats *snapshots[MOST_SNAPSHOTS];
    size_t count = 0;
    char *text;

    for (int i = 0; i < VENUES; i++)
        count += take_venue(&venues[i], &snapshots[count]);
    assert_ok(spw_stats_prometheus(snapshots, count, &text));
    for (size_t i = soak.plant == PLANT_HEAP_LEAK; i < count; i++)
        spw_stats_destroy(snapshots[i]);
    if (soak.plant == PLANT_DESCRIPTOR_LEAK)
        assert_true(dup(STDERR_FILENO) >= 0);
    if (exposition_fault(text))
        soak_fail("%s in this scrape:\n%s", exposition_fault(text), text);
    soak.tallies[TALLY_SCRAPES]++;
    return text;
}

/* Series keep their order, so each is looked for after the one before. Takes `earlier` apart. */
static void check_counters(char *earlier, const char *later)
{
    const char *later_end = later + strlen(later);

    for (char *line; (line = strtok_r(NULL, "\n", &earlier));) {
        if (!strstr(line, "_total{") && !strstr(line, "_count{") && !strstr(line, "_sum{"))
            continue;

        size_t length = strrchr(line, ' ') - line;
        const char *found = memmem(later, later_end - later, line, length);
        if (!found)
            continue;
        later = found + length;
        if (strtod(later, NULL) < strtod(line + length, NULL))
            soak_fail("a counter fell to %f from %s", strtod(later, NULL), line);
    }
}

static void *keep_scraping(void *argument)
{
    struct scraper *scraper = argument;
    char *earlier = NULL;

    do {
        char *text = scrape(scraper->venues);

        if (earlier)
            check_counters(earlier, text);
        free(earlier);
        earlier = text;
        usleep(PAUSE_US);
    } while (!scraper->must_stop);
    free(earlier);
    return NULL;
}

void scraper_start(struct scraper *scraper, struct venue venues[VENUES])
{
    *scraper = (struct scraper){.venues = venues};
    assert_int_equal(pthread_create(&scraper->thread, NULL, keep_scraping, scraper), 0);
}

void scraper_stop(struct scraper *scraper)
{
    scraper->must_stop = true;
    pthread_join(scraper->thread, NULL);
}
