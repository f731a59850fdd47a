#include "soak/venue.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "learn/worker.h"
#include "manager/manager.h"
#include "soak/patience.h"
#include "soak/weather.h"
#include "support/faulty_disk.h"

enum { MOST_DRIVES = 3, STAYING_HANDS = 4, TURNS_PER_PROGRAM = 12, CALM_TURNS = 2 };

/* The second has only staging on the host, so that outputs are held on disk. */
static const char *const shapes[] = {"device.kind=emulated device.size=20M host.size=20M",
                                     "device.kind=emulated device.size=20M host.size=128K",
                                     "device.kind=none host.size=24M"};

/* Spill files have no names, so their folders can go at once, and a failure leaves nothing. */
static void open_on_drives(struct venue *venue, spw_options *options, size_t drive_count)
{
    char folders[MOST_DRIVES][PATH_MAX], paths[sizeof folders + MOST_DRIVES], *end = paths;

    for (size_t i = 0; i < drive_count; i++) {
        snprintf(folders[i], PATH_MAX, "%s/spillway-soak-XXXXXX", test_directory());
        if (!mkdtemp(folders[i]))
            soak_fail("cannot make a folder in '%s': %m", test_directory());
        end = stpcpy(stpcpy(end, i ? "," : ""), folders[i]);
    }
    assert_ok(spw_options_set(options, "disk.path", paths));
    assert_ok(spw_options_set(options, "disk.shares", &"3,1,2"[2 * (MOST_DRIVES - drive_count)]));
    spw_options_set_log(options, weather_log, NULL);

    int status = spw_manager_open(options, &venue->manager);
    for (size_t i = 0; i < drive_count; i++)
        rmdir(folders[i]);
    if (status)
        soak_fail("cannot open a manager: %s", spw_last_error());
    spw_options_destroy(options);
}

/* It is created before any fault, and then loses its name too. */
static void create_store(struct venue *venue)
{
    struct spw_namespace space = {sizeof space, .model = "soak"};
    char path[PATH_MAX];
    spw_cache *cache;

    snprintf(path, sizeof path, "%s/spillway-soak-XXXXXX", test_directory());
    venue->store_fd = mkstemp(path);
    if (venue->store_fd < 0)
        soak_fail("cannot make a file in '%s': %m", test_directory());

    spw_options *options = make_options("cache.disk_size=8M");
    assert_ok(spw_options_set(options, "cache.path", path));
    int status = spw_cache_open(venue->manager, &space, options, &cache);
    unlink(path);
    if (status || spw_cache_close(cache))
        soak_fail("cannot create a store: %s", spw_last_error());
    spw_options_destroy(options);
}

void venue_open(struct venue *venue, bool stays, uint64_t *seed)
{
    static const struct trade *const trades[HANDS] = {
        &declaring_trade, &recording_trade, &learning_trade,   &caching_trade,
        &storing_trade,   &declaring_trade, &allocating_trade, &allocating_trade};
    size_t shape = stays ? 0 : random_below(seed, SPW_COUNT(shapes));
    size_t drive_count = stays ? MOST_DRIVES : 1 + random_below(seed, MOST_DRIVES);
    const char *engine = one_time_in(seed, 2) ? "threads" : "auto";

    *venue = (struct venue){.name = stays ? "staying" : "passing", .stays = stays};
    disk_faults.seed = random_next(seed);
    disk_faults.max_delay_us = !stays && one_time_in(seed, 2) ? 300 : 0;
    open_on_drives(
        venue,
        make_options("%s disk.engine=%s disk.threads=%d disk.chunk_size=64K disk.queue_depth=%d "
                     "disk.checksums=%s pool.size=8M",
                     shapes[shape], engine, 1 + one_time_in(seed, 2), one_time_in(seed, 2) ? 2 : 8,
                     soak.plant == PLANT_WRONG_BYTES ? "false" : "true"),
        drive_count);
    create_store(venue);
    if (shape != 2)
        assert_ok(
            spw_pool_open(venue->manager, SPW_TIER_DEVICE, NULL, &venue->pools[SPW_TIER_DEVICE]));
    if (shape != 1)
        assert_ok(spw_pool_open(venue->manager, SPW_TIER_HOST, NULL, &venue->pools[SPW_TIER_HOST]));
    for (size_t i = 0; i < HANDS; i++)
        venue->hands[i] = (struct hand){venue, trades[i], stays && i < STAYING_HANDS,
                                        random_next(seed), .lock = PTHREAD_MUTEX_INITIALIZER};
    soak.tallies[TALLY_MANAGERS]++;
    soak.tallies[TALLY_STRIPED_MANAGERS] += drive_count > 1;
    soak.tallies[TALLY_THREADED_MANAGERS] +=
        !strcmp(manager_text(venue->manager, "disk.engine"), "threads");
    soak.tallies[TALLY_DELAYED_MANAGERS] += disk_faults.max_delay_us != 0;
}

void hand_show(struct hand *hand, spw_program *program)
{
    pthread_mutex_lock(&hand->lock);
    hand->program = program;
    hand->serial = program ? ++soak.tallies[TALLY_PROGRAMS] : 0;
    pthread_mutex_unlock(&hand->lock);
}

void hand_show_cache(struct hand *hand, spw_cache *cache)
{
    pthread_mutex_lock(&hand->lock);
    hand->cache = cache;
    hand->serial = cache ? ++soak.tallies[TALLY_CACHES] : 0;
    pthread_mutex_unlock(&hand->lock);
}

