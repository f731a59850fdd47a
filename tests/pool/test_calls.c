/* A caller's mistakes are errors that harm nothing. */
#include "pool/pool_rig.h"

#define POOL_BYTES (8 * SPW_MIB)

/* From a slab, at the edge of one, and from the ranges. */
static const uint64_t sizes[] = {1, 1000, 32 * SPW_KIB, 32 * SPW_KIB + 1, SPW_MIB};

static void zero_bytes_and_null_are_no_block(void **state)
{
    uint64_t requested_bytes = 1, allocated_bytes = 1;

    open_pool(POOL_BYTES, "pool.redzone=256");
    assert_ok(try_size(0, NULL));
    assert_ok(try_size(0, REQUEST(.alignment_bytes = SPW_TIB)));
    assert_ok(spw_pool_free_after(pool, NULL, NULL));
    assert_ok(spw_pool_block_size(pool, NULL, &requested_bytes, &allocated_bytes));
    assert_int_equal(requested_bytes + allocated_bytes, 0);
    assert_ok(spw_pool_close(NULL));
    assert_int_equal(pool_number("pool.allocations") + pool_number("pool.frees"), 0);
    assert_int_equal(pool_number("pool.regions"), 0);
}

static void missing_arguments_are_refused(void **state)
{
    void *block = &block;
    spw_pool *other;
    spw_stats *stats;
    uint64_t holder;

    open_pool(POOL_BYTES, "");
    assert_fails(spw_pool_open(NULL, SPW_TIER_HOST, NULL, &other), -EINVAL, "NULL");
    assert_fails(spw_pool_open(manager, SPW_TIER_HOST, NULL, NULL), -EINVAL, "NULL");
    assert_fails(spw_pool_free(NULL, block), -EINVAL, "NULL");
    assert_fails(spw_pool_free_after(NULL, block, NULL), -EINVAL, "NULL");
    assert_fails(spw_pool_block_size(NULL, block, NULL, NULL), -EINVAL, "NULL");
    assert_fails(spw_pool_allocate(NULL, 1, NULL, &block), -EINVAL, "NULL");
    assert_null(block);
    assert_fails(spw_pool_allocate(pool, 1, NULL, NULL), -EINVAL, "NULL");
    assert_fails(spw_pool_add_holder(NULL, "a", &holder), -EINVAL, "NULL");
    assert_fails(spw_pool_add_holder(pool, "a", NULL), -EINVAL, "NULL");
    assert_fails(spw_pool_add_visitor(pool, NULL, NULL), -EINVAL, "NULL");
    assert_fails(spw_pool_trim(NULL), -EINVAL, "NULL");
    assert_fails(spw_pool_stats(NULL, &stats), -EINVAL, "NULL");
    assert_fails(spw_pool_stats(pool, NULL), -EINVAL, "NULL");
}

static void a_pool_needs_a_tier_of_memory(void **state)
{
    enum spw_tier absent = site == ON_HOST ? SPW_TIER_DEVICE : SPW_TIER_HOST;
    spw_pool *other;

    open_pool(POOL_BYTES, "");
    assert_fails(spw_pool_open(manager, SPW_TIER_DISK, NULL, &other), -EINVAL, "or the host");
    assert_fails(spw_pool_open(manager, absent, NULL, &other), -EINVAL, "there is no");
}

static void a_bad_request_is_refused(void **state)
{
    struct {
        struct spw_allocation request;
        uint64_t later_field;
    } newer = {{.struct_size = sizeof newer}, 0};

    open_pool(POOL_BYTES, "");
    assert_fails(try_size(1, REQUEST(.alignment_bytes = 768)), -EINVAL, "768 is not a power of");
    assert_fails(try_size(1, REQUEST(.holder = 1)), -EINVAL, "1 is not a holder");
    assert_fails(try_size(1, REQUEST(.holder = UINT64_C(1) << 32)), -EINVAL, "not a holder");
    assert_fails(try_size(1, &(struct spw_allocation){0}), -EINVAL, "struct_size");
    assert_ok(try_size(1, &newer.request));
    newer.later_field = 1;
    assert_fails(try_size(1, &newer.request), -EINVAL, "does not have");
}

static void assert_refused(void *address, const char *reason)
{
    assert_fails(spw_pool_free(pool, address), -EINVAL, reason);
    assert_fails(spw_pool_free_after(pool, address, NULL), -EINVAL, reason);
    assert_fails(spw_pool_block_size(pool, address, NULL, NULL), -EINVAL, reason);
}

static void a_double_free_does_not_give_a_block_out_twice(void **state)
{
    open_pool(POOL_BYTES, "");
    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        char *block = allocate(sizes[i], NULL);

        assert_ok(spw_pool_free(pool, block));
        assert_refused(block, "freed already");
        char *first = allocate(sizes[i], NULL), *second = allocate(sizes[i], NULL);
        assert_ptr_not_equal(first, second);
        assert_ok(spw_pool_free_after(pool, first, NULL));
        assert_refused(first, "freed already");
        assert_ok(spw_pool_free(pool, second));
    }
    assert_int_equal(pool_number("pool.frees"), 3 * SPW_COUNT(sizes));
    assert_ok(try_size(POOL_BYTES, REQUEST(.timeout_ns = PATIENCE_NS)));
}

