/* A full pool waits for a free, first come first served. */
#include <semaphore.h>

#include "base/thread.h"
#include "pool/pool.h"
#include "pool/pool_rig.h"

#define POOL_BYTES (8 * SPW_MIB)

/* One region, cut into blocks of 1 MiB that rise in address. */
static void open_full(char *blocks[8])
{
    open_pool(POOL_BYTES, "pool.region_size=8M");
    for (size_t i = 0; i < 8; i++)
        blocks[i] = allocate(SPW_MIB, NULL);
}

static void assert_never_fits(void)
{
    static const uint64_t sizes[] = {POOL_BYTES + 1, UINT64_C(1) << 62, UINT64_C(1) << 63,
                                     UINT64_MAX - 255, UINT64_MAX};

    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        assert_fails(try_size(sizes[i], NULL), -E2BIG, "can never fit");
        assert_fails(try_size(sizes[i], REQUEST(.timeout_ns = SPW_FOREVER)), -E2BIG, "be 8 MiB");
    }
    assert_int_equal(
        try_size(1, REQUEST(.alignment_bytes = UINT64_C(1) << 63, .timeout_ns = SPW_FOREVER)),
        -E2BIG);
}

static void what_can_never_fit_fails_at_once(void **state)
{
    struct waiter waiter = {.size_bytes = 1, .timeout_ns = SPW_FOREVER};

    open_pool(POOL_BYTES, "pool.redzone=256");
    assert_never_fits();
    char *all = allocate(POOL_BYTES, NULL);
    queue_waiter(&waiter);
    assert_never_fits();
    assert_ok(spw_pool_free(pool, all));
    assert_non_null(served_block(&waiter));
    assert_int_equal(pool_number("pool.waits"), 1);
    assert_int_equal(pool_number("pool.exhaustions"), 0);
}

static void a_wait_ends_at_its_timeout_and_can_be_repeated(void **state)
{
    const uint64_t timeout_ns = 5 * SPW_NS_PER_MS;
    char *blocks[8];

    open_full(blocks);
    assert_fails(try_size(100, NULL), -ETIMEDOUT, "no room for 100 B");
    assert_int_equal(pool_number("pool.waits"), 0);
    assert_int_equal(try_size(100, REQUEST(.timeout_ns = 1)), -ETIMEDOUT);
    uint64_t deadline_ns = spw_deadline(timeout_ns);
    assert_int_equal(try_size(100, REQUEST(.timeout_ns = timeout_ns)), -ETIMEDOUT);
    assert_true(spw_now_ns() >= deadline_ns);
    assert_int_equal(pool_number("pool.waiting"), 0);
    assert_int_equal(pool_number("pool.exhaustions"), 3);
    assert_ok(spw_pool_free(pool, blocks[3]));
    assert_ok(try_size(100, REQUEST(.timeout_ns = 1)));
}

static void waiters_are_served_in_the_order_they_came(void **state)
{
    struct waiter waiters[6];
    char *blocks[8];

    open_full(blocks);
    for (size_t i = 0; i < SPW_COUNT(waiters); i++) {
        waiters[i] = (struct waiter){.size_bytes = SPW_MIB};
        queue_waiter(&waiters[i]);
    }
    for (size_t i = 0; i < SPW_COUNT(waiters); i++) {
        assert_ok(spw_pool_free(pool, blocks[i]));
        assert_ptr_equal(served_block(&waiters[i]), blocks[i]);
    }
}

static void small_requests_do_not_starve_a_large_one(void **state)
{
    struct waiter large = {.size_bytes = 3 * SPW_MIB}, small = {.size_bytes = 100};
    char *blocks[8];

    open_full(blocks);
    assert_ok(spw_pool_free(pool, blocks[0]));
    assert_ok(try_size(100, NULL)); /* stocks this thread's cache */
    queue_waiter(&large);
    assert_fails(try_size(100, NULL), -ETIMEDOUT, "before others who wait");
    queue_waiter(&small);
    assert_ok(spw_pool_free(pool, blocks[1]));
    assert_ok(spw_pool_free(pool, blocks[2]));
    assert_ptr_equal(served_block(&large), blocks[0]);
    assert_int_equal(pool_number("pool.waiting"), 1);
    assert_ok(spw_pool_free(pool, blocks[3]));
    assert_non_null(served_block(&small));
}

