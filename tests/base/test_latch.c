/* The latch excludes, and wakes those who sleep on it. */
#include <unistd.h>

#include "base/latch.h"
#include "base/thread.h"
#include "support/test.h"

enum { THREADS = 6, ROUNDS = 20000 };

static struct spw_latch latch;
static uint64_t count;

static void run_threads(void *(*run)(void *))
{
    pthread_t threads[THREADS];

    count = 0;
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_ok(pthread_create(&threads[i], NULL, run, (void *)i));
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Now and then the holder naps, so that the others give up spinning. */
static void *count_up(void *argument)
{
    for (int round = 0; round < ROUNDS; round++) {
        spw_latch_lock(&latch);
        uint64_t seen = count;
        if (round % 1000 == 0)
            usleep(200);
        count = seen + 1;
        spw_latch_unlock(&latch);
    }
    return NULL;
}

static void no_update_is_lost(void **state)
{
    run_threads(count_up);
    assert_int_equal(count, THREADS * ROUNDS);
}

static void *take_turns(void *number)
{
    spw_latch_lock(&latch);
    for (int round = 0; round < ROUNDS / 100; round++) {
        while (count % THREADS != (uintptr_t)number)
            spw_latch_wait(&latch, SPW_FOREVER);
        count++;
        spw_latch_broadcast(&latch);
    }
    spw_latch_unlock(&latch);
    return NULL;
}

static void no_broadcast_is_missed(void **state)
{
    run_threads(take_turns);
    assert_int_equal(count, THREADS * ROUNDS / 100);
}

static void a_wait_lasts_until_its_deadline_and_ends_with_the_lock(void **state)
{
    uint64_t deadline_ns = spw_deadline(2 * SPW_NS_PER_MS);

    spw_latch_lock(&latch);
    spw_latch_wait(&latch, deadline_ns);
    assert_true(spw_now_ns() >= deadline_ns);
    assert_true(latch.is_held);
    spw_latch_unlock(&latch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_update_is_lost),
        cmocka_unit_test(no_broadcast_is_missed),
        cmocka_unit_test(a_wait_lasts_until_its_deadline_and_ends_with_the_lock),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