static void only_the_start_of_a_block_frees_it(void **state)
{
    open_pool(POOL_BYTES, "pool.region_size=8M");
    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        char *block = allocate(sizes[i], NULL);

        stamp(block, sizes[i], i);
        assert_refused(block + 1, "not the start");
        assert_refused(block + 128, "not the start");
        assert_refused(block + 256, "not the start");
        assert_refused(block + spw_round_up(sizes[i], 256), "not the start");
        assert_true(has_stamp(block, sizes[i], i));
        assert_ok(spw_pool_free(pool, block));
    }
    assert_ok(try_size(POOL_BYTES, NULL));
}

static void foreign_addresses_are_refused(void **state)
{
    open_pool(2 * POOL_BYTES, "");
    spw_pool *other = open_other_pool("");
    char *stale = allocate(1, NULL);

    assert_refused(&other, "outside the regions");
    assert_refused((void *)256, "outside the regions");
    assert_refused((void *)-UINT64_C(256), "outside the regions");
    assert_ok(spw_pool_free(pool, stale));
    assert_ok(spw_pool_trim(pool));
    assert_refused(stale, "outside the regions");

    /* The other pool may now have the very addresses that this one had labels for. */
    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        char *theirs = allocate_from(other, sizes[i]);

        assert_refused(theirs, "outside the regions");
        assert_ok(spw_pool_free(other, theirs));
    }
    assert_ok(spw_pool_close(other));
}

enum { RACED_BLOCKS = 100, RACES = 8 };

static struct {
    pthread_barrier_t start;
    void *blocks[RACED_BLOCKS];
    atomic_int wins[RACED_BLOCKS], losses[RACED_BLOCKS];
} race;

/* The two go opposite ways, so they are sure to meet. */
static void *free_each(void *is_rival)
{
    pthread_barrier_wait(&race.start);
    for (size_t n = 0; n < RACED_BLOCKS; n++) {
        size_t i = is_rival ? RACED_BLOCKS - 1 - n : n;
        int status = is_rival && i % 2 ? spw_pool_free_after(pool, race.blocks[i], NULL)
                                       : spw_pool_free(pool, race.blocks[i]);

        race.wins[i] += status == 0;
        race.losses[i] += status == -EINVAL;
    }
    return NULL;
}

static void of_two_racing_frees_exactly_one_succeeds(void **state)
{
    open_pool(POOL_BYTES, "");
    pthread_barrier_init(&race.start, NULL, 2);
    for (int round = 0; round < RACES; round++) {
        pthread_t rival;

        for (size_t i = 0; i < RACED_BLOCKS; i++) {
            race.blocks[i] = allocate(sizes[round % 4], REQUEST(.timeout_ns = PATIENCE_NS));
            race.wins[i] = race.losses[i] = 0;
        }
        assert_ok(pthread_create(&rival, NULL, free_each, &race));
        free_each(NULL);
        pthread_join(rival, NULL);
        for (size_t i = 0; i < RACED_BLOCKS; i++)
            assert_true(race.wins[i] == 1 && race.losses[i] == 1);
    }
    pthread_barrier_destroy(&race.start);
    assert_int_equal(pool_number("pool.frees"), RACES * RACED_BLOCKS);
    assert_ok(try_size(POOL_BYTES, REQUEST(.timeout_ns = PATIENCE_NS)));
}

static void *parents_block;

static void use_the_parents_pool(void)
{
    struct region_list regions = {0};
    spw_pool *other;
    spw_stats *stats;
    uint64_t number;

    assert_fails(try_size(100, NULL), -ECHILD, "fork");
    assert_int_equal(spw_pool_free(pool, parents_block), -ECHILD);
    assert_int_equal(spw_pool_free_after(pool, parents_block, NULL), -ECHILD);
    assert_int_equal(spw_pool_block_size(pool, parents_block, &number, NULL), -ECHILD);
    assert_int_equal(spw_pool_add_holder(pool, "child", &number), -ECHILD);
    assert_int_equal(spw_pool_add_visitor(pool, watch_regions, &regions), -ECHILD);
    assert_int_equal(spw_pool_trim(pool), -ECHILD);
    assert_int_equal(spw_pool_stats(pool, &stats), -ECHILD);
    assert_int_equal(spw_pool_open(manager, SPW_TIER_HOST, NULL, &other), -ECHILD);
    assert_int_equal(spw_pool_close(pool), -ECHILD);
}

static void a_forked_child_is_refused(void **state)
{
    open_pool(POOL_BYTES, "");
    parents_block = allocate(100, NULL);
    stamp(parents_block, 100, 7);
    assert_int_equal(run_in_child(use_the_parents_pool), 0);
    assert_true(has_stamp(parents_block, 100, 7));
    assert_ok(spw_pool_free(pool, parents_block));
}

static void a_pool_outlives_its_manager(void **state)
{
    open_pool(POOL_BYTES, "");
    spw_manager_close(manager);
    manager = NULL;
    char *block = allocate(SPW_MIB, NULL);
    stamp(block, SPW_MIB, 1);
    assert_true(has_stamp(block, SPW_MIB, 1));
    assert_ok(spw_pool_free(pool, block));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(zero_bytes_and_null_are_no_block),
        POOL_TEST(missing_arguments_are_refused),
        POOL_TEST(a_pool_needs_a_tier_of_memory),
        POOL_TEST(a_bad_request_is_refused),
        POOL_TEST(a_double_free_does_not_give_a_block_out_twice),
        POOL_TEST(only_the_start_of_a_block_frees_it),
        POOL_TEST(foreign_addresses_are_refused),
        POOL_TEST(of_two_racing_frees_exactly_one_succeeds),
        POOL_TEST(a_forked_child_is_refused),
        POOL_TEST(a_pool_outlives_its_manager),
    };

    return run_on_each_site(tests, SPW_COUNT(tests));
}
