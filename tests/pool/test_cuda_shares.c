/* Blocks with several owners, and frees that cannot fail. */
#include "pool/cuda_pool_rig.h"
#include "pool/pool.h"

static const struct spw_lane on_this_thread;

static struct spw_lane lane_of(const struct held_stream *held)
{
    return spw_lane_of(pool->device, held->handle);
}

/* The block is the whole pool, so any allocation shows whether it is free. */
static struct spw_share *share_all(unsigned owner_count)
{
    struct spw_share *share;

    assert_ok(spw_pool_share(pool, allocate(CUDA_POOL_BYTES, NULL), &share));
    share->owners += owner_count - 1;
    return share;
}

static void the_last_owner_frees_the_block(void **state)
{
    open_cuda_pool();
    struct spw_share *share = share_all(2);

    spw_pool_leave_share(pool, NULL, on_this_thread);
    spw_pool_leave_share(pool, share, on_this_thread);
    assert_int_equal(try_size(1, NULL), -ETIMEDOUT);
    spw_pool_leave_share(pool, share, on_this_thread);
    assert_ptr_equal(share_all(1), share);
}

static void an_owner_counts_until_its_work_is_done(void **state)
{
    open_cuda_pool();
    struct spw_share *share = share_all(3);

    hold(&ours);
    hold(&theirs);
    spw_pool_leave_share(pool, share, lane_of(&ours));
    spw_pool_leave_share(pool, share, lane_of(&theirs));
    spw_pool_leave_share(pool, share, on_this_thread);
    let_go(&theirs);
    assert_int_equal(try_size(CUDA_POOL_BYTES, REQUEST(.stream = theirs.handle)), -ETIMEDOUT);
    let_go(&ours);
    assert_ok(try_size(CUDA_POOL_BYTES, NULL));
}

static void a_sole_owners_stream_can_have_the_block_again_at_once(void **state)
{
    open_cuda_pool();
    hold(&ours);
    spw_pool_leave_share(pool, share_all(1), lane_of(&ours));
    assert_int_equal(try_size(1, NULL), -ETIMEDOUT);
    assert_ok(try_size(CUDA_POOL_BYTES, REQUEST(.stream = ours.handle)));
}

static void a_reused_block_that_is_shared_stays_behind_the_earlier_work(void **state)
{
    struct spw_share *share;

    open_cuda_pool();
    hold(&ours);
    spw_pool_retire(pool, allocate(CUDA_POOL_BYTES, NULL), lane_of(&ours));
    assert_ok(
        spw_pool_share(pool, allocate(CUDA_POOL_BYTES, REQUEST(.stream = ours.handle)), &share));
    share->owners++;
    spw_pool_leave_share(pool, share, lane_of(&theirs));
    spw_pool_leave_share(pool, share, on_this_thread);
    let_go(&theirs);
    assert_int_equal(try_size(1, NULL), -ETIMEDOUT);
    let_go(&ours);
    assert_ok(try_size(CUDA_POOL_BYTES, NULL));
}

static void a_block_that_all_owners_have_left_is_no_leak(void **state)
{
    open_cuda_pool();
    struct spw_share *share = share_all(2);

    spw_pool_leave_share(pool, share, lane_of(&ours));
    spw_pool_leave_share(pool, share, on_this_thread);
    int status = spw_pool_close(pool);
    pool = NULL;
    assert_ok(status);
}

static void with_no_event_to_be_had_the_work_is_waited_out(void **state)
{
    fake_cuda_reset(&(struct fake_cuda_machine){.max_delay_us = 2000});
    open_cuda_pool();
    for (unsigned owner_count = 1; owner_count <= 2; owner_count++) {
        struct spw_share *share = share_all(owner_count);
        void *block = share->block;

        for (int kernel = 0; kernel <= 10; kernel++)
            launch_stamp(&ours, block, 4096, owner_count * kernel);
        fake_cuda_fail("cudaEventCreateWithFlags", 1, cudaErrorMemoryAllocation, false);
        spw_pool_leave_share(pool, share, lane_of(&ours));
        assert_true(has_stamp(block, 4096, owner_count * 10));
        if (owner_count == 2)
            spw_pool_leave_share(pool, share, on_this_thread);
        assert_int_equal(pool_number("pool.free_bytes"), CUDA_POOL_BYTES);
    }
    assert_int_equal(fake_cuda_counts().injected_failures, 2);
}

static void what_a_graph_may_use_stays_for_good(void **state)
{
    struct spw_share *share;

    open_cuda_pool();
    char *plain = allocate(SPW_MIB, NULL);
    assert_ok(spw_pool_share(pool, allocate(SPW_MIB, NULL), &share));
    share->owners++;

    begin_capture(&ours);
    spw_pool_retire(pool, plain, lane_of(&ours));
    spw_pool_retire(pool, NULL, lane_of(&ours));
    spw_pool_leave_share(pool, share, lane_of(&ours));
    end_capture(&ours);
    spw_pool_leave_share(pool, share, on_this_thread);
    assert_ok(spw_pool_trim(pool));
    assert_int_equal(pool_number("pool.blocks"), 2);
}

enum { SHARES = 200 };

static struct spw_share *shares[SHARES];

static void *leave_all(void *held)
{
    for (size_t i = 0; i < SHARES; i++)
        spw_pool_leave_share(pool, shares[i], held ? lane_of(held) : on_this_thread);
    return NULL;
}

static void owners_may_leave_at_the_same_time(void **state)
{
    void *lanes[] = {&ours, &theirs, NULL};
    pthread_t threads[SPW_COUNT(lanes)];

    open_cuda_pool();
    for (size_t i = 0; i < SHARES; i++) {
        assert_ok(spw_pool_share(pool, allocate(i % 2 ? 100 : 40000, NULL), &shares[i]));
        shares[i]->owners = SPW_COUNT(lanes);
    }
    for (size_t i = 0; i < SPW_COUNT(lanes); i++)
        assert_ok(pthread_create(&threads[i], NULL, leave_all, lanes[i]));
    for (size_t i = 0; i < SPW_COUNT(lanes); i++)
        pthread_join(threads[i], NULL);
    assert_ok(try_size(CUDA_POOL_BYTES, REQUEST(.timeout_ns = PATIENCE_NS)));
    assert_int_equal(pool_number("pool.frees"), SHARES + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_POOL_TEST(the_last_owner_frees_the_block),
        CUDA_POOL_TEST(an_owner_counts_until_its_work_is_done),
        CUDA_POOL_TEST(a_sole_owners_stream_can_have_the_block_again_at_once),
        CUDA_POOL_TEST(a_reused_block_that_is_shared_stays_behind_the_earlier_work),
        CUDA_POOL_TEST(a_block_that_all_owners_have_left_is_no_leak),
        CUDA_POOL_TEST(with_no_event_to_be_had_the_work_is_waited_out),
        CUDA_POOL_TEST(what_a_graph_may_use_stays_for_good),
        CUDA_POOL_TEST(owners_may_leave_at_the_same_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
