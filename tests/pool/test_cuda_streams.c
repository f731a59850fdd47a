/* Stream-ordered frees, with kernels that run long after their block was freed. */
#include <unistd.h>

#include "pool/cuda_pool_rig.h"

/* From a slab, and from the ranges. */
static const uint64_t sizes[] = {1000, SPW_MIB};

/* Gives a block that was freed on our stream, where a kernel has yet to write it. */
static char *freed_in_use(uint64_t size_bytes)
{
    char *block = allocate(size_bytes, NULL);

    hold(&ours);
    launch_stamp(&ours, block, size_bytes, 1);
    assert_ok(spw_pool_free_after(pool, block, ours.handle));
    assert_ok(spw_pool_trim(pool)); /* a block in this thread's cache would be preferred */
    return block;
}

/* Whether any request of this size gets a part of the block, before the pool is full. */
static bool is_offered(const char *block, uint64_t size_bytes, void *stream)
{
    static void *blocks[CUDA_POOL_BYTES / 1000];
    bool was_given = false;
    size_t count = 0;

    while (!spw_pool_allocate(pool, size_bytes, REQUEST(.stream = stream), &blocks[count]))
        was_given |=
            (uintptr_t)blocks[count++] + size_bytes - 1 - (uintptr_t)block < 2 * size_bytes - 1;
    while (count--)
        assert_ok(spw_pool_free(pool, blocks[count]));
    return was_given;
}

static void assert_withheld_until_our_work_is_done(const char *block, uint64_t size_bytes)
{
    assert_false(is_offered(block, size_bytes, NULL));
    let_go(&ours);
    let_go(&theirs);
    assert_true(is_offered(block, size_bytes, NULL));
    assert_int_equal(pool_number("pool.on_streams_bytes") + pool_number("pool.blocks"), 0);
    assert_int_equal(pool_number("pool.allocations"), pool_number("pool.frees"));
}

static void others_get_a_block_only_when_its_work_is_done(void **state)
{
    open_cuda_pool();
    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        char *block = freed_in_use(sizes[i]);

        assert_int_equal(pool_number("pool.on_streams_bytes"), spw_round_up(sizes[i], 256));
        assert_false(is_offered(block, sizes[i], theirs.handle));
        assert_withheld_until_our_work_is_done(block, sizes[i]);
    }
}

static void the_same_stream_gets_it_at_once(void **state)
{
    open_cuda_pool();
    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        uint64_t holder, requested_bytes, size_bytes = sizes[i] - 100;
        char *block = freed_in_use(sizes[i]);

        assert_ok(spw_pool_add_holder(pool, "next", &holder));
        assert_ptr_equal(allocate(size_bytes, REQUEST(.stream = ours.handle, .holder = holder)),
                         block);
        launch_stamp(&ours, block, size_bytes, 2);
        assert_int_equal(pool_number("pool.on_streams_bytes"), 0);
        let_go(&ours);
        assert_ok(spw_pool_trim(pool));
        assert_ok(spw_pool_block_size(pool, block, &requested_bytes, NULL));
        assert_int_equal(requested_bytes, size_bytes);
        assert_int_equal(pool_number("holder.next.requested_bytes"), size_bytes);
        assert_true(has_stamp(block, size_bytes, 2));
        assert_ok(spw_pool_free(pool, block));
        assert_ok(try_size(CUDA_POOL_BYTES, NULL));
    }
}

static void it_is_not_given_for_another_size_or_alignment(void **state)
{
    open_cuda_pool();
    allocate(33 * SPW_KIB, REQUEST(.alignment_bytes = 4096));
    char *block = freed_in_use(SPW_MIB);

    assert_ptr_not_equal(allocate(SPW_MIB + 1, REQUEST(.stream = ours.handle)), block);
    assert_ptr_not_equal(allocate(SPW_MIB / 2, REQUEST(.stream = ours.handle)), block);
    assert_ptr_not_equal(allocate(SPW_MIB, REQUEST(.stream = ours.handle, .alignment_bytes = 4096)),
                         block);
}

/* Its new owner has launched nothing, so cannot know that any work is left. */
static void a_reused_block_stays_behind_the_earlier_work_however_it_is_freed(void **state)
{
    open_cuda_pool();
    for (size_t i = 0; i < 2 * SPW_COUNT(sizes); i++) {
        uint64_t size_bytes = sizes[i / 2];
        char *block = freed_in_use(size_bytes);

        assert_ptr_equal(allocate(size_bytes, REQUEST(.stream = ours.handle)), block);
        assert_ok(i % 2 ? spw_pool_free_after(pool, block, theirs.handle)
                        : spw_pool_free(pool, block));
        assert_int_equal(spw_pool_free(pool, block), -EINVAL);
        assert_withheld_until_our_work_is_done(block, size_bytes);
    }
}

