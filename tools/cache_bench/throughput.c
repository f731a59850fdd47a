#include "cache_bench/throughput.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cache_bench/tray.h"
#include "stat.h"

#define USUAL_DISK_BYTES SPW_GIB
#define USUAL_IN_FLIGHT_BYTES (64 * SPW_MIB)
/* Beside the buffers, for the pool's own rounding. */
#define SPARE_HOST_BYTES (2 * SPW_MIB)

enum { USUAL_BATCHES = 4, MOST_USUAL_IN_FLIGHT = 1024 };

/* The cache must hold so many times the blocks that are under way in one direction. */
enum { LEAST_ROOM_FACTOR = 4 };

static const struct spell workloads[WORKLOADS] = {
    [ONLY_PUTS] = {.name = "puts", .runs = {[PUTS] = true}},
    [ONLY_GETS] = {.name = "gets", .runs = {[GETS] = true}},
    [GETS_UNDER_PUTS] = {.name = "gets under puts", .runs = {[PUTS] = true, [GETS] = true}},
};

/* By default, no more is in flight than an eighth of the cache. */
static struct traffic_shape shape_for(const struct throughput *throughput, uint64_t block_bytes,
                                      uint64_t disk_bytes)
{
    uint64_t usual_bytes = spw_min(USUAL_IN_FLIGHT_BYTES, disk_bytes / LEAST_ROOM_FACTOR / 2);
    uint64_t in_flight = throughput->in_flight_blocks, batch = throughput->batch_blocks;

    if (!in_flight)
        in_flight =
            spw_max(spw_min(usual_bytes / block_slot_bytes(block_bytes), MOST_USUAL_IN_FLIGHT), 1);
    if (!batch)
        batch = spw_max(in_flight / USUAL_BATCHES, 1);
    return (struct traffic_shape){block_bytes, batch, spw_max(in_flight / batch, 1)};
}

/* Gives the size of the buffers that all rows can share. */
static uint64_t plan_rows(struct throughput *throughput, const struct spw_settings *settings)
{
    uint64_t disk_bytes =
        settings->cache_disk_size == SPW_AUTO ? settings->disk_size : settings->cache_disk_size;
    uint64_t most_bytes = 0;

    for (size_t i = 0; i < throughput->block_sizes.count; i++) {
        throughput->rows[i].shape =
            shape_for(throughput, throughput->block_sizes.items[i], disk_bytes);
        most_bytes = spw_max(most_bytes, traffic_buffer_bytes(throughput->rows[i].shape));
    }
    return most_bytes;
}

static int open_tiers(struct throughput *throughput, struct testbed *testbed)
{
    struct spw_settings settings;
    int status = testbed_default_disk(testbed, USUAL_DISK_BYTES);

    spw_settings_from(testbed->options, &settings);
    uint64_t buffer_bytes = plan_rows(throughput, &settings);
    if (!status && settings.host_size == SPW_AUTO)
        status = testbed_set(testbed, "host.size",
                             spw_round_up(buffer_bytes, SPARE_HOST_BYTES) + SPARE_HOST_BYTES);
    if (!status)
        status = testbed_open(testbed);
    return status ? status : testbed_take_buffers(testbed, buffer_bytes, settings.host_size);
}

/* Only the store's descriptors are needed, so its name goes at once and nothing is left behind. */
static int open_cache(struct throughput *throughput, struct testbed *testbed,
                      struct traffic_shape shape)
{
    struct spw_settings settings;
    spw_stats *stats;

    spw_settings_from(testbed->options, &settings);
    throughput->is_persistent = settings.cache_path[0];
    int status = testbed_open_cache(testbed, "throughput", shape.block_bytes);
    if (!status && throughput->is_persistent)
        unlink(settings.cache_path);
    if (!status)
        status = spw_cache_stats(testbed->cache, &stats);
    if (status)
        return status;
    throughput->disk_bytes = stat_number(stats, "cache", "disk.size_bytes");
    spw_stats_destroy(stats);

