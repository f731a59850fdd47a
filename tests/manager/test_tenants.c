/* Pools share a tier's budget with each other and with planned programs. */
#include "pool/pool_rig.h"

static const char six_mib[] = "tensor a 6291456 temp\nstep s 0 w=a\n";

static void a_program_gets_a_pools_idle_regions(void **state)
{
    spw_program *program = make_program(six_mib);

    open_pool(8 * SPW_MIB, "pool.region_size=4M");
    char *small = allocate(100, NULL);
    assert_int_equal(spw_program_plan(program, manager, NULL), -EAGAIN);
    assert_ok(spw_pool_free(pool, small)); /* into this thread's cache */
    assert_ok(spw_program_plan(program, manager, NULL));
    assert_int_equal(pool_number("pool.regions"), 0);
    spw_program_destroy(program);
}

static void a_pool_gets_what_a_program_leaves_and_waits_for_the_rest(void **state)
{
    spw_program *program = make_program(six_mib);
    struct waiter waiter = {.size_bytes = 6 * SPW_MIB};

    open_pool(8 * SPW_MIB, "pool.region_size=4M");
    assert_ok(spw_program_plan(program, manager, NULL));
    allocate(2 * SPW_MIB, NULL);
    assert_int_equal(tier_reserved_bytes(), 8 * SPW_MIB);
    assert_int_equal(try_size(1, NULL), -ETIMEDOUT);
    queue_waiter(&waiter);
    spw_program_destroy(program);
    assert_non_null(served_block(&waiter));
}

static void two_pools_take_idle_regions_from_each_other(void **state)
{
    struct region_list regions = {0};

    open_pool(8 * SPW_MIB, "");
    spw_pool *other = open_other_pool("");
    assert_ok(spw_pool_add_visitor(other, watch_regions, &regions));
    for (int round = 0; round < 2; round++) {
        assert_ok(spw_pool_free(other, allocate_from(other, round ? 100 : 8 * SPW_MIB)));
        assert_int_equal(regions.count, 1);
        assert_ok(try_size(8 * SPW_MIB, NULL));
        assert_int_equal(regions.count, 0);
    }
    assert_ok(spw_pool_close(other));
}

static void a_pool_waits_for_a_free_in_another_and_for_its_close(void **state)
{
    open_pool(4 * SPW_MIB, "");
    spw_pool *other = open_other_pool("");

    for (int closes = 0; closes < 2; closes++) {
        struct waiter waiter = {.size_bytes = 3 * SPW_MIB};
        char *theirs = allocate_from(other, 2 * SPW_MIB);

        queue_waiter(&waiter);
        if (closes)
            assert_int_equal(spw_pool_close(other), -EBUSY);
        else
            assert_ok(spw_pool_free(other, theirs));
        assert_ok(spw_pool_free(pool, served_block(&waiter)));
    }
}

static void *take_turns(void *own_pool)
{
    for (int round = 0; round < 30; round++) {
        void *block;

        if (spw_pool_allocate(own_pool, 768 * SPW_KIB, REQUEST(.timeout_ns = PATIENCE_NS),
                              &block) ||
            spw_pool_free(own_pool, block))
            return own_pool;
    }
    return NULL;
}

static void pools_that_reclaim_from_each_other_do_not_deadlock(void **state)
{
    pthread_t threads[3];
    spw_pool *pools[SPW_COUNT(threads)];
    void *failed;

    open_pool(SPW_MIB, "");
    for (size_t i = 0; i < SPW_COUNT(threads); i++) {
        pools[i] = open_other_pool("");
        assert_ok(pthread_create(&threads[i], NULL, take_turns, pools[i]));
    }
    for (size_t i = 0; i < SPW_COUNT(threads); i++) {
        pthread_join(threads[i], &failed);
        assert_null(failed);
        assert_ok(spw_pool_close(pools[i]));
    }
    assert_int_equal(tier_reserved_bytes(), 0);
}

static void staging_is_no_part_of_a_host_pool(void **state)
{
    manager = open_manager("device.kind=emulated device.size=1M host.size=4M disk.path=. "
                           "disk.size=1M pool.redzone=0");
    uint64_t rest_bytes = 4 * SPW_MIB - manager_number(manager, "host.staging_bytes");

    assert_ok(spw_pool_open(manager, SPW_TIER_HOST, NULL, &pool));
    assert_true(rest_bytes < 4 * SPW_MIB);
    assert_ok(try_size(rest_bytes, NULL));
    assert_int_equal(try_size(rest_bytes + 1, REQUEST(.timeout_ns = SPW_FOREVER)), -E2BIG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(a_program_gets_a_pools_idle_regions),
        POOL_TEST(a_pool_gets_what_a_program_leaves_and_waits_for_the_rest),
        POOL_TEST(two_pools_take_idle_regions_from_each_other),
        POOL_TEST(a_pool_waits_for_a_free_in_another_and_for_its_close),
        POOL_TEST(pools_that_reclaim_from_each_other_do_not_deadlock),
        POOL_TEST(staging_is_no_part_of_a_host_pool),
    };

    return run_on_each_site(tests, SPW_COUNT(tests));
}
