#include "cache_bench/traffic.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/random.h"
#include "base/thread.h"
#include "cache_bench/tray.h"
#include "swap/latency.h"
#include "swap/trial.h"

enum { STAMPS = 3 };

struct lane {
    struct tray tray;
    enum direction direction;
    uint64_t start_ns;
};

struct traffic {
    spw_cache *cache;
    struct lane *lanes;
    size_t lane_count, busy_count;
    uint64_t put_count;
    /* Blocks that may be present. One that is being got is left out, so no gets share a read. */
    SPW_ARRAY(struct block_key) candidates;
    struct spw_random random;
    struct latencies latencies[DIRECTIONS];
};

uint64_t traffic_buffer_bytes(struct traffic_shape shape)
{
    return DIRECTIONS * shape.batch_count * shape.batch_blocks *
           block_slot_bytes(shape.block_bytes);
}

int traffic_open(spw_cache *cache, struct traffic_shape shape, char *buffers,
                 struct traffic **traffic)
{
    uint64_t tray_bytes = shape.batch_blocks * block_slot_bytes(shape.block_bytes);
    struct traffic *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;

    opened->cache = cache;
    opened->lanes = spw_allocate(DIRECTIONS * shape.batch_count, sizeof *opened->lanes);
    int status = opened->lanes ? 0 : -ENOMEM;
    for (size_t i = 0; !status && i < DIRECTIONS * shape.batch_count; i++) {
        opened->lane_count++;
        opened->lanes[i].direction = i % DIRECTIONS;
        status = tray_create(buffers + i * tray_bytes, shape.block_bytes, shape.batch_blocks,
                             &opened->lanes[i].tray);
    }
    if (status)
        traffic_close(opened);
    else
        *traffic = opened;
    return status;
}

void traffic_close(struct traffic *traffic)
{
    if (!traffic)
        return;
    for (size_t i = 0; i < traffic->lane_count; i++)
        tray_free(&traffic->lanes[i].tray);
    free(traffic->lanes);
    free(traffic->candidates.items);
    free(traffic);
}

/* A block's first, middle and last word tell it from any other. Its checksum covers the rest. */
static uint64_t *stamp_of(const struct tray *tray, size_t index, unsigned stamp)
{
    uint64_t last_word = tray->block_bytes / sizeof(uint64_t) - 1;

    return (uint64_t *)tray->buffers[index].data + last_word * stamp / (STAMPS - 1);
}

static void write_stamps(const struct tray *tray, size_t index, uint64_t word)
{
    for (unsigned stamp = 0; stamp < STAMPS; stamp++)
        *stamp_of(tray, index, stamp) = word;
}

static bool has_stamps(const struct tray *tray, size_t index)
{
    for (unsigned stamp = 0; stamp < STAMPS; stamp++)
        if (*stamp_of(tray, index, stamp) != block_seed(tray->blocks[index]))
            return false;
    return tray->sizes_bytes[index] == tray->block_bytes;
}

static bool is_present(spw_cache *cache, const struct block_key *block)
{
    size_t count = 0;

    spw_cache_match(cache, &(struct spw_key){block, sizeof *block}, 1, &count);
    return count;
}

/* Evicted blocks are dropped whenever the list is full, which keeps it near the cache's size. */
static int add_candidate(struct traffic *traffic, struct block_key block)
{
    if (traffic->candidates.count == traffic->candidates.capacity) {
        size_t kept_count = 0;

        for (size_t i = 0; i < traffic->candidates.count; i++)
            if (is_present(traffic->cache, &traffic->candidates.items[i]))
                traffic->candidates.items[kept_count++] = traffic->candidates.items[i];
        traffic->candidates.count = kept_count;
        if (!SPW_ARRAY_RESERVE(&traffic->candidates, kept_count))
            return -ENOMEM;
    }
    return SPW_ARRAY_PUSH(&traffic->candidates, block);
}