const char *hand_settings(struct hand *hand)
{
    static _Thread_local char settings[128];
    bool has_host = hand->venue->pools[SPW_TIER_HOST] && one_time_in(&hand->seed, 2);

    snprintf(settings, sizeof settings,
             "program.plan_time=2ms program.drift=%d program.host_size=%s",
             one_time_in(&hand->seed, 2) ? 25 : 0, has_host ? "300K" : "0");
    return settings;
}

static void release_output(struct held_output *held)
{
    if (!held->output)
        return;

    char *found = malloc(held->size_bytes + 1);
    assert_ok(spw_output_read(held->output, 0, found, held->size_bytes, PATIENCE_NS));
    if (memcmp(found, held->bytes, held->size_bytes) != 0)
        soak_fail("a held output has wrong bytes");
    soak.tallies[TALLY_CHECKED_BYTES] += held->size_bytes;
    spw_output_release(held->output, NULL);
    free(found);
    free(held->bytes);
    *held = (struct held_output){0};
}

void hand_hold(struct hand *hand, spw_frame *frame, spw_tensor tensor, const char *bytes,
               uint64_t size_bytes)
{
    struct held_output *held = &hand->held[random_below(&hand->seed, HELD_OUTPUTS)];
    struct spw_output_info info = {.struct_size = sizeof info};

    release_output(held);
    assert_ok(spw_output_hold(frame, tensor, PATIENCE_NS, &held->output));
    assert_ok(spw_output_describe(held->output, &info));
    held->bytes = memcpy(malloc(size_bytes + 1), bytes, size_bytes);
    held->size_bytes = size_bytes;
    soak.tallies[TALLY_OUTPUTS]++;
    soak.tallies[TALLY_OUTPUTS_ON_DISK] += info.tier == SPW_TIER_DISK;
}

static void finish(struct hand *hand)
{
    if (!hand->work)
        return;
    hand_show(hand, NULL);
    hand->trade->finish(hand);
    free(hand->work);
    hand->work = NULL;
}

static void take_turn(struct hand *hand)
{
    if (!hand->work)
        hand->work = hand->trade->start(hand);
    hand->trade->take_turn(hand);
    if (wrong_reads)
        soak_fail("a %s thread found wrong bytes, or a tensor out of place", hand->trade->name);
}

static void *work_for_a_round(void *argument)
{
    struct hand *hand = argument;

    patience = (struct patience){random_next(&hand->seed), .call = &hand->call};
    while (!hand->venue->is_closing_time) {
        take_turn(hand);
        if (!hand->stays && one_time_in(&hand->seed, TURNS_PER_PROGRAM))
            finish(hand);
        usleep(random_below(&hand->seed, 1000));
    }
    /* A copy that failed behind a step is reported later, and the next round would not explain it.
     */
    for (int i = 0; hand->stays && i < CALM_TURNS; i++)
        take_turn(hand);
    if (!hand->stays)
        finish(hand);
    else if (hand->trade->rest)
        hand->trade->rest(hand);
    for (int i = 0; i < HELD_OUTPUTS; i++)
        release_output(&hand->held[i]);
    return NULL;
}

/*
 * A pool keeps a cache for each address that a thread has had, up to a limit that would take many
 * rounds to reach. So the threads of the manager that stays get the same stacks in every round.
 */
static void start_thread(struct hand *hand, size_t index)
{
    static _Alignas(4096) char stacks[HANDS][4 * SPW_MIB];
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    if (hand->venue->stays)
        assert_int_equal(pthread_attr_setstack(&attributes, stacks[index], sizeof *stacks), 0);
    assert_int_equal(pthread_create(&hand->thread, &attributes, work_for_a_round, hand), 0);
    pthread_attr_destroy(&attributes);
}

void venue_start(struct venue *venue)
{
    venue->is_closing_time = false;
    for (size_t i = 0; i < HANDS; i++)
        start_thread(&venue->hands[i], i);
}

/* The emulated device maps what is borrowed, so a cache that fills slowly would look like a leak.
 */
static void recall_device(struct venue *venue)
{
    struct spw_tier_owner *device = &venue->manager->tiers[SPW_TIER_DEVICE];
    struct spw_reservation all;

    assert_ok(spw_tier_reserve(device, spw_tier_usage(device).available_bytes, &all));
    assert_int_equal(spw_tier_usage(device).borrowed_bytes, 0);
    spw_tier_release(device, &all);
}

void venue_stop(struct venue *venue)
{
    venue->is_closing_time = true;
    for (int i = 0; i < HANDS; i++)
        pthread_join(venue->hands[i].thread, NULL);
    venue_clear_trays(venue);
    if (venue->stays)
        recall_device(venue);
}

void venue_close(struct venue *venue)
{
    spw_manager *manager = venue->manager;

    for (int i = 0; i < HANDS; i++)
        finish(&venue->hands[i]);
    for (int tier = 0; tier < SPW_TIER_DISK; tier++)
        assert_ok(spw_pool_close(venue->pools[tier]));
    close(venue->store_fd);
    if (manager_number(manager, "device.borrowed_bytes") ||
        manager_number(manager, "host.borrowed_bytes"))
        soak_fail("memory is still lent, though every cache is gone");
    if (manager_number(manager, "device.reserved_bytes") ||
        manager_number(manager, "disk.reserved_bytes") ||
        manager_number(manager, "host.reserved_bytes") !=
            manager_number(manager, "host.staging_bytes"))
        soak_fail("a tier is still reserved, though every program, pool and output is gone");
    soak.tallies[TALLY_DISK_BYTES] +=
        manager_number(manager, "disk_read.bytes") + manager_number(manager, "disk_write.bytes");
    spw_manager_close(manager);
}
