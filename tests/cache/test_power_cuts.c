/* A power cut at every write and sync of a workload, with unsynced writes lost, reordered or torn.
 */
/* doubles: store/tape */
#include <stdio.h>

#include "cache/diary.h"
#include "store/ledger.h"
#include "store/tape.h"

enum { STEPS = 10 };

/* This engine moves blocks by system calls, which the tape sees. */
#define COMMON "disk.engine=threads "

static struct diary diary;

/* From creation, over a clean close in the middle, to another. Gives the number of evictions. */
static uint64_t record_workload(const char *settings)
{
    uint32_t versions[DIARY_KEYS];
    uint64_t evictions = 0;
    spw_manager *manager = diary_open_manager(settings, store_path);

    tape_start(store_path);
    for (int life = 0; life < 2; life++) {
        spw_cache *cache = diary_open_cache(manager);

        diary_audit(&diary, cache, SIZE_MAX, versions);
        diary_settle(&diary, versions);
        for (unsigned step = 0; step < STEPS / 2; step++)
            diary_step(&diary, cache);
        evictions += diary_evictions(cache);
        assert_ok(spw_cache_close(cache));
        diary.notes[diary.note_count++] = (struct diary_note){DIARY_FLUSH, 0, tape_position()};
    }
    spw_manager_close(manager);
    return evictions;
}

static void cut_everywhere(const char *memory, const char *size, uint64_t most_block_bytes,
                           bool may_evict)
{
    uint32_t versions[DIARY_KEYS];
    unsigned most_present = 0;
    uint64_t seed = most_block_bytes + strlen(memory);
    char settings[160];

    diary.most_block_bytes = most_block_bytes;
    diary.may_evict = may_evict;
    diary.now = tape_position;
    diary.seed = seed;
    diary.note_count = 0;
    snprintf(settings, sizeof settings, COMMON "%s cache.disk_size=%s", memory, size);
    assert_int_equal(record_workload(settings) > 0, may_evict);

    snprintf(settings, sizeof settings, COMMON "host.size=0 disk.queue_depth=1 cache.disk_size=%s",
             size);
    spw_manager *manager = diary_open_manager(settings, store_path);
    for (size_t position = 0, end = tape_stop(); position <= end; position += SANITIZED ? 5 : 1)
        for (int is_torn = 0; is_torn < 2; is_torn++) {
            tape_cut(position, is_torn ? TAPE_TORN : random_below(&seed, TAPE_TORN), &seed);

            spw_cache *cache = diary_open_cache(manager);
            most_present = spw_max(most_present, diary_audit(&diary, cache, position, versions));
            assert_ok(spw_cache_close(cache));
        }
    assert_true(most_present > DIARY_KEYS / 4);
    spw_manager_close(manager);
    tape_free();
}

static void test_on_disk_alone_nothing_flushed_is_lost(void **state)
{
    cut_everywhere("host.size=0", "2M", 32 * SPW_KIB, false);
}

static void test_with_a_host_tier_nothing_flushed_is_lost(void **state)
{
    cut_everywhere("host.size=8M", "2M", 32 * SPW_KIB, false);
}

static void test_on_disk_alone_eviction_brings_nothing_back(void **state)
{
    cut_everywhere("host.size=0", "1M", 256 * SPW_KIB, true);
}

static void test_with_a_host_tier_eviction_brings_nothing_back(void **state)
{
    cut_everywhere("host.size=8M cache.host_size=512K", "1M", 256 * SPW_KIB, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_MEMORY_TEST(test_on_disk_alone_nothing_flushed_is_lost),
        STORE_MEMORY_TEST(test_with_a_host_tier_nothing_flushed_is_lost),
        STORE_MEMORY_TEST(test_on_disk_alone_eviction_brings_nothing_back),
        STORE_MEMORY_TEST(test_with_a_host_tier_eviction_brings_nothing_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
