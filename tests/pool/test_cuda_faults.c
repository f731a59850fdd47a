/* A GPU that fails, runs out of memory, or pins the arena only in pieces. */
#include "pool/cuda_pool_rig.h"

static void expect_of_a_fault(int status)
{
    assert_true(status == 0 || status == -ENODEV || status == -ENOMEM || status == -ETIMEDOUT);
}

static void use_streams(void)
{
    static const uint64_t sizes[] = {1000, 1000, SPW_MIB, SPW_MIB, CUDA_POOL_BYTES};

    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        void *block;

        expect_of_a_fault(
            spw_pool_allocate(pool, sizes[i], REQUEST(.stream = ours.handle), &block));
        int status = spw_pool_free_after(pool, block, (i == 3 ? theirs : ours).handle);
        expect_of_a_fault(status);
        if (status)
            assert_ok(spw_pool_free(pool, block)); /* it is still the caller's */
    }
    expect_of_a_fault(spw_pool_trim(pool));
    assert_ok(spw_pool_close(pool));
    pool = NULL;
    assert_int_equal(tier_reserved_bytes(), 0);
}

static void fail_each_call(cudaError_t error, bool is_sticky)
{
    uint64_t nth = 0;

    for (bool has_failed = true; has_failed;) {
        open_cuda_pool();
        fake_cuda_fail(NULL, ++nth, error, is_sticky);
        use_streams();
        has_failed = fake_cuda_counts().injected_failures;
        fake_cuda_fail(NULL, 0, cudaSuccess, false);
        close_cuda_pool(NULL);
    }
    assert_true(nth > 50);
}

static void any_call_can_fail(void **state)
{
    fail_each_call(cudaErrorUnknown, false);
    fail_each_call(cudaErrorMemoryAllocation, false);
    fail_each_call(cudaErrorIllegalAddress, true);
}

static void a_failed_device_ends_a_wait_for_its_stream(void **state)
{
    struct waiter waiter = {.size_bytes = 1, .timeout_ns = SPW_FOREVER};

    open_cuda_pool();
    char *kept = allocate(SPW_MIB, NULL);
    hold(&ours);
    assert_ok(spw_pool_free_after(pool, allocate(7 * SPW_MIB, NULL), ours.handle));
    queue_waiter(&waiter);
    fake_cuda_break(cudaErrorIllegalAddress);
    pthread_join(waiter.thread, NULL);
    assert_int_equal(waiter.status, -ENODEV);
    assert_fails(spw_pool_free_after(pool, kept, ours.handle), -ENODEV, "illegal memory access");
    assert_ok(spw_pool_free(pool, kept));
}

static void a_host_pool_goes_on_after_the_device_has_failed(void **state)
{
    site = ON_HOST;
    open_pool(4 * SPW_MIB, "device.kind=cuda device.size=1M pool.region_size=1M");
    assert_ok(spw_pool_free_after(pool, allocate(SPW_MIB, NULL), NULL));
    fake_cuda_break(cudaErrorIllegalAddress);
    assert_ok(try_size(SPW_MIB, NULL));
    assert_ok(try_size(3 * SPW_MIB, NULL)); /* in place of the idle region */
    assert_fails(try_size(4 * SPW_MIB, REQUEST(.timeout_ns = SPW_FOREVER)), -ENODEV, "has failed");
}

/* Another library takes all of the GPU but this much. */
static void *leave_only(uint64_t size_bytes)
{
    size_t free_bytes, total_bytes;
    void *taken;

    assert_int_equal(cudaMemGetInfo(&free_bytes, &total_bytes), cudaSuccess);
    assert_int_equal(cudaMalloc(&taken, free_bytes - size_bytes), cudaSuccess);
    return taken;
}

static void open_on_a_small_gpu(void)
{
    site = ON_CUDA;
    fake_cuda_reset(&(struct fake_cuda_machine){.memory_bytes = 32 * SPW_MIB});
    open_pool(16 * SPW_MIB, "pool.region_size=4M");
}

static void a_pool_makes_do_with_what_others_leave_of_the_gpu(void **state)
{
    open_on_a_small_gpu();
    assert_ok(try_size(SPW_MIB, NULL));
    void *taken = leave_only(SPW_MIB + 8192);

    assert_ok(try_size(5 * SPW_MIB, NULL)); /* in place of the idle region */
    allocate(5 * SPW_MIB - 4096, NULL);
    assert_ok(try_size(1000, NULL)); /* with no room for a slab */
    assert_fails(try_size(SPW_MIB, NULL), -ENOMEM, "on the GPU");
    assert_contains(last_logged, "Largest holders");
    /* No free in the pool could make room for this. */
    assert_fails(try_size(8 * SPW_MIB, REQUEST(.timeout_ns = SPW_FOREVER)), -ENOMEM, "on the GPU");
    cudaFree(taken);
}

static void a_pool_waits_for_a_free_when_the_gpu_is_full(void **state)
{
    struct waiter waiter = {.size_bytes = SPW_MIB};

    open_on_a_small_gpu();
    char *all = allocate(4 * SPW_MIB, NULL);
    void *taken = leave_only(0);

    assert_fails(try_size(SPW_MIB, REQUEST(.timeout_ns = SPW_NS_PER_MS)), -ENOMEM, "on the GPU");
    assert_int_equal(pool_number("pool.waits"), 1);
    queue_waiter(&waiter);
    assert_ok(spw_pool_free(pool, all));
    assert_ptr_equal(served_block(&waiter), all);
    cudaFree(taken);
}

/* The driver refuses a copy that spans two registrations. */
static void a_host_block_lies_within_one_registered_piece(void **state)
{
    void *on_device, *block;
    uint64_t seed = 1, count = 0;

    site = ON_HOST;
    fake_cuda_reset(&(struct fake_cuda_machine){.max_registration_bytes = 2 * SPW_MIB});
    open_pool(16 * SPW_MIB, "device.kind=cuda device.size=1M pool.region_size=1500K");
    assert_int_equal(manager_number(manager, "host.registered_pieces"), 8);
    assert_fails(try_size(2 * SPW_MIB + 1, REQUEST(.timeout_ns = SPW_FOREVER)), -E2BIG,
                 "largest would be 2 MiB");
    assert_contains(spw_last_error(), "pieces");
    assert_ok(try_size(2 * SPW_MIB, NULL));

    assert_int_equal(cudaMalloc(&on_device, 2 * SPW_MIB), cudaSuccess);
    for (int round = 0; round < 400; round++) {
        uint64_t size_bytes = random_size(&seed, 21);

        if (spw_pool_allocate(pool, size_bytes, NULL, &block))
            continue;
        assert_int_equal(cudaMemcpyAsync(on_device, block, size_bytes, cudaMemcpyDefault, NULL),
                         cudaSuccess);
        count++;
    }
    assert_int_equal(cudaStreamSynchronize(NULL), cudaSuccess);
    cudaFree(on_device);
    assert_true(count > 100);
    assert_true(tier_reserved_bytes() > 15 * SPW_MIB);
    assert_int_equal(fake_cuda_counts().pageable_copies, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_POOL_TEST(any_call_can_fail),
        CUDA_POOL_TEST(a_failed_device_ends_a_wait_for_its_stream),
        CUDA_POOL_TEST(a_host_pool_goes_on_after_the_device_has_failed),
        CUDA_POOL_TEST(a_pool_makes_do_with_what_others_leave_of_the_gpu),
        CUDA_POOL_TEST(a_pool_waits_for_a_free_when_the_gpu_is_full),
        CUDA_POOL_TEST(a_host_block_lies_within_one_registered_piece),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
