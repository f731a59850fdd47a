#include "cache/diary.h"

enum { BATCH_KEYS = 5, LANES = 2, MOST_BLOCK_BYTES = 512 * 1024 };

/* A request with its memory, which is aligned for only some blocks. */
struct errand {
    spw_request request;
    size_t count;
    uint32_t numbers[BATCH_KEYS];
    struct spw_key keys[BATCH_KEYS];
    struct spw_buffer buffers[BATCH_KEYS];
    _Alignas(4096) uint64_t words[BATCH_KEYS][(MOST_BLOCK_BYTES + 4096) / 8];
};

static struct errand putting[LANES], getting;

spw_manager *diary_open_manager(const char *settings, const char *path)
{
    return open_manager("device.kind=none disk.threads=4 disk.queue_depth=4 %s cache.path=%s",
                        settings, path);
}

spw_cache *diary_open_cache(spw_manager *manager)
{
    spw_cache *cache;

    assert_ok(spw_cache_open(
        manager, &(struct spw_namespace){sizeof(struct spw_namespace), .model = "diary"}, NULL,
        &cache));
    return cache;
}

static uint64_t number_in(const spw_stats *stats, const char *name)
{
    uint64_t value;

    assert_ok(spw_stats_number(stats, name, &value));
    return value;
}

uint64_t diary_evictions(spw_cache *cache)
{
    spw_stats *stats;

    assert_ok(spw_cache_stats(cache, &stats));
    uint64_t value = number_in(stats, "cache.evictions");
    spw_stats_destroy(stats);
    return value;
}

/* Keys differ only in length, and are long enough to fill pages of the index. */
static struct spw_key key_of(uint32_t number)
{
    static const char zeros[SPW_MAX_KEY_BYTES];

    return (struct spw_key){zeros, 1 + number * (SPW_MAX_KEY_BYTES / DIARY_KEYS)};
}

static uint64_t size_of(const struct diary *diary, uint32_t version)
{
    uint64_t seed = version, most_bytes = diary->most_block_bytes >> 2 * random_below(&seed, 4);
    uint64_t size_bytes = sizeof(uint64_t) + random_below(&seed, most_bytes - sizeof(uint64_t));

    return version % 3 ? size_bytes : spw_round_up(size_bytes, SPW_SECTOR_BYTES);
}

/* A block starts with its version. */
static void fill(uint64_t *words, uint32_t version, uint64_t size_bytes)
{
    for (uint64_t i = 0; i < spw_divide_up(size_bytes, sizeof *words); i++)
        words[i] = version + i * spw_mix(version);
}

static uint32_t version_in(const struct diary *diary, const void *data, uint64_t size_bytes)
{
    static uint64_t expected[MOST_BLOCK_BYTES / 8];
    uint32_t version = *(const uint64_t *)data;

    assert_int_equal(size_bytes, size_of(diary, version));
    fill(expected, version, size_bytes);
    assert_int_equal(memcmp(data, expected, size_bytes), 0);
    return version;
}

static void note(struct diary *diary, uint32_t key, uint32_t version)
{
    assert_true(diary->note_count < DIARY_MOST_NOTES);
    diary->notes[diary->note_count] =
        (struct diary_note){key, version, diary->now ? diary->now() : 0};
    diary->note_count++;
}

static void start(spw_cache *cache, struct errand *errand, __typeof__(spw_cache_put) *call)
{
    struct spw_batch batch = {sizeof batch, errand->keys, errand->count,
                              .buffers = errand->buffers};

    assert_ok(call(cache, &batch, &errand->request));
}

/* Now and then it is one that the key has had before. */
static uint32_t choose_version(struct diary *diary, uint32_t key)
{
    if (!random_below(&diary->seed, 6))
        for (size_t i = diary->note_count, skips = random_below(&diary->seed, 2); i--;)
            if (diary->notes[i].key == key && diary->notes[i].version && !skips--)
                return diary->notes[i].version;
    return diary->note_count + 1;
}

/* Lanes share no key, since requests take effect in any order. */
static void start_put(struct diary *diary, spw_cache *cache, unsigned lane)
{
    struct errand *errand = &putting[lane];

    errand->count = 1 + random_below(&diary->seed, BATCH_KEYS);
    for (size_t i = 0; i < errand->count; i++) {
        uint32_t key = random_below(&diary->seed, DIARY_KEYS / LANES) * LANES + lane;
        uint32_t version = choose_version(diary, key);
        uint64_t *words = errand->words[i] + version % 2;

        fill(words, version, size_of(diary, version));
        errand->keys[i] = key_of(key);
        errand->buffers[i] = (struct spw_buffer){words, size_of(diary, version)};
        note(diary, key, version);
    }
    start(cache, errand, spw_cache_put);
}

