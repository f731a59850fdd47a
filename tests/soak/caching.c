/* Caches, with a store or without, that borrow all the memory that the other trades leave. */
#include <unistd.h>

#include "cache/cache_rig.h"
#include "run/pattern.h"
#include "soak/patience.h"
#include "soak/venue.h"
#include "soak/weather.h"

/* Together their blocks outgrow all tiers, but half of the errands are for a few. */
enum { KEYS = 512, POPULAR_KEYS = 32, MOST_BATCH_KEYS = 6, SIZE_BITS = 19 };

#define MOST_BLOCK_BYTES (1u << SIZE_BITS)

/* A key may be absent at any time. Otherwise it has a version from `oldest` to `newest`. */
struct history {
    uint64_t oldest, newest;
    uint64_t oldest_stored; /* what a close that fails may fall back to */
};

struct shelf {
    spw_cache *cache;
    bool has_store;
    uint64_t rank; /* a store also has the blocks of earlier ones, under the same keys */
    struct history histories[KEYS];
};

/* Neighbouring keys, so that chains recur. */
struct errand {
    struct spw_batch batch;
    uint32_t numbers[MOST_BATCH_KEYS];
    struct spw_key keys[MOST_BATCH_KEYS];
    struct spw_buffer buffers[MOST_BATCH_KEYS];
    int statuses[MOST_BATCH_KEYS];
    uint64_t sizes_bytes[MOST_BATCH_KEYS];
    char *memory;
};

static uint64_t seed_of(const struct shelf *shelf, uint32_t number, uint64_t version)
{
    return pattern_seed(shelf->rank + number, version);
}

/* Half of them are of any order of size, and the others mostly large. */
static uint64_t size_of(uint64_t seed)
{
    return random_below(&seed, seed & 1 ? MOST_BLOCK_BYTES : 2u << seed / 2 % SIZE_BITS);
}

static void check_block(const struct shelf *shelf, uint32_t number, const char *bytes,
                        uint64_t size_bytes)
{
    const struct history *history = &shelf->histories[number];

    for (uint64_t version = spw_max(history->oldest, 1); version <= history->newest; version++) {
        uint64_t seed = seed_of(shelf, number, version);

        if (size_bytes == size_of(seed) && pattern_matches(bytes, seed, 0, size_bytes)) {
            soak.tallies[TALLY_CACHE_HITS]++;
            soak.tallies[TALLY_CHECKED_BYTES] += size_bytes;
            return;
        }
    }
    soak_fail("a cache gave wrong bytes, or those of a block that was replaced or deleted");
}

static void draw_errand(struct hand *hand, struct errand *errand)
{
    uint64_t *seed = &hand->seed,
             first = random_below(seed, one_time_in(seed, 2) ? KEYS : POPULAR_KEYS);
    bool is_on_device = hand->venue->pools[SPW_TIER_DEVICE] && one_time_in(seed, 2);

    errand->batch = (struct spw_batch){sizeof errand->batch, errand->keys,
                                       1 + random_below(seed, MOST_BATCH_KEYS), errand->buffers,
                                       .flags = (is_on_device ? SPW_BATCH_ON_DEVICE : 0) |
                                                (one_time_in(seed, 2) ? SPW_BATCH_CHAIN : 0)};
    for (size_t i = 0; i < errand->batch.key_count; i++) {
        char *room = errand->memory + i * (MOST_BLOCK_BYTES + SPW_SECTOR_BYTES);

        errand->numbers[i] = (first + i) % KEYS;
        errand->keys[i] = (struct spw_key){&errand->numbers[i], sizeof *errand->numbers};
        errand->buffers[i] = (struct spw_buffer){
            room + (one_time_in(seed, 2) ? 0 : random_below(seed, 100)), MOST_BLOCK_BYTES};
    }
}

static bool is_routine(int status)
{
    return !status || status == -ENOENT || status == -EAGAIN;
}

static void judge(int status, const char *call)
{
    if (!is_routine(status) && !weather_explains(status, spw_last_error()))
        soak_fail("no fault explains error %d of %s: %s", status, call, spw_last_error());
}

/* Only the first failure of a request has a message. */
static void run(struct hand *hand, struct errand *errand,
                int (*start)(spw_cache *, const struct spw_batch *, spw_request *))
{
    spw_cache *cache = ((struct shelf *)hand->work)->cache;
    uint64_t timeout_ns = random_below(&hand->seed, 1ull << random_below(&hand->seed, 25));
    spw_request request;
    int status;

    assert_ok(start(cache, &errand->batch, &request));
    hand->call = "spw_cache_wait";
    do {
        status = spw_cache_wait(cache, request, timeout_ns, errand->statuses, errand->sizes_bytes);
        timeout_ns = 2 * timeout_ns + SPW_NS_PER_US;
    } while (status == -ETIMEDOUT);
    hand->call = NULL;
    judge(status, "a cache's request");
    for (size_t i = 0; i < errand->batch.key_count; i++)
        if (!is_routine(errand->statuses[i]) && !weather_may_give(errand->statuses[i]))
            soak_fail("no fault explains error %d of a cache's key", errand->statuses[i]);
}

