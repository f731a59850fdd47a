/* Pools and learning frames with nothing but CUDA's own calls, so that a real GPU can run this. */
#include <cuda_runtime_api.h>

#include "device/device_rig.h"

#define TENSOR_BYTES SPW_MIB
#define assert_cuda(call) assert_int_equal((call), cudaSuccess)

static spw_manager *manager;
static spw_pool *pool;
static cudaStream_t stream;
static char seen[TENSOR_BYTES];

static void open_on_gpu(void)
{
    spw_options *options;

    assert_ok(spw_options_create(&options));
    assert_ok(spw_options_set(options, "device.kind", "cuda"));
    assert_ok(spw_options_set(options, "device.size", "16M"));
    assert_ok(spw_options_set(options, "host.size", "2M"));
    int status = spw_manager_open(options, &manager);
    spw_options_destroy(options);
    if (status == -ENODEV && !getenv("SPILLWAY_REQUIRE_GPU"))
        skip();
    assert_ok(status);
    assert_ok(spw_pool_open(manager, SPW_TIER_DEVICE, NULL, &pool));
    assert_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
}

static void close_on_gpu(void)
{
    assert_ok(spw_pool_close(pool));
    spw_manager_close(manager);
    assert_cuda(cudaStreamDestroy(stream));
}

static void a_block_freed_on_a_busy_stream_waits_for_it(void **state)
{
    struct spw_allocation on_stream = {.struct_size = sizeof on_stream};
    struct spw_allocation patient = {sizeof patient, .timeout_ns = SPW_FOREVER};
    void *block, *again;
    sem_t gate;

    open_on_gpu();
    on_stream.stream = stream;
    sem_init(&gate, 0, 0);
    assert_ok(spw_pool_allocate(pool, 16 * SPW_MIB, NULL, &block));
    assert_cuda(cudaLaunchHostFunc(stream, hold_stream, &gate));
    assert_ok(spw_pool_free_after(pool, block, stream));
    assert_int_equal(spw_pool_allocate(pool, 16 * SPW_MIB, NULL, &again), -ETIMEDOUT);
    assert_ok(spw_pool_allocate(pool, 16 * SPW_MIB, &on_stream, &again));
    assert_ptr_equal(again, block);
    assert_ok(spw_pool_free_after(pool, again, stream));

    sem_post(&gate);
    assert_ok(spw_pool_allocate(pool, 16 * SPW_MIB, &patient, &again));
    assert_ok(spw_pool_free(pool, again));
    close_on_gpu();
}

/* Copies the state through a temp to the output. Gives the state's address. */
static void *run_steps(spw_frame *frame, spw_tensor *output)
{
    struct spw_operand first[] = {
        {sizeof *first, "state", TENSOR_BYTES, SPW_TENSOR_STATE, .access = SPW_ACCESS_READ},
        {sizeof *first, "temp", TENSOR_BYTES, SPW_TENSOR_TEMP, .access = SPW_ACCESS_WRITE}};
    struct spw_operand second[] = {
        {sizeof *second, "temp", TENSOR_BYTES, SPW_TENSOR_TEMP,
         .access = SPW_ACCESS_READ | SPW_ACCESS_RELEASE},
        {sizeof *second, "output", TENSOR_BYTES, SPW_TENSOR_OUTPUT, .access = SPW_ACCESS_WRITE}};

    for (int i = 0; i < 2; i++) {
        struct spw_operand *step = i ? second : first;

        assert_ok(spw_step_use(frame, step, 2, SPW_FOREVER));
        assert_cuda(cudaMemcpyAsync(step[1].data, step[0].data, TENSOR_BYTES,
                                    cudaMemcpyDeviceToDevice, stream));
        assert_ok(spw_step_end(frame));
    }
    *output = second[1].tensor;
    return first[0].data;
}

static void *iterate(spw_frame *frame, spw_tensor *output)
{
    assert_ok(spw_frame_begin(frame));
    void *state = run_steps(frame, output);
    assert_ok(spw_frame_end(frame, SPW_FOREVER));
    return state;
}

static void a_frozen_plan_runs_as_a_graph_and_its_outputs_can_be_held(void **unused)
{
    spw_program *program;
    spw_frame *frame;
    spw_tensor output;
    spw_output *held[3];
    cudaGraph_t graph;
    cudaGraphExec_t launchable;

    open_on_gpu();
    assert_ok(spw_program_create(&program));
    assert_ok(spw_program_learn(program, pool, NULL));
    assert_ok(spw_frame_open(program, stream, &frame));
    iterate(frame, &output);
    assert_ok(spw_program_freeze(program, SPW_FOREVER));
    iterate(frame, &output);

    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    void *state = iterate(frame, &output);
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphInstantiateWithFlags(&launchable, graph, 0));
    for (int i = 0; i < 3; i++) {
        assert_cuda(cudaMemsetAsync(state, i + 1, TENSOR_BYTES, stream));
        assert_cuda(cudaGraphLaunch(launchable, stream));
        assert_ok(spw_output_hold(frame, output, SPW_FOREVER, &held[i]));
    }
    for (int i = 0; i < 3; i++) {
        assert_ok(spw_output_read(held[i], 0, seen, TENSOR_BYTES, SPW_FOREVER));
        assert_int_equal(seen[0], i + 1);
        assert_memory_equal(seen, seen + 1, TENSOR_BYTES - 1);
        spw_output_release(held[i], stream);
    }
    assert_cuda(cudaGraphExecDestroy(launchable));
    assert_cuda(cudaGraphDestroy(graph));
    spw_frame_close(frame);
    spw_program_destroy(program);
    close_on_gpu();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_freed_on_a_busy_stream_waits_for_it),
        cmocka_unit_test(a_frozen_plan_runs_as_a_graph_and_its_outputs_can_be_held),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
