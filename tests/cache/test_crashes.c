/* kill -9 at random moments. Each process first checks what the one before has left. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cache/diary.h"
#include "store/ledger.h"

enum { ROUNDS = SANITIZED ? 8 : 50 }; /* in each of four tests */

struct scene {
    const char *settings;
    uint64_t file_bytes;
    bool may_evict;
};

static _Noreturn void work(struct diary *diary, const char *settings)
{
    uint32_t versions[DIARY_KEYS];

    /* Or else cmocka would go on to the next test, in this process too. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    signal(SIGSEGV, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    spw_cache *cache = diary_open_cache(diary_open_manager(settings, store_path));
    diary_audit(diary, cache, SIZE_MAX, versions);
    diary_settle(diary, versions);
    for (;;)
        diary_step(diary, cache);
}

/* With no steps to wait for, it may die while it opens or creates the store. */
static void crash(struct diary *diary, const char *settings, size_t step_count, unsigned delay_us)
{
    size_t goal = diary->step_count + step_count;
    pid_t child = fork();
    int status;

    assert_true(child >= 0);
    if (!child)
        work(diary, settings);
    for (; diary->step_count < goal; usleep(200))
        assert_int_equal(waitpid(child, &status, WNOHANG), 0);
    usleep(delay_us);
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static size_t count_flushes(const struct diary *diary)
{
    size_t count = 0;

    for (size_t i = 0; i < diary->note_count; i++)
        count += diary->notes[i].key == DIARY_FLUSH;
    return count;
}

static void crash_repeatedly(struct scene scene, uint64_t seed)
{
    struct diary *diary =
        mmap(NULL, sizeof *diary, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    uint32_t versions[DIARY_KEYS];
    struct stat file;

    assert_true(diary != MAP_FAILED);
    diary->most_block_bytes = 256 * SPW_KIB;
    diary->may_evict = scene.may_evict;
    diary->seed = random_next(&seed);
    for (unsigned round = 0; round < ROUNDS; round++) {
        crash(diary, scene.settings, round % 8 ? 1 + random_below(&seed, 5) : 0,
              random_below(&seed, 4000));
        if (!round)
            continue;
        assert_int_equal(stat(store_path, &file), 0);
        assert_int_equal(file.st_size, scene.file_bytes);
    }

    spw_manager *manager = diary_open_manager(scene.settings, store_path);
    spw_cache *cache = diary_open_cache(manager);
    diary_audit(diary, cache, SIZE_MAX, versions);
    assert_true(count_flushes(diary) > ROUNDS);
    while (scene.may_evict && !diary_evictions(cache))
        diary_step(diary, cache);
    assert_ok(spw_cache_close(cache));
    spw_manager_close(manager);
    munmap(diary, sizeof *diary);
}

static void test_on_disk_alone_nothing_flushed_is_lost(void **state)
{
    crash_repeatedly((struct scene){"host.size=0 cache.disk_size=16M", 16 * SPW_MIB, false}, 1);
}

static void test_with_a_host_tier_nothing_flushed_is_lost(void **state)
{
    crash_repeatedly(
        (struct scene){"host.size=4M cache.host_size=2M cache.disk_size=16M", 16 * SPW_MIB, false},
        2);
}

static void test_on_disk_alone_eviction_brings_nothing_back(void **state)
{
    crash_repeatedly((struct scene){"host.size=0 cache.disk_size=1M", SPW_MIB, true}, 3);
}

static void test_with_a_host_tier_eviction_brings_nothing_back(void **state)
{
    crash_repeatedly(
        (struct scene){"host.size=4M cache.host_size=512K cache.disk_size=1M", SPW_MIB, true}, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_on_disk_alone_nothing_flushed_is_lost),
        STORE_TEST(test_with_a_host_tier_nothing_flushed_is_lost),
        STORE_TEST(test_on_disk_alone_eviction_brings_nothing_back),
        STORE_TEST(test_with_a_host_tier_eviction_brings_nothing_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