    uint64_t least_bytes = traffic_buffer_bytes(shape) / DIRECTIONS * LEAST_ROOM_FACTOR;
    if (throughput->disk_bytes < least_bytes)
        return spw_fail(-EINVAL,
                        "the cache has %s of disk, but needs %s for blocks of %s with %" PRIu64
                        " in flight; raise --cache-disk-size",
                        SPW_SIZE(throughput->disk_bytes), SPW_SIZE(least_bytes),
                        SPW_SIZE(shape.block_bytes), shape.batch_count * shape.batch_blocks);

    uint64_t room_count = throughput->disk_bytes / block_slot_bytes(shape.block_bytes);
    if (settings.cache_max_blocks < room_count)
        testbed_notice(testbed,
                       "--blocks keeps the cache to %s of %s, though its disk holds %" PRIu64
                       ", so gets may miss",
                       SPW_COUNTED(settings.cache_max_blocks, "block"), SPW_SIZE(shape.block_bytes),
                       room_count);
    return 0;
}

static uint64_t growth_of(const char *name, const spw_stats *before, const spw_stats *after)
{
    return stat_number(after, "cache", name) - stat_number(before, "cache", name);
}

static int measure(struct testbed *testbed, struct traffic *traffic, struct spell spell,
                   uint64_t block_bytes, struct workload_result *result)
{
    spw_stats *before = NULL, *after = NULL;
    char name[64];

    snprintf(name, sizeof name, "blocks of %s, %s", SPW_SIZE(block_bytes), spell.name);
    spell.name = name;
    progress_clear(&testbed->progress);
    int status = spw_cache_stats(testbed->cache, &before);
    if (!status)
        status = traffic_run(traffic, spell, &testbed->progress, &result->figures);
    if (!status)
        status = spw_cache_stats(testbed->cache, &after);
    if (!status) {
        result->read_bytes = growth_of("read_bytes", before, after);
        result->written_bytes = growth_of("written_bytes", before, after);
        result->eviction_count = growth_of("evictions", before, after);
    }
    spw_stats_destroy(before);
    spw_stats_destroy(after);
    return status;
}

static int measure_row(struct throughput *throughput, struct testbed *testbed,
                       struct throughput_row *row)
{
    uint64_t block_bytes = row->shape.block_bytes;
    struct traffic *traffic = NULL;
    struct workload_result unused;

    int status = open_cache(throughput, testbed, row->shape);
    if (!status)
        status = traffic_open(testbed->cache, row->shape, testbed->buffers, &traffic);
    /* More than fits, so that every later put evicts, and overwrites. */
    uint64_t room_count = throughput->disk_bytes / block_slot_bytes(block_bytes);
    struct spell filling = {"filling", {[PUTS] = true}, SPW_FOREVER, room_count + room_count / 4};
    if (!status)
        status = measure(testbed, traffic, filling, block_bytes, &unused);
    for (int i = 0; !status && i < WORKLOADS; i++) {
        struct spell spell = workloads[i];

        spell.time_ns = throughput->time_ns;
        spell.put_count = UINT64_MAX;
        status = measure(testbed, traffic, spell, block_bytes, &row->results[i]);
    }
    traffic_close(traffic);
    return status ? status : testbed_close_cache(testbed);
}

int throughput_run(struct throughput *throughput, struct testbed *testbed)
{
    int status = testbed_use_disk_alone(testbed);

    for (size_t i = 0; !status && i < throughput->block_sizes.count; i++)
        status = testbed_check_sizes(testbed, throughput->block_sizes.items[i]);
    if (!status)
        status = open_tiers(throughput, testbed);
    for (size_t i = 0; !status && i < throughput->block_sizes.count; i++)
        status = measure_row(throughput, testbed, &throughput->rows[i]);
    if (!status)
        status = spw_manager_stats(testbed->manager, &throughput->machine);
    return testbed_close(testbed, status);
}
