/* The functions that the Python package gives to PyTorch's CUDAPluggableAllocator. */
#include "../../contrib/python/native/allocator.c" /* NOLINT(bugprone-suspicious-include) */
#include "pool/cuda_pool_rig.h"

static int serve(int gpu, spw_pool *served)
{
    return spw_torch_serve(gpu, served, spw_pool_allocate, spw_pool_free_after);
}

/* A GPU keeps its pool for good, so each test takes another. */
static int served_gpu(void)
{
    static int next;

    open_cuda_pool();
    assert_ok(serve(next, pool));
    return next++;
}

static void a_gpu_has_one_pool(void **state)
{
    int gpu = served_gpu();

    assert_ok(serve(gpu, pool));
    assert_int_equal(serve(gpu, (spw_pool *)&gpu), -EBUSY);
    assert_int_equal(serve(-1, pool), -ERANGE);
    assert_int_equal(serve(SPW_TORCH_MAX_GPUS, pool), -ERANGE);
    assert_null(spw_torch_allocate(1, gpu + 1, NULL));
    assert_null(spw_torch_allocate(1, SPW_TORCH_MAX_GPUS, NULL));
}

static void blocks_are_aligned_and_go_back_on_the_default_stream(void **state)
{
    int gpu = served_gpu();
    void *blocks[4];

    for (size_t i = 0; i < SPW_COUNT(blocks); i++) {
        assert_non_null(blocks[i] = spw_torch_allocate(4, gpu, NULL));
        assert_int_equal((uintptr_t)blocks[i] % 512, 0);
    }
    assert_null(spw_torch_allocate(0, gpu, NULL));
    assert_null(spw_torch_allocate(CUDA_POOL_BYTES + 1, gpu, NULL));
    assert_int_equal(pool_number("pool.blocks"), SPW_COUNT(blocks));
    for (size_t i = 0; i < SPW_COUNT(blocks); i++)
        spw_torch_free(blocks[i], 4, gpu, NULL);
    spw_torch_free(NULL, 0, gpu, NULL);
    assert_int_equal(pool_number("pool.blocks"), 0);
}

static void a_freed_block_stays_with_its_stream_until_that_is_done(void **state)
{
    const size_t size_bytes = CUDA_POOL_BYTES * 3 / 4;
    int gpu = served_gpu();
    void *block = spw_torch_allocate(size_bytes, gpu, ours.handle);

    hold(&ours);
    launch_stamp(&ours, block, size_bytes, 1);
    spw_torch_free(block, size_bytes, gpu, ours.handle);
    assert_null(spw_torch_allocate(size_bytes, gpu, theirs.handle));
    assert_null(spw_torch_allocate(size_bytes, gpu, NULL));
    assert_ptr_equal(spw_torch_allocate(size_bytes, gpu, ours.handle), block);
    spw_torch_free(block, size_bytes, gpu, ours.handle);

    let_go(&ours);
    assert_non_null(block = spw_torch_allocate(size_bytes, gpu, theirs.handle));
    spw_torch_free(block, size_bytes, gpu, theirs.handle);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CUDA_POOL_TEST(a_gpu_has_one_pool),
        CUDA_POOL_TEST(blocks_are_aligned_and_go_back_on_the_default_stream),
        CUDA_POOL_TEST(a_freed_block_stays_with_its_stream_until_that_is_done),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
