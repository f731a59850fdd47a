#include "cache_bench/replay.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "cache_bench/tray.h"
#include "host/memory.h"
#include "stat.h"

/* A request that is larger goes in several batches, each after the one before. */
#define MOST_BUFFER_BYTES (256 * SPW_MIB)
#define MOST_HOST_BYTES SPW_GIB
/* The manager takes about so much of a small host tier for copies between device and disk. */
#define STAGING_BYTES (16 * SPW_MIB)

struct server {
    struct log_replay *replay;
    spw_cache *cache;
    bool has_device;
    struct tray tray;
    const struct logged_request *request;
    const struct block_key *keys; /* of that request */
};

/* Of the blocks that the cache may come to hold. A store may go on to other logs. */
static uint64_t most_held_count(const struct log_replay *replay, const struct spw_settings *given)
{
    return given->cache_path[0] ? replay->capacity_count
                                : spw_min(replay->capacity_count, replay->log->distinct_count);
}

/* A quarter of the blocks, so that both tiers work, or all of them if there is no disk. */
static uint64_t usual_host_bytes(const struct log_replay *replay, const struct spw_settings *given)
{
    uint64_t count = most_held_count(replay, given);

    if (given->cache_host_size != SPW_AUTO)
        return block_slot_bytes(given->cache_host_size);
    if (!given->cache_path[0] && (!given->disk_size || !given->cache_disk_size))
        return testbed_room_for(count, replay->block_bytes);

    uint64_t slot_bytes = block_slot_bytes(replay->block_bytes);
    uint64_t most_bytes = spw_min(MOST_HOST_BYTES, spw_memory_available() / 4);
    return spw_min(spw_divide_up(count, 4), most_bytes / slot_bytes) * slot_bytes;
}

static int size_host(const struct log_replay *replay, struct testbed *testbed,
                     const struct spw_settings *given)
{
    uint64_t size_bytes = usual_host_bytes(replay, given);
    uint64_t staging_bytes = testbed_device_bytes(testbed) ? STAGING_BYTES : 0;
    int status = testbed_set(testbed, "cache.host_size", size_bytes);

    return status ? status : testbed_set(testbed, "host.size", size_bytes + staging_bytes);
}

static uint64_t blocks_in(uint64_t tier_bytes, uint64_t cache_bytes, uint64_t block_bytes)
{
    uint64_t size_bytes = spw_min(tier_bytes, cache_bytes);

    return size_bytes == SPW_AUTO ? 0 : size_bytes / block_slot_bytes(block_bytes);
}

/* Whoever sets sizes may expect them to be the capacity, but that is a count of blocks. */
static void notice_unused_room(const struct log_replay *replay, struct testbed *testbed,
                               const struct spw_settings *given)
{
    uint64_t room_count = blocks_in(given->disk_size, given->cache_disk_size, replay->block_bytes);

    if (!given->cache_path[0])
        room_count += blocks_in(given->host_size, given->cache_host_size, replay->block_bytes) +
                      testbed_device_bytes(testbed) / block_slot_bytes(replay->block_bytes);
    if (replay->capacity_count >= spw_min(room_count, replay->log->distinct_count))
        return;
    testbed_notice(
        testbed, "the sizes that are set hold about %s, but --blocks%s keeps the cache to %" PRIu64,
        SPW_COUNTED(room_count, "block"),
        given->cache_max_blocks == SPW_AUTO ? ", by default a tenth of the log's," : "",
        replay->capacity_count);
}

static int size_tiers(struct log_replay *replay, struct testbed *testbed)
{
    struct spw_settings given;

    spw_settings_from(testbed->options, &given);
    replay->capacity_count = given.cache_max_blocks != SPW_AUTO
                                 ? given.cache_max_blocks
                                 : spw_max(replay->log->distinct_count / 10, 1);
    int status = testbed_check_sizes(testbed, replay->block_bytes);
    if (status)
        return status;

    notice_unused_room(replay, testbed, &given);
    status = testbed_set(testbed, "cache.max_blocks", replay->capacity_count);
    if (!status && given.host_size == SPW_AUTO)
        status = size_host(replay, testbed, &given);
    if (!status)
        status = testbed_default_disk(
            testbed, testbed_room_for(most_held_count(replay, &given), replay->block_bytes));
    return status;
}

/* Notes what the cache starts with, and says so if its sizes will evict before its limit does. */
static int inspect_cache(struct log_replay *replay, struct testbed *testbed)
{
    struct spw_settings settings;
    spw_stats *stats;
    int status = spw_cache_stats(testbed->cache, &stats);
    if (status)
        return status;

    uint64_t room_count =
        stat_number(stats, "cache", "disk.size_bytes") / block_slot_bytes(replay->block_bytes);
    replay->warm_count = stat_number(stats, "cache", "blocks");
    spw_stats_destroy(stats);
    spw_settings_from(testbed->options, &settings);
    /* A store has a copy of every block, so memory adds nothing to it. */
    if (!settings.cache_path[0])
        room_count += spw_min(settings.host_size, settings.cache_host_size) / replay->block_bytes +
                      testbed_device_bytes(testbed) / replay->block_bytes;
    if (room_count >= spw_min(replay->capacity_count, replay->log->distinct_count))
        return 0;
    testbed_notice(testbed,
                   "the tiers hold at most %s of %s, so a lack of room evicts before the "
                   "limit of %" PRIu64 " does; raise their sizes",
                   SPW_COUNTED(room_count, "block"), SPW_SIZE(replay->block_bytes),
                   replay->capacity_count);
    return 0;
}

