/* Each heap allocation of a pool fails in turn, and a steady loop makes none. */
/* doubles: support/scarce_heap */
#include "pool/pool.h"
#include "pool/pool_rig.h"
#include "pool/unbacked.h"
#include "support/scarce_heap.h"

#define TIER_BYTES (8 * SPW_MIB)

enum { BLOCKS = 150 }; /* enough to make every table grow */

static uint64_t size_of_block(size_t index)
{
    return index % 3 ? 33 * SPW_KIB + index : 1 + index * 20;
}

/* Goes on after a failure, which must leave the pool as good as before. */
static void note(int *worst, int status)
{
    assert_true(!status || status == -ENOMEM);
    if (status)
        *worst = status;
}

static int use(spw_pool *used, struct region_list *regions)
{
    struct spw_allocation *request = REQUEST(.alignment_bytes = 512);
    struct spw_share *share = NULL;
    spw_stats *stats = NULL;
    void *blocks[BLOCKS];
    int worst = 0;

    note(&worst, spw_pool_add_holder(used, "holder", &request->holder));
    note(&worst, spw_pool_add_visitor(used, watch_regions, regions));
    for (size_t i = 0; i < BLOCKS; i++) {
        note(&worst, spw_pool_allocate(used, size_of_block(i), i % 2 ? request : NULL, &blocks[i]));
        if (blocks[i])
            stamp(blocks[i], 1, i);
    }
    note(&worst, spw_pool_stats(used, &stats));
    spw_stats_destroy(stats);
    for (size_t i = 0; i < BLOCKS; i++)
        assert_true(!blocks[i] || has_stamp(blocks[i], 1, i));

    struct spw_lane lane = spw_lane_of(used->device, NULL);
    note(&worst, spw_pool_share(used, blocks[0], &share));
    if (share) {
        share->owners++;
        spw_pool_leave_share(used, share, lane);
        spw_pool_leave_share(used, share, lane);
    } else {
        spw_pool_retire(used, blocks[0], lane);
    }
    spw_pool_retire(used, blocks[1], lane);
    int status = spw_pool_free_after(used, blocks[2], NULL);
    note(&worst, status);
    for (size_t i = status ? 2 : 3; i < BLOCKS; i++)
        assert_ok(spw_pool_free(used, blocks[i]));
    return worst;
}

static int open_use_and_close(void *tier)
{
    struct region_list regions = {0};
    spw_pool *opened;

    int status = spw_pool_open(manager, *(enum spw_tier *)tier, NULL, &opened);
    if (status)
        return status;
    status = use(opened, &regions);
    assert_ok(spw_pool_close(opened));
    assert_int_equal(regions.count + regions.mistake_count, 0);
    return status;
}

static void any_allocation_can_fail(void **state)
{
    open_pool(TIER_BYTES, "pool.region_size=2M");
    assert_true(fail_each_allocation(open_use_and_close, &pool->tier) > 20);
    assert_int_equal(tier_reserved_bytes(), 0);
}

static int open_unbacked(void *context)
{
    spw_pool *opened;
    int status = spw_pool_open_unbacked(SPW_GIB, &opened);

    return status ? status : spw_pool_close(opened);
}

static void opening_an_unbacked_pool_can_fail(void **state)
{
    assert_true(fail_each_allocation(open_unbacked, NULL) >= 5);
}

static int run_a_round(void *count)
{
    void *blocks[BLOCKS];

    ++*(int *)count;
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = allocate(size_of_block(i), i % 2 ? REQUEST(.alignment_bytes = 512) : NULL);
    for (size_t i = 0; i < BLOCKS; i++)
        assert_ok(spw_pool_free(pool, blocks[i * 7 % BLOCKS]));
    return 0;
}

static void a_steady_loop_makes_no_allocation(void **state)
{
    int count = 0;

    open_pool(TIER_BYTES, "");
    while (count < 5)
        run_a_round(&count);
    /* A round that made one would be run again. */
    for (int round = 0; round < 20; round++)
        fail_each_allocation(run_a_round, &count);
    assert_int_equal(count, 25);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(any_allocation_can_fail),
        POOL_TEST(opening_an_unbacked_pool_can_fail),
        POOL_TEST(a_steady_loop_makes_no_allocation),
    };

    return run_on_each_site(tests, SPW_COUNT(tests));
}
