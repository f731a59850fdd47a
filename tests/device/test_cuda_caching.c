/* Caches and the caller's stream, with nothing but CUDA's own calls so that a real GPU can run it.
 */
#include <cuda_runtime_api.h>

#include "device/device_rig.h"

#define BLOCK_BYTES SPW_MIB
#define GLANCE_NS (20 * SPW_NS_PER_MS)
#define PATIENCE_NS (60 * SPW_NS_PER_S)
#define assert_cuda(call) assert_int_equal((call), cudaSuccess)

static const struct spw_key key = {"key", 3};
static spw_manager *manager;
static spw_cache *cache;
static cudaStream_t stream;
static sem_t gate;
static char *first, *second; /* on the device, at odd addresses */

static void open_on_gpu(void)
{
    struct spw_namespace space = {sizeof space, .model = "model"};
    spw_options *options;
    void *memory;

    assert_ok(spw_options_create(&options));
    assert_ok(spw_options_set(options, "device.kind", "cuda"));
    assert_ok(spw_options_set(options, "device.size", "16M"));
    assert_ok(spw_options_set(options, "host.size", "2M"));
    int status = spw_manager_open(options, &manager);
    spw_options_destroy(options);
    if (status == -ENODEV && !getenv("SPILLWAY_REQUIRE_GPU"))
        skip();
    assert_ok(status);
    assert_ok(spw_cache_open(manager, &space, NULL, &cache));
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    assert_cuda(cudaMalloc(&memory, 3 * BLOCK_BYTES));
    first = (char *)memory + 1;
    second = first + BLOCK_BYTES + 2;
    sem_init(&gate, 0, 0);
}

static void close_on_gpu(void)
{
    assert_ok(spw_cache_close(cache));
    spw_manager_close(manager);
    assert_cuda(cudaFree(first - 1));
    assert_cuda(cudaStreamDestroy(stream));
}

static int start(__typeof__(spw_cache_put) *call, void *memory, spw_request *request)
{
    struct spw_buffer buffer = {memory, BLOCK_BYTES};
    struct spw_batch batch = {sizeof batch,    &key, 1, &buffer, .flags = SPW_BATCH_ON_DEVICE,
                              .stream = stream};

    return call(cache, &batch, request);
}

static void run(__typeof__(spw_cache_put) *call, void *memory)
{
    spw_request request;

    assert_ok(start(call, memory, &request));
    assert_ok(spw_cache_wait(cache, request, PATIENCE_NS, NULL, NULL));
}

static void put_filled_with(char byte)
{
    assert_cuda(cudaMemsetAsync(first, byte, BLOCK_BYTES, stream));
    run(spw_cache_put, first);
}

static void assert_filled_with(const char *memory, char byte)
{
    static char seen[BLOCK_BYTES];

    assert_cuda(cudaMemcpyAsync(seen, memory, BLOCK_BYTES, cudaMemcpyDeviceToHost, stream));
    assert_cuda(cudaStreamSynchronize(stream));
    assert_int_equal(seen[0], byte);
    assert_int_equal(memcmp(seen, seen + 1, BLOCK_BYTES - 1), 0);
}

static void run_behind_the_gate(__typeof__(spw_cache_put) *call, void *memory)
{
    spw_request request;

    assert_ok(start(call, memory, &request));
    assert_int_equal(spw_cache_wait(cache, request, GLANCE_NS, NULL, NULL), -ETIMEDOUT);
    sem_post(&gate);
    assert_ok(spw_cache_wait(cache, request, PATIENCE_NS, NULL, NULL));
}

static void a_put_waits_for_its_producer(void **state)
{
    open_on_gpu();
    assert_cuda(cudaMemsetAsync(first, 1, BLOCK_BYTES, stream));
    assert_cuda(cudaLaunchHostFunc(stream, hold_stream, &gate));
    assert_cuda(cudaMemsetAsync(first, 2, BLOCK_BYTES, stream));
    run_behind_the_gate(spw_cache_put, first);
    run(spw_cache_get, second);
    assert_filled_with(second, 2);
    close_on_gpu();
}

static void a_get_waits_for_the_reader_of_its_buffer(void **state)
{
    open_on_gpu();
    put_filled_with(1);
    assert_cuda(cudaMemsetAsync(first, 2, BLOCK_BYTES, stream));
    assert_cuda(cudaLaunchHostFunc(stream, hold_stream, &gate));
    assert_cuda(cudaMemcpyAsync(second, first, BLOCK_BYTES, cudaMemcpyDeviceToDevice, stream));
    run_behind_the_gate(spw_cache_get, first);
    assert_filled_with(second, 2);
    assert_filled_with(first, 1);
    close_on_gpu();
}

static void a_block_released_on_a_stream_keeps_its_memory_until_that_has_passed(void **state)
{
    struct spw_lease_info info = {.struct_size = sizeof info};
    spw_request request;
    spw_lease lease;

    open_on_gpu();
    put_filled_with(1);
    assert_ok(spw_cache_lease(cache, &key, &info, &lease));
    assert_int_equal(info.tier, SPW_TIER_DEVICE);
    assert_cuda(cudaMemsetAsync(first, 2, BLOCK_BYTES, stream));
    assert_cuda(cudaStreamSynchronize(stream));
    assert_cuda(cudaLaunchHostFunc(stream, hold_stream, &gate));
    assert_cuda(cudaMemcpyAsync(second, info.data, BLOCK_BYTES, cudaMemcpyDeviceToDevice, stream));
    assert_ok(spw_cache_release(cache, lease, stream));

    /* On the default stream, this put would take the memory if it were free. */
    struct spw_buffer buffer = {first, BLOCK_BYTES};
    assert_ok(spw_cache_delete(cache, &key, 1));
    assert_ok(spw_cache_put(cache,
                            &(struct spw_batch){sizeof(struct spw_batch), &key, 1, &buffer,
                                                .flags = SPW_BATCH_ON_DEVICE},
                            &request));
    assert_ok(spw_cache_wait(cache, request, PATIENCE_NS, NULL, NULL));
    sem_post(&gate);
    assert_filled_with(second, 1);
    close_on_gpu();
}

static void a_stream_under_capture_is_refused(void **state)
{
    spw_request request;
    spw_lease lease;
    cudaGraph_t graph;

    open_on_gpu();
    put_filled_with(1);
    assert_ok(spw_cache_lease(cache, &key, NULL, &lease));
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_fails(start(spw_cache_put, first, &request), -EINVAL, "captur");
    assert_fails(start(spw_cache_get, first, &request), -EINVAL, "captur");
    assert_fails(spw_cache_release(cache, lease, stream), -EINVAL, "captur");
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphDestroy(graph));

    assert_ok(spw_cache_release(cache, lease, stream));
    run(spw_cache_get, second);
    assert_filled_with(second, 1);
    close_on_gpu();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_put_waits_for_its_producer),
        cmocka_unit_test(a_get_waits_for_the_reader_of_its_buffer),
        cmocka_unit_test(a_block_released_on_a_stream_keeps_its_memory_until_that_has_passed),
        cmocka_unit_test(a_stream_under_capture_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