/* Loads the tray with the request's blocks from `first` on, and gives their place in its chain. */
static struct spw_batch load_tray(struct server *server, size_t first)
{
    struct tray *tray = &server->tray;
    struct spw_batch batch = {.flags = SPW_BATCH_CHAIN};

    tray->count = spw_min(tray->capacity, server->request->count - first);
    memcpy(tray->blocks, server->keys + first, tray->count * sizeof *tray->blocks);
    if (first)
        batch.after = (struct spw_key){&server->keys[first - 1], sizeof *server->keys};
    return batch;
}

/* Checks all that was served, and gives the number before the first block that was not. */
static size_t check_tray(struct server *server)
{
    struct log_replay *replay = server->replay;
    size_t leading_count = 0;

    for (size_t i = 0; i < server->tray.count; i++) {
        if (!tray_was_served(&server->tray, i))
            continue;
        leading_count += leading_count == i;
        if (!tray_has_block(&server->tray, i) && !replay->mismatch_count++)
            replay->first_mismatch_line = server->request->line_number;
    }
    return leading_count;
}

/* The buffers are on the host, so no get would bring a block that far. */
static int lift_to_device(struct server *server)
{
    int status = tray_prefetch(&server->tray, server->cache,
                               (struct spw_batch){.flags = SPW_BATCH_ON_DEVICE});

    return status ? status : tray_wait(&server->tray, server->cache);
}

static int get_leading_run(struct server *server, size_t *hit_count)
{
    struct tray *tray = &server->tray;

    for (bool goes_on = true; goes_on && *hit_count < server->request->count;) {
        struct spw_batch batch = load_tray(server, *hit_count);
        int status = spw_cache_match(server->cache, tray->keys, tray->count, &tray->count);
        if (status || !tray->count)
            return status;

        tray_wipe(tray);
        status = tray_get(tray, server->cache, batch);
        if (!status)
            status = tray_wait(tray, server->cache);
        if (status)
            return status;
        size_t served_count = check_tray(server);
        *hit_count += served_count;
        goes_on = served_count == tray->capacity;
        status = server->has_device ? lift_to_device(server) : 0;
        if (status)
            return status;
    }
    return 0;
}

static int put_rest(struct server *server, size_t first)
{
    struct tray *tray = &server->tray;

    for (; first < server->request->count; first += tray->count) {
        struct spw_batch batch = load_tray(server, first);

        tray_write_blocks(tray);
        int status = tray_put(tray, server->cache, batch);
        if (!status)
            status = tray_wait(tray, server->cache);
        if (status)
            return status;
        for (size_t i = 0; i < tray->count; i++)
            server->replay->refused_count += tray->statuses[i] != 0;
    }
    return 0;
}

/* Blocks that a write budget keeps out of a store are part of what is measured. */
static int unless_over_budget(int status)
{
    return status == -EDQUOT ? 0 : status;
}

static int serve_all(struct server *server, struct progress *progress)
{
    const struct request_log *log = server->replay->log;
    uint64_t start_ns = spw_now_ns();
    int status = 0;

    for (size_t i = 0; !status && i < log->requests.count; i++) {
        size_t hit_count = 0;

        progress_show(progress, 0, "request", i, log->requests.count);
        server->request = &log->requests.items[i];
        if (!server->request->count)
            continue;
        server->keys = log->keys.items + server->request->first;
        status = get_leading_run(server, &hit_count);
        if (!status)
            status = put_rest(server, hit_count);
        server->replay->hit_count += hit_count;
    }
    if (!status)
        status = unless_over_budget(spw_cache_flush(server->cache, SPW_FOREVER));
    server->replay->time_ns = spw_now_ns() - start_ns;
    return status;
}

int log_replay_run(struct log_replay *replay, struct testbed *testbed)
{
    uint64_t slot_bytes = block_slot_bytes(replay->block_bytes);
    size_t slot_count =
        spw_max(spw_min(replay->log->longest_count, MOST_BUFFER_BYTES / slot_bytes), 1);
    struct server server = {.replay = replay};

    int status = size_tiers(replay, testbed);
    if (!status)
        status = testbed_open(testbed);
    if (!status)
        status = testbed_take_buffers(testbed, slot_count * slot_bytes, false);
    if (!status)
        status = tray_create(testbed->buffers, replay->block_bytes, slot_count, &server.tray);
    if (!status)
        status = testbed_open_cache(testbed, "replay", replay->block_bytes);
    if (!status)
        status = inspect_cache(replay, testbed);
    server.cache = testbed->cache;
    server.has_device = testbed_device_bytes(testbed);
    if (!status)
        status = serve_all(&server, &testbed->progress);
    if (!status)
        status = spw_cache_stats(testbed->cache, &replay->stats);
    if (!status)
        status = unless_over_budget(testbed_close_cache(testbed));
    tray_free(&server.tray);
    return testbed_close(testbed, status);
}