static void the_default_stream_has_two_names(void **state)
{
    open_cuda_pool();
    struct held_stream legacy = {.handle = cudaStreamLegacy};
    char *block = allocate(SPW_MIB, NULL);

    sem_init(&legacy.may_run, 0, 0);
    hold(&legacy);
    assert_ok(spw_pool_free_after(pool, block, NULL));
    char *unordered = allocate(SPW_MIB, REQUEST(.stream = NULL));
    char *ordered = allocate(SPW_MIB, REQUEST(.stream = cudaStreamLegacy));
    let_go(&legacy);
    assert_ptr_not_equal(unordered, block);
    assert_ptr_equal(ordered, block);
}

struct passage {
    void *block;
    int status;
};

static void *allocate_on_own_stream(void *argument)
{
    struct passage *passage = argument;

    passage->status =
        spw_pool_allocate(pool, SPW_MIB, REQUEST(.stream = cudaStreamPerThread), &passage->block);
    return NULL;
}

static void *free_on_own_stream(void *argument)
{
    struct passage *passage = argument;

    passage->status = spw_pool_free_after(pool, passage->block, cudaStreamPerThread);
    return NULL;
}

static void on_a_new_thread(void *(*body)(void *), struct passage *passage)
{
    pthread_t thread;

    assert_ok(pthread_create(&thread, NULL, body, passage));
    pthread_join(thread, NULL);
    assert_ok(passage->status);
}

static void the_per_thread_stream_is_another_on_each_thread(void **state)
{
    struct passage passage;

    open_cuda_pool();
    cudaStreamDestroy(ours.handle);
    ours.handle = cudaStreamPerThread;
    char *block = freed_in_use(SPW_MIB);

    on_a_new_thread(allocate_on_own_stream, &passage);
    assert_ptr_equal(passage.block, block);
    on_a_new_thread(free_on_own_stream, &passage);
    usleep(2000); /* for a fence that wrongly waits for nothing */
    assert_false(is_offered(block, SPW_MIB, NULL));
    let_go(&ours);
    /* The other threads' streams follow ours, but nothing here can wait for them. */
    assert_ok(try_size(CUDA_POOL_BYTES, REQUEST(.timeout_ns = PATIENCE_NS)));
}

static void a_full_pool_waits_for_the_stream(void **state)
{
    open_cuda_pool();
    char *block = freed_in_use(CUDA_POOL_BYTES);
    struct waiter waiter = {.size_bytes = CUDA_POOL_BYTES, .stream = theirs.handle};

    assert_fails(try_size(1, REQUEST(.timeout_ns = SPW_NS_PER_MS)), -ETIMEDOUT,
                 "8 MiB is freed but still in use on streams");
    queue_waiter(&waiter);
    let_go(&ours);
    assert_ptr_equal(served_block(&waiter), block);
}

static void one_slow_stream_does_not_hold_up_anothers_blocks(void **state)
{
    open_cuda_pool();
    freed_in_use(CUDA_POOL_BYTES / 2);
    char *block = allocate(CUDA_POOL_BYTES / 2, NULL);

    assert_ok(spw_pool_free_after(pool, block, theirs.handle));
    assert_ptr_equal(allocate(CUDA_POOL_BYTES / 2, REQUEST(.timeout_ns = PATIENCE_NS)), block);
}

static void a_free_under_capture_is_refused_and_spoils_nothing(void **state)
{
    open_cuda_pool();
    char *in_use = freed_in_use(SPW_MIB);

    begin_capture(&ours);
    char *block = allocate(SPW_MIB, REQUEST(.stream = ours.handle));
    assert_ptr_not_equal(block, in_use); /* the graph could be launched on any stream */
    assert_fails(spw_pool_free_after(pool, block, ours.handle), -EINVAL, "captured");
    end_capture(&ours);
    assert_ok(spw_pool_free_after(pool, block, ours.handle));
}

static void a_stream_may_be_destroyed_while_its_blocks_wait(void **state)
{
    open_cuda_pool();
    char *block = freed_in_use(CUDA_POOL_BYTES);

    cudaStreamDestroy(ours.handle);
    assert_int_equal(try_size(1, NULL), -ETIMEDOUT);
    sem_post(&ours.may_run);
    ours.handle = NULL;
    ours.is_held = false;
    assert_ptr_equal(allocate(CUDA_POOL_BYTES, REQUEST(.timeout_ns = PATIENCE_NS)), block);
    assert_true(has_stamp(block, CUDA_POOL_BYTES, 1));
}