static void load_gets(struct traffic *traffic, struct tray *tray)
{
    struct block_key *candidates = traffic->candidates.items;

    for (tray->count = 0; tray->count < tray->capacity && traffic->candidates.count;) {
        size_t chosen = spw_random_next(&traffic->random) % traffic->candidates.count;
        struct block_key block = candidates[chosen];

        candidates[chosen] = candidates[--traffic->candidates.count];
        if (!is_present(traffic->cache, &block))
            continue;
        write_stamps(tray, tray->count, ~block_seed(block));
        tray->blocks[tray->count++] = block;
    }
}

static void load_puts(struct traffic *traffic, struct tray *tray)
{
    for (tray->count = 0; tray->count < tray->capacity; tray->count++) {
        tray->blocks[tray->count] = (struct block_key){.low = traffic->put_count++};
        write_stamps(tray, tray->count, block_seed(tray->blocks[tray->count]));
    }
}

/* It stays idle if every block that is present is being got already. */
static int start_lane(struct traffic *traffic, struct lane *lane)
{
    bool puts = lane->direction == PUTS;

    (puts ? load_puts : load_gets)(traffic, &lane->tray);
    if (!lane->tray.count)
        return 0;
    lane->start_ns = spw_now_ns();
    traffic->busy_count++;
    return (puts ? tray_put : tray_get)(&lane->tray, traffic->cache, (struct spw_batch){0});
}

static int finish_lane(struct traffic *traffic, struct lane *lane, struct spell_figures *figures)
{
    const struct tray *tray = &lane->tray;

    latencies_add(&traffic->latencies[lane->direction], spw_now_ns() - lane->start_ns);
    traffic->busy_count--;
    int status = tray_wait(&lane->tray, traffic->cache);
    for (size_t i = 0; !status && i < tray->count; i++) {
        if (tray->statuses[i] == -ENOENT) {
            figures->miss_count++;
            continue;
        }
        if (tray->statuses[i])
            return tray->statuses[i]; /* the wait has left its message */
        if (lane->direction == GETS && !has_stamps(tray, i))
            return spw_fail(-EBADMSG, "the cache served wrong bytes for block %" PRIu64,
                            tray->blocks[i].low);
        figures->of[lane->direction].moved_bytes += tray->block_bytes;
        status = add_candidate(traffic, tray->blocks[i]);
    }
    return status;
}

static int start_idle_lanes(struct traffic *traffic, const struct spell *spell)
{
    int status = 0;

    for (size_t i = 0; !status && i < traffic->lane_count; i++)
        if (spell->runs[traffic->lanes[i].direction] && !traffic->lanes[i].tray.request)
            status = start_lane(traffic, &traffic->lanes[i]);
    return status;
}

static int finish_next_lane(struct traffic *traffic, struct spell_figures *figures)
{
    struct lane *lane = traffic->lanes;
    spw_request request;
    int status = spw_cache_next(traffic->cache, SPW_FOREVER, &request);
    if (status)
        return status;

    while (lane->tray.request != request)
        lane++;
    return finish_lane(traffic, lane, figures);
}

int traffic_run(struct traffic *traffic, struct spell spell, struct progress *progress,
                struct spell_figures *figures)
{
    uint64_t start_ns = spw_now_ns(), start_cpu_ns = trial_cpu_ns();
    uint64_t first_put = traffic->put_count;

    *figures = (struct spell_figures){0};
    memset(traffic->latencies, 0, sizeof traffic->latencies);
    int status = start_idle_lanes(traffic, &spell);
    while (!status && traffic->busy_count) {
        progress_show(progress, 0, spell.name, 0, 0);
        status = finish_next_lane(traffic, figures);
        if (!status && spw_now_ns() - start_ns < spell.time_ns &&
            traffic->put_count - first_put < spell.put_count)
            status = start_idle_lanes(traffic, &spell);
    }
    if (!status) /* a store's puts count once they are durable */
        status = spw_cache_flush(traffic->cache, SPW_FOREVER);
    figures->time_ns = spw_now_ns() - start_ns;
    figures->cpu_ns = trial_cpu_ns() - start_cpu_ns;
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        figures->of[direction].p50_ns = latencies_percentile(&traffic->latencies[direction], 50);
        figures->of[direction].p99_ns = latencies_percentile(&traffic->latencies[direction], 99);
    }
    return status;
}
