#include "pool/waiting.h"

#include <stdio.h>

#include "base/units.h"
#include "pool/blocks.h"
#include "pool/report.h"

/* A free wakes the line. Streams and the tier's other users do not, so it also looks by itself. */
#define FIRST_PAUSE_NS (50 * SPW_NS_PER_US)
#define LONGEST_PAUSE_NS (2 * SPW_NS_PER_MS)

#define REPORT_INTERVAL_NS SPW_NS_PER_S

static bool may_grow(const struct spw_pool *pool, const struct spw_need *need)
{
    return pool->regions.owner && need->size_bytes <= spw_regions_spare_bytes(&pool->regions);
}

/* Takes a region that caches have to yield. Other threads may grow the pool meanwhile. */
static int place_by_recalling(struct spw_pool *pool, const struct spw_need *need,
                              uint64_t deadline_ns, uint64_t *address)
{
    struct spw_regions *regions = &pool->regions;

    for (;;) {
        struct spw_region_request request =
            spw_regions_request(regions, spw_blocks_room_bytes(pool, need), need->alignment_bytes);
        struct spw_reservation region;

        spw_latch_unlock(&pool->lock);
        int status = spw_tier_claim_region(regions->owner, &request, deadline_ns, &region);
        spw_latch_lock(&pool->lock);

        bool is_too_large = region.size_bytes > spw_regions_spare_bytes(regions);
        if (is_too_large)
            spw_tier_release(regions->owner, &region);
        else if (!status && (status = spw_regions_add(regions, region)))
            return status;
        status = spw_blocks_place(pool, need, address);
        if (!spw_lacks_room(status) || !is_too_large)
            return status;
    }
}

/* From the cheapest remedy to the dearest. The caches have been emptied. */
static int place_by_reclaiming(struct spw_pool *pool, const struct spw_need *need,
                               uint64_t deadline_ns, uint64_t *address)
{
    int status = spw_blocks_place(pool, need, address);
    if (!spw_lacks_room(status) || !pool->regions.owner)
        return status;

    spw_regions_give_back_idle(&pool->regions);
    status = spw_blocks_place(pool, need, address);
    if (!spw_lacks_room(status) || !may_grow(pool, need))
        return status;

    spw_latch_unlock(&pool->lock);
    spw_tier_reclaim(pool->regions.owner, &pool->tenant);
    spw_latch_lock(&pool->lock);
    status = spw_blocks_place(pool, need, address);
    return spw_lacks_room(status) ? place_by_recalling(pool, need, deadline_ns, address) : status;
}

/* Room that is behind the work of a failed device will never come. */
static int take_turn(struct spw_pool *pool, const struct spw_need *need, uint64_t deadline_ns,
                     uint64_t *address)
{
    int status = place_by_reclaiming(pool, need, deadline_ns, address);

    if (spw_lacks_room(status) && pool->backlog.streams.count && spw_device_status(pool->device))
        return -ENODEV;
    return status;
}

/* Where others have taken the device's memory, only what the pool already has can be awaited. */
static bool is_worth_waiting(const struct spw_pool *pool, const struct spw_need *need, int status)
{
    return status == -EAGAIN || (status == -ENOMEM && need->size_bytes <= pool->regions.size_bytes);
}

/* Taken before reclaiming, which drops the lock and may be slow. */
struct ticket {
    uint64_t arrival, deadline_ns;
};