static void one_who_gives_up_lets_the_next_through(void **state)
{
    struct waiter large = {.size_bytes = 2 * SPW_MIB, .timeout_ns = 20 * SPW_NS_PER_MS};
    char *blocks[8];

    open_full(blocks);
    assert_ok(spw_pool_free(pool, blocks[0]));
    start_waiter(&large);
    while (!pool_number("pool.waits"))
        sched_yield();
    assert_ptr_equal(allocate(SPW_MIB, REQUEST(.timeout_ns = SPW_FOREVER)), blocks[0]);
    pthread_join(large.thread, NULL);
    assert_int_equal(large.status, -ETIMEDOUT);
}

static void a_small_free_reaches_a_waiter_past_the_cache(void **state)
{
    struct waiter waiter = {.size_bytes = POOL_BYTES};

    open_pool(POOL_BYTES, "");
    char *small = allocate(100, NULL);
    queue_waiter(&waiter);
    assert_ok(spw_pool_free(pool, small));
    assert_non_null(served_block(&waiter));
}

static void the_library_may_overtake_and_fail_quietly(void **state)
{
    struct spw_need need = {SPW_MIB, SPW_UNIT_BYTES, .overtakes = true, .is_quiet = true};
    struct waiter waiter = {.size_bytes = 2 * SPW_MIB};
    char *blocks[8];
    void *block;

    open_full(blocks);
    queue_waiter(&waiter);
    assert_int_equal(spw_pool_serve(pool, &need, &block), -ETIMEDOUT);
    assert_int_equal(pool_number("pool.exhaustions") + logged_count, 0);
    assert_ok(spw_pool_free(pool, blocks[7]));
    assert_ok(spw_pool_serve(pool, &need, &block));
    assert_ptr_equal(block, blocks[7]);
    assert_ok(spw_pool_free(pool, blocks[0]));
    assert_ok(spw_pool_free(pool, blocks[1]));
    assert_non_null(served_block(&waiter));
}

static sem_t is_leaving, may_leave;

static int delay_leaving(void *context, enum spw_region_event event, void *start,
                         uint64_t size_bytes)
{
    if (event == SPW_REGION_LEAVING && size_bytes == SPW_MIB) {
        sem_post(&is_leaving);
        sem_wait(&may_leave);
    }
    return 0;
}

static void reclaiming_from_another_pool_costs_no_place_in_line(void **state)
{
    /* The second is more than the pool's cap leaves, so it goes straight into line. */
    struct waiter first = {.size_bytes = 2 * SPW_MIB}, second = {.size_bytes = 3 * SPW_MIB};

    sem_init(&is_leaving, 0, 0);
    sem_init(&may_leave, 0, 0);
    open_pool(POOL_BYTES, "pool.size=4M pool.region_size=1M");
    spw_pool *other = open_other_pool("pool.region_size=1M");
    char *ours = allocate(2 * SPW_MIB, NULL), *idle = allocate_from(other, SPW_MIB);
    allocate_from(other, 5 * SPW_MIB);
    assert_ok(spw_pool_free(other, idle));
    assert_ok(spw_pool_add_visitor(other, delay_leaving, NULL));

    start_waiter(&first);
    sem_wait(&is_leaving);
    queue_waiter(&second);
    sem_post(&may_leave);
    await_waiting(2);
    assert_ok(spw_pool_free(pool, ours));
    await_waiting(1);
    assert_int_equal(pool_number("pool.requested_bytes"), first.size_bytes);
    assert_ok(spw_pool_free(pool, served_block(&first)));
    assert_non_null(served_block(&second));
    spw_pool_close(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(what_can_never_fit_fails_at_once),
        POOL_TEST(a_wait_ends_at_its_timeout_and_can_be_repeated),
        POOL_TEST(waiters_are_served_in_the_order_they_came),
        POOL_TEST(small_requests_do_not_starve_a_large_one),
        POOL_TEST(one_who_gives_up_lets_the_next_through),
        POOL_TEST(a_small_free_reaches_a_waiter_past_the_cache),
        POOL_TEST(the_library_may_overtake_and_fail_quietly),
        POOL_TEST(reclaiming_from_another_pool_costs_no_place_in_line),
    };

    return run_on_each_site(tests, SPW_COUNT(tests));
}