static int check_stamp_on_leaving(void *is_stamped, enum spw_region_event event, void *start,
                                  uint64_t size_bytes)
{
    *(bool *)is_stamped = event == SPW_REGION_LEAVING && has_stamp(start, size_bytes, 1);
    return 0;
}

static void closing_waits_for_the_work(void **state)
{
    static bool is_stamped;

    open_cuda_pool();
    assert_ok(spw_pool_add_visitor(pool, check_stamp_on_leaving, &is_stamped));
    freed_in_use(CUDA_POOL_BYTES);
    sem_post(&ours.may_run);
    ours.is_held = false;
    assert_ok(spw_pool_close(pool));
    pool = NULL;
    assert_true(is_stamped);
}

static void a_steady_loop_needs_no_more_events(void **state)
{
    open_cuda_pool();
    uint64_t event_count = fake_cuda_counts().events;

    hold(&ours);
    for (int round = 0; round < 100; round++)
        assert_ok(spw_pool_free_after(pool, allocate(sizes[1], REQUEST(.stream = ours.handle)),
                                      ours.handle));
    let_go(&ours);
    for (int round = 0; round < 100; round++) {
        assert_ok(spw_pool_free_after(pool, allocate(sizes[0], NULL), ours.handle));
        let_go(&ours);
    }
    assert_in_range(fake_cuda_counts().events - event_count, 1, 2);
}

/* Late kernels stamp each block. Were it given out too early, they would spoil another's stamp. */
static void late_kernels_never_write_anothers_block(void **state)
{
    struct held_stream *streams[] = {&ours, &theirs};
    struct {
        char *block;
        uint64_t size_bytes;
    } kept[16] = {0};
    uint64_t seed = 1;

    fake_cuda_reset(&(struct fake_cuda_machine){.max_delay_us = 200, .seed = 1});
    open_cuda_pool();
    for (int round = 0; round < 1500; round++) {
        struct held_stream *stream = streams[random_below(&seed, 2)];
        uint64_t size_bytes = 1024 << 3 * random_below(&seed, 4), slot = round % SPW_COUNT(kept);
        char *block =
            allocate(size_bytes, REQUEST(.stream = stream->handle, .timeout_ns = PATIENCE_NS));

        if (random_below(&seed, 3))
            launch_stamp(stream, block, size_bytes, 255);
        else
            stream = random_below(&seed, 2) ? streams[stream == &ours] : NULL;
        assert_ok(stream ? spw_pool_free_after(pool, block, stream->handle)
                         : spw_pool_free(pool, block));

        assert_true(!kept[slot].block || has_stamp(kept[slot].block, kept[slot].size_bytes, slot));
        assert_ok(spw_pool_free(pool, kept[slot].block));
        kept[slot].size_bytes = spw_min(size_bytes, 64 * SPW_KIB);
        kept[slot].block = allocate(kept[slot].size_bytes, REQUEST(.timeout_ns = PATIENCE_NS));
        stamp(kept[slot].block, kept[slot].size_bytes, slot);
    }
    assert_int_equal(pool_number("pool.blocks"), SPW_COUNT(kept));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_POOL_TEST(others_get_a_block_only_when_its_work_is_done),
        CUDA_POOL_TEST(the_same_stream_gets_it_at_once),
        CUDA_POOL_TEST(it_is_not_given_for_another_size_or_alignment),
        CUDA_POOL_TEST(a_reused_block_stays_behind_the_earlier_work_however_it_is_freed),
        CUDA_POOL_TEST(the_default_stream_has_two_names),
        CUDA_POOL_TEST(the_per_thread_stream_is_another_on_each_thread),
        CUDA_POOL_TEST(a_full_pool_waits_for_the_stream),
        CUDA_POOL_TEST(one_slow_stream_does_not_hold_up_anothers_blocks),
        CUDA_POOL_TEST(a_free_under_capture_is_refused_and_spoils_nothing),
        CUDA_POOL_TEST(a_stream_may_be_destroyed_while_its_blocks_wait),
        CUDA_POOL_TEST(closing_waits_for_the_work),
        CUDA_POOL_TEST(a_steady_loop_needs_no_more_events),
        CUDA_POOL_TEST(late_kernels_never_write_anothers_block),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