static int wait_in_line(struct spw_pool *pool, const struct spw_need *need, struct ticket ticket,
                        int status, uint64_t *address)
{
    uint64_t pause_ns = FIRST_PAUSE_NS;
    bool pauses_lending = false;
    struct spw_node place;

    pool->waits++;
    spw_tree_insert(&pool->line, &place, ticket.arrival, 0);
    while (is_worth_waiting(pool, need, status) && spw_now_ns() < ticket.deadline_ns) {
        uint64_t wake_ns = ticket.deadline_ns;

        if (!pauses_lending && (pauses_lending = may_grow(pool, need)))
            spw_tier_pause_lending(pool->regions.owner);
        if (need->overtakes || spw_tree_first(&pool->line) == &place) {
            status = take_turn(pool, need, ticket.deadline_ns, address);
            wake_ns = spw_min(wake_ns, spw_deadline(pause_ns));
            pause_ns = spw_min(2 * pause_ns, LONGEST_PAUSE_NS);
        }
        if (is_worth_waiting(pool, need, status))
            spw_latch_wait(&pool->lock, wake_ns);
    }
    if (pauses_lending)
        spw_tier_resume_lending(pool->regions.owner);
    spw_tree_remove(&pool->line, &place);
    spw_latch_broadcast(&pool->lock);
    return status;
}

static void log_report(struct spw_pool *pool)
{
    const struct spw_settings *settings = pool->manager ? &pool->manager->settings : NULL;
    struct spw_report report;
    char cause[SPW_MESSAGE_BYTES];

    if (!settings || !settings->log || spw_now_ns() < pool->next_report_ns)
        return;
    pool->next_report_ns = spw_deadline(REPORT_INTERVAL_NS);
    snprintf(cause, sizeof cause, "%s", spw_last_error());
    spw_report_memory(pool, cause, &report);
    spw_latch_unlock(&pool->lock);
    settings->log(settings->log_context, report.text);
    spw_set_error("%s", cause); /* the log may have made calls of its own */
    spw_latch_lock(&pool->lock);
}

static int explain(const struct spw_pool *pool, const struct spw_need *need)
{
    return spw_fail(-ETIMEDOUT,
                    "the %s pool has no room for %s%s: it has taken %s of at most %s, its largest "
                    "free range is %s, and %s is freed but still in use on streams; the statistic "
                    "pool.report says who holds the rest",
                    spw_tier_names[pool->tier], SPW_SIZE(need->size_bytes),
                    pool->line.root ? " before others who wait" : "",
                    SPW_SIZE(pool->regions.size_bytes), SPW_SIZE(pool->regions.most_bytes),
                    SPW_SIZE(spw_ranges_largest(&pool->ranges)),
                    SPW_SIZE(pool->backlog.size_bytes));
}

int spw_pool_wait_for_room(struct spw_pool *pool, const struct spw_need *need, uint64_t *address)
{
    int status = spw_blocks_check_size(pool, need);
    if (status || need->is_luxury)
        return status ? status : explain(pool, need);

    struct ticket ticket = {++pool->arrivals, spw_deadline(need->timeout_ns)};
    uint64_t recall_by_ns = spw_max(ticket.deadline_ns, spw_deadline(need->recall_timeout_ns));

    /* While anyone waits, every free reaches the pool, and no cache lets a thread jump the line. */
    spw_caches_shut(&pool->caches);
    status = pool->line.root && !need->overtakes ? -EAGAIN
                                                 : take_turn(pool, need, recall_by_ns, address);
    if (need->timeout_ns && is_worth_waiting(pool, need, status))
        status = wait_in_line(pool, need, ticket, status, address);
    spw_caches_reopen(&pool->caches);
    if (!spw_lacks_room(status))
        return status;

    if (status == -EAGAIN)
        status = explain(pool, need);
    if (!need->is_quiet) {
        pool->exhaustions++;
        log_report(pool);
    }
    return status;
}

struct spw_pressure spw_pool_pressure(struct spw_pool *pool)
{
    spw_latch_lock(&pool->lock);
    struct spw_pressure pressure = {.backlog_bytes = pool->backlog.size_bytes,
                                    .room_bytes = pool->regions.most_bytes -
                                                  pool->ranges.taken_bytes +
                                                  pool->backlog.size_bytes,
                                    .has_line = pool->line.root != NULL};
    spw_latch_unlock(&pool->lock);
    return pressure;
}
