/* What threads' caches hold is never lost to the pool. */
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>

#include "pool/pool.h"
#include "pool/pool_rig.h"
#include "support/sandbox.h"

#define POOL_BYTES (8 * SPW_MIB)

enum { FILLERS = 4, MOST_FILLED = POOL_BYTES / 256 };

static pthread_barrier_t meeting;
static atomic_uint failure_count;

struct filler {
    pthread_t thread;
    uint64_t seed, filled_bytes;
    void *blocks[MOST_FILLED];
};

static void *fill_and_free(void *argument)
{
    struct filler *filler = argument;
    size_t count = 0;

    for (uint64_t size_bytes = 1;
         !spw_pool_allocate(pool, size_bytes, NULL, &filler->blocks[count]); count++) {
        filler->filled_bytes += size_bytes;
        size_bytes = random_size(&filler->seed, 15);
    }
    pthread_barrier_wait(&meeting); /* the pool is full */
    while (count--)
        failure_count += spw_pool_free(pool, filler->blocks[count]) != 0;
    pthread_barrier_wait(&meeting);
    return NULL;
}

static sem_t may_wake;

static void *fill_and_sleep(void *filler)
{
    fill_and_free(filler);
    sem_wait(&may_wake);
    return NULL;
}

static void assert_emptied_pool_is_whole(void)
{
    static struct filler fillers[FILLERS];
    uint64_t filled_bytes = 0;

    pthread_barrier_init(&meeting, NULL, FILLERS + 1);
    sem_init(&may_wake, 0, 0);
    for (size_t i = 0; i < FILLERS; i++) {
        fillers[i].seed = i;
        fillers[i].filled_bytes = 0;
        assert_ok(pthread_create(&fillers[i].thread, NULL, i % 2 ? fill_and_sleep : fill_and_free,
                                 &fillers[i]));
    }
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    for (size_t i = 0; i < FILLERS; i++) {
        filled_bytes += fillers[i].filled_bytes;
        if (i % 2 == 0)
            pthread_join(fillers[i].thread, NULL);
    }

    assert_true(filled_bytes > POOL_BYTES / 2);
    assert_int_equal(pool_number("pool.blocks"), 0);
    assert_true(pool_number("pool.free_bytes") < pool_number("pool.reserved_bytes"));
    assert_ok(try_size(POOL_BYTES, NULL));
    assert_int_equal(pool_number("pool.largest_free_bytes"), POOL_BYTES);

    for (size_t i = 1; i < FILLERS; i += 2)
        sem_post(&may_wake);
    for (size_t i = 1; i < FILLERS; i += 2)
        pthread_join(fillers[i].thread, NULL);
    pthread_barrier_destroy(&meeting);
    assert_int_equal(failure_count, 0);
}

static void an_emptied_pool_serves_one_block_of_its_whole_size(void **state)
{
    open_pool(POOL_BYTES, "");
    assert_emptied_pool_is_whole();
}

static void *allocate_and_free(void *unused)
{
    void *block;

    failure_count += spw_pool_allocate(pool, 100, NULL, &block) != 0;
    pthread_barrier_wait(&meeting); /* so that no thread inherits another's cache */
    failure_count += spw_pool_free(pool, block) != 0;
    return NULL;
}

static void run_at_once(size_t count)
{
    static pthread_t threads[SPW_CACHE_SLOTS + 1];
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SPW_MIB);
    pthread_barrier_init(&meeting, NULL, count);
    for (size_t i = 0; i < count; i++)
        assert_ok(pthread_create(&threads[i], &attributes, allocate_and_free, NULL));
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&meeting);
    pthread_attr_destroy(&attributes);
    assert_int_equal(failure_count, 0);
}

static void threads_may_outnumber_the_caches(void **state)
{
    open_pool(2 * POOL_BYTES, "");
    run_at_once(SPW_CACHE_SLOTS + 1);
    assert_int_equal(pool_number("pool.allocations"), SPW_CACHE_SLOTS + 1);
    assert_int_equal(pool_number("pool.frees"), SPW_CACHE_SLOTS + 1);
    assert_ok(try_size(100, NULL));
    assert_ok(try_size(2 * POOL_BYTES, NULL));
}

static void deny_before_opening(void)
{
    deny_system_call(SYS_membarrier, EPERM);
    open_pool(POOL_BYTES, "");
    assert_int_equal(pool_number("pool.membarrier"), false);
    assert_ok(spw_pool_close(open_other_pool("")));
    assert_contains(last_logged, "membarrier(2) is denied");

    spw_pool *refused;
    manager->fallbacks.strict = true;
    assert_fails(spw_pool_open(manager, SPW_TIER_HOST, NULL, &refused), -ENOTSUP, "membarrier");
    assert_emptied_pool_is_whole();
}

static void deny_after_opening(void)
{
    open_pool(POOL_BYTES, "");
    deny_system_call(SYS_membarrier, ENOSYS);
    assert_emptied_pool_is_whole();
    assert_int_equal(pool_number("pool.membarrier"), false);
}

static void ignore_signal(int number)
{
}

/* As under a profiler, no sleep of a few milliseconds runs to its end. */
static void deny_under_a_hail_of_signals(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    const struct timespec period = {.tv_nsec = 200 * SPW_NS_PER_US};
    timer_t timer;

    open_pool(POOL_BYTES, "");
    run_at_once(2);
    deny_system_call(SYS_membarrier, EPERM);
    assert_ok(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL));
    assert_ok(timer_create(CLOCK_MONOTONIC, &event, &timer));
    assert_ok(timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL));
    assert_ok(spw_pool_trim(pool));
    assert_int_equal(pool_number("pool.regions"), 0);
}

static void caches_work_where_membarrier_is_denied(void **state)
{
    assert_int_equal(run_in_child(deny_before_opening), 0);
    assert_int_equal(run_in_child(deny_after_opening), 0);
    assert_int_equal(run_in_child(deny_under_a_hail_of_signals), 0);
}

int main(void)
{
    /* These come first, since a child may start threads only if its parent had none. */
    const struct CMUnitTest on_the_host[] = {
        POOL_TEST(caches_work_where_membarrier_is_denied),
        POOL_TEST(threads_may_outnumber_the_caches),
    };
    const struct CMUnitTest everywhere[] = {
        POOL_TEST(an_emptied_pool_serves_one_block_of_its_whole_size),
    };
    int failed_count = cmocka_run_group_tests(on_the_host, NULL, NULL);

    return failed_count + run_on_each_site(everywhere, SPW_COUNT(everywhere));
}