static void start_get(spw_cache *cache, uint32_t first_key)
{
    getting.count = spw_min(BATCH_KEYS, DIARY_KEYS - first_key);
    for (size_t i = 0; i < getting.count; i++) {
        getting.numbers[i] = first_key + i;
        getting.keys[i] = key_of(first_key + i);
        getting.buffers[i] = (struct spw_buffer){getting.words[i], MOST_BLOCK_BYTES};
    }
    start(cache, &getting, spw_cache_get);
}

static void end_get(const struct diary *diary, spw_cache *cache, uint32_t versions[DIARY_KEYS])
{
    uint64_t sizes_bytes[BATCH_KEYS];
    int statuses[BATCH_KEYS];

    int status = spw_cache_wait(cache, getting.request, PATIENCE_NS, statuses, sizes_bytes);
    assert_ok(status == -ENOENT ? 0 : status);
    for (size_t i = 0; i < getting.count; i++)
        versions[getting.numbers[i]] =
            statuses[i] ? 0 : version_in(diary, getting.words[i], sizes_bytes[i]);
}

static void flush(struct diary *diary, spw_cache *cache)
{
    assert_ok(spw_cache_flush(cache, PATIENCE_NS));
    note(diary, DIARY_FLUSH, 0);
}

static void delete_some(struct diary *diary, spw_cache *cache)
{
    for (unsigned left = random_below(&diary->seed, 3); left; left--) {
        uint32_t number = random_below(&diary->seed, DIARY_KEYS);
        struct spw_key key = key_of(number);

        note(diary, number, 0);
        assert_ok(spw_cache_delete(cache, &key, 1));
    }
    if (random_below(&diary->seed, 100))
        return;
    for (uint32_t number = 0; number < DIARY_KEYS; number++)
        note(diary, number, 0);
    assert_ok(spw_cache_clear(cache));
}

void diary_step(struct diary *diary, spw_cache *cache)
{
    uint64_t flush_choice = random_below(&diary->seed, 5);
    uint32_t versions[DIARY_KEYS];

    for (unsigned lane = 0; lane < LANES; lane++)
        start_put(diary, cache, lane);
    start_get(cache, random_below(&diary->seed, DIARY_KEYS));
    if (flush_choice == 0)
        flush(diary, cache);
    for (unsigned lane = 0; lane < LANES; lane++)
        assert_ok(spw_cache_wait(cache, putting[lane].request, PATIENCE_NS, NULL, NULL));
    delete_some(diary, cache);
    if (flush_choice == 1)
        flush(diary, cache);
    end_get(diary, cache, versions);
    if (!diary->may_evict)
        assert_int_equal(diary_evictions(cache), 0);
    diary->step_count++;
}

/* It is what the key had at the last flush, or has been given since. */
static bool is_allowed(const struct diary *diary, size_t moment, uint32_t key, uint32_t version)
{
    bool is_flushed = false;

    for (size_t i = diary->note_count; i--;) {
        const struct diary_note *entry = &diary->notes[i];

        if (entry->key == DIARY_FLUSH && entry->moment <= moment)
            is_flushed = true;
        if (entry->key != key || entry->moment > moment)
            continue;
        if (entry->version == version || is_flushed)
            return entry->version == version;
    }
    return !version;
}

unsigned diary_audit(const struct diary *diary, spw_cache *cache, size_t moment,
                     uint32_t versions[DIARY_KEYS])
{
    uint64_t used_bytes = 0;
    unsigned count = 0;

    for (uint32_t key = 0; key < DIARY_KEYS; key += BATCH_KEYS) {
        start_get(cache, key);
        end_get(diary, cache, versions);
    }
    for (uint32_t key = 0; key < DIARY_KEYS; key++) {
        if ((versions[key] || !diary->may_evict) && !is_allowed(diary, moment, key, versions[key]))
            fail_now("after a crash at %zu, key %u has version %u", moment, key, versions[key]);
        if (versions[key])
            used_bytes += spw_round_up(size_of(diary, versions[key]), SPW_SECTOR_BYTES);
        count += versions[key] != 0;
    }

    spw_stats *stats;
    assert_ok(spw_cache_stats(cache, &stats));
    assert_int_equal(number_in(stats, "cache.blocks"), count);
    assert_int_equal(number_in(stats, "cache.corrupt_blocks"), 0);
    assert_int_equal(number_in(stats, "cache.disk.used_bytes"), used_bytes);
    assert_int_equal(used_bytes + number_in(stats, "cache.disk.free_bytes"),
                     number_in(stats, "cache.disk.size_bytes"));
    spw_stats_destroy(stats);
    return count;
}

void diary_settle(struct diary *diary, const uint32_t versions[DIARY_KEYS])
{
    for (uint32_t key = 0; key < DIARY_KEYS; key++)
        note(diary, key, versions[key]);
    note(diary, DIARY_FLUSH, 0);
}