static void put(struct hand *hand, struct errand *errand)
{
    struct shelf *shelf = hand->work;

    for (size_t i = 0; i < errand->batch.key_count; i++) {
        uint32_t number = errand->numbers[i];
        uint64_t seed = seed_of(shelf, number, ++shelf->histories[number].newest);

        errand->buffers[i].size_bytes = size_of(seed);
        pattern_write(errand->buffers[i].data, seed, 0, size_of(seed));
    }
    run(hand, errand, spw_cache_put);
    for (size_t i = 0; i < errand->batch.key_count; i++) {
        struct history *history = &shelf->histories[errand->numbers[i]];

        history->oldest = errand->statuses[i] ? history->oldest : history->newest;
        soak.tallies[TALLY_CACHE_PUTS] += !errand->statuses[i];
    }
}

static void get(struct hand *hand, struct errand *errand)
{
    run(hand, errand, spw_cache_get);
    for (size_t i = 0; i < errand->batch.key_count; i++)
        if (!errand->statuses[i])
            check_block(hand->work, errand->numbers[i], errand->buffers[i].data,
                        errand->sizes_bytes[i]);
}

static void prefetch_and_lease(struct hand *hand, struct errand *errand)
{
    struct shelf *shelf = hand->work;
    struct spw_lease_info info = {.struct_size = sizeof info};
    spw_lease lease;

    errand->batch.buffers = NULL;
    run(hand, errand, spw_cache_prefetch);

    int status = spw_cache_lease(shelf->cache, errand->keys, &info, &lease);
    if (status == -ENOENT)
        return;
    assert_ok(status);
    usleep(random_below(&hand->seed, 1000));
    if (info.data)
        check_block(shelf, errand->numbers[0], info.data, info.size_bytes);
    assert_ok(spw_cache_release(shelf->cache, lease, NULL));
}

static void delete_one(struct hand *hand, struct errand *errand)
{
    struct shelf *shelf = hand->work;
    struct history *history = &shelf->histories[errand->numbers[0]];

    assert_ok(spw_cache_delete(shelf->cache, errand->keys, 1));
    history->oldest = history->newest + 1;
}

static void open_cache(struct hand *hand, struct shelf *shelf)
{
    spw_options *options = shelf->has_store
                               ? make_options("cache.path=/proc/self/fd/%d", hand->venue->store_fd)
                               : make_options("cache.disk_size=6M");
    struct spw_namespace space = {sizeof space, "soak", .rank = shelf->rank};

    assert_ok(
        spw_options_set(options, "cache.policy", one_time_in(&hand->seed, 2) ? "lru" : "auto"));
    assert_ok(spw_options_set(options, "cache.device_size",
                              hand->venue->pools[SPW_TIER_DEVICE] ? "20M" : "0"));
    hand->call = "spw_cache_open";
    assert_ok(spw_cache_open(hand->venue->manager, &space, options, &shelf->cache));
    hand->call = NULL;
    spw_options_destroy(options);
    hand_show_cache(hand, shelf->cache);
}

static void close_cache(struct hand *hand)
{
    struct shelf *shelf = hand->work;

    hand_show_cache(hand, NULL);
    soak.tallies[TALLY_YIELDED_BYTES] += cache_number(shelf->cache, "yielded_bytes");

    hand->call = "spw_cache_close";
    int status = spw_cache_close(shelf->cache);
    hand->call = NULL;
    judge(status, "closing a cache");
    for (struct history *history = shelf->histories; history < shelf->histories + KEYS; history++)
        if (status)
            history->oldest = history->oldest_stored;
        else
            history->oldest_stored = history->oldest;
}

static void take_turn(struct hand *hand)
{
    static void (*const jobs[])(struct hand *, struct errand *) = {
        put, put, put, get, get, get, prefetch_and_lease, delete_one};
    struct shelf *shelf = hand->work;
    struct errand errand = {
        .memory = aligned_alloc(SPW_SECTOR_BYTES,
                                MOST_BATCH_KEYS * (MOST_BLOCK_BYTES + SPW_SECTOR_BYTES))};

    for (size_t i = 0; i < SPW_COUNT(jobs); i++) {
        draw_errand(hand, &errand);
        jobs[random_below(&hand->seed, SPW_COUNT(jobs))](hand, &errand);
    }
    free(errand.memory);
    if (shelf->has_store && one_time_in(&hand->seed, 6)) {
        close_cache(hand);
        open_cache(hand, shelf);
        soak.tallies[TALLY_REOPENED_STORES]++;
    }
}

static void *start(struct hand *hand)
{
    struct shelf *shelf = malloc(sizeof *shelf);

    *shelf = (struct shelf){.has_store = hand->trade == &storing_trade,
                            .rank = random_next(&hand->seed)};
    open_cache(hand, shelf);
    return shelf;
}

/* A write that fails behind a put must not meet the next round's weather. */
static void rest(struct hand *hand)
{
    judge(spw_cache_flush(((struct shelf *)hand->work)->cache, PATIENCE_NS), "a flush");
}

const struct trade caching_trade = {"caching", start, take_turn, close_cache, rest};
const struct trade storing_trade = {"storing", start, take_turn, close_cache, rest};
