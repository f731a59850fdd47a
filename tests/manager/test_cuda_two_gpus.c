/* doubles: host/fake_kernel */
/* A manager for each of two GPUs, which are on the two nodes of a machine. */
#include <pthread.h>
#include <sched.h>

#include "fake_cuda/fake_cuda.h"
#include "host/fake_kernel.h"
#include "runtime/replaying.h"

enum { GPUS = FAKE_NODES, TENSOR_BYTES = 262144 };

static const char model[] = "tensor a 262144 state\ntensor b 262144 state\ntensor y 1000 output\n"
                            "step one 0 r=a w=a\nstep two 0 r=b w=b,y\n";

/* Node n has only CPU n. */
static struct pinned_thread {
    pthread_t thread;
    int cpu;
} pinned[256];
static size_t pinned_count;
static pthread_mutex_t pinned_lock = PTHREAD_MUTEX_INITIALIZER;

int __wrap_sched_setaffinity(pid_t pid, size_t set_bytes, const cpu_set_t *set)
{
    pthread_mutex_lock(&pinned_lock);
    pinned[pinned_count++ % SPW_COUNT(pinned)] = (struct pinned_thread){
        pthread_self(), CPU_COUNT_S(set_bytes, set) == 1 ? CPU_ISSET_S(1, set_bytes, set) : -1};
    pthread_mutex_unlock(&pinned_lock);
    return 0;
}

static int build_machine(void **state)
{
    fake_kernel_reset(state);
    kernel.cpus = FAKE_NODES;
    fake_file("/sys/devices/system/node/node0/cpulist", "0\n");
    fake_file("/sys/devices/system/node/node1/cpulist", "1\n");
    fake_cuda_reset(&(struct fake_cuda_machine){
        .device_count = GPUS, .has_node_for_each = true, .max_delay_us = 100});
    return 0;
}

static spw_manager *open_on(int gpu)
{
    return open_manager("device.kind=cuda device.index=%d device.size=320K host.size=256K "
                        "disk.path=. disk.threads=1",
                        gpu);
}

static void assert_threads_run_on(int node)
{
    char names[1024] = "";

    pthread_mutex_lock(&pinned_lock);
    for (size_t i = 0; i < pinned_count; i++)
        if (pinned[i].cpu == node)
            pthread_getname_np(pinned[i].thread, strchr(names, '\0'), 16);
    pinned_count = 0;
    pthread_mutex_unlock(&pinned_lock);
    assert_contains(names, "spw-to-device");
    assert_contains(names, "spw-from-device");
    assert_contains(names, "spw-follower");
}

struct server {
    int gpu, status;
    struct replay replay;
    pthread_t thread;
};

static void *serve(void *argument)
{
    struct server *server = argument;

    cudaSetDevice(server->gpu);
    for (int i = 0; i < 10 && !server->status; i++)
        server->status = replay_iteration(&server->replay);
    return NULL;
}

static void each_runs_on_its_own_node_beside_the_other(void **state)
{
    struct server servers[GPUS];

    for (int gpu = 0; gpu < GPUS; gpu++) {
        struct replay *replay = &servers[gpu].replay;
        spw_manager *manager = open_on(gpu);

        assert_int_equal(manager_number(manager, "host.numa_node"), gpu);
        assert_string_equal(manager_text(manager, "fallback.host.numa_node"), "");
        servers[gpu] = (struct server){gpu, .replay.program = make_program(model)};
        assert_ok(compute_open_cuda(gpu, &replay->compute));
        assert_ok(spw_program_plan(replay->program, manager, NULL));
        spw_manager_close(manager);
        assert_ok(replay_open(replay));
        replay_cleanly(replay, 1);
        assert_threads_run_on(gpu);
    }
    for (int gpu = 0; gpu < GPUS; gpu++)
        assert_int_equal(pthread_create(&servers[gpu].thread, NULL, serve, &servers[gpu]), 0);
    for (int gpu = 0; gpu < GPUS; gpu++)
        pthread_join(servers[gpu].thread, NULL);
    for (int gpu = 0; gpu < GPUS; gpu++) {
        struct compute *compute = servers[gpu].replay.compute;

        assert_int_equal(servers[gpu].status, 0);
        cudaSetDevice(gpu);
        replay_cleanly(&servers[gpu].replay, 0);
        end_replay(&servers[gpu].replay);
        compute->close(compute);
    }
    assert_int_equal(fake_cuda_leaks(), 0);
}

static int callers_gpu;

static void assert_undisturbed(int status)
{
    int current;

    assert_ok(status);
    assert_int_equal(cudaGetDevice(&current), cudaSuccess);
    assert_int_equal(current, callers_gpu);
}

static void use_a_program(spw_manager *manager, cudaStream_t stream)
{
    static char bytes[TENSOR_BYTES];
    spw_program *program = make_program(model);
    spw_tensor a = tensor_named(program, "a"), b = tensor_named(program, "b");
    spw_output *output;
    spw_frame *frame;

    assert_undisturbed(spw_program_plan(program, manager, NULL));
    assert_undisturbed(spw_frame_open(program, stream, &frame));
    assert_undisturbed(spw_frame_write(frame, a, 0, NULL, TENSOR_BYTES, PATIENCE_NS));
    assert_undisturbed(spw_frame_write(frame, b, 0, NULL, TENSOR_BYTES, PATIENCE_NS));
    assert_undisturbed(spw_frame_begin(frame));
    for (int step = 0; step < 2; step++) {
        assert_undisturbed(spw_step_begin(frame, PATIENCE_NS));
        assert_undisturbed(spw_step_end(frame));
    }
    assert_undisturbed(spw_frame_end(frame, PATIENCE_NS));
    assert_undisturbed(spw_manager_drain(manager, PATIENCE_NS));
    assert_undisturbed(spw_frame_read(frame, b, 0, bytes, sizeof bytes, PATIENCE_NS));
    assert_undisturbed(spw_output_hold(frame, tensor_named(program, "y"), PATIENCE_NS, &output));
    spw_output_release(output, stream);
    spw_frame_close(frame);
    spw_program_destroy(program);
}

static void use_a_pool(spw_manager *manager, cudaStream_t stream)
{
    spw_pool *pool;
    void *block;

    assert_undisturbed(spw_pool_open(manager, SPW_TIER_DEVICE, NULL, &pool));
    assert_undisturbed(spw_pool_allocate(pool, 100000, NULL, &block));
    assert_undisturbed(spw_pool_free_after(pool, block, stream));
    assert_undisturbed(spw_pool_close(pool));
}

static void the_callers_current_device_never_changes(void **state)
{
    for (int gpu = 0; gpu < GPUS; gpu++) {
        cudaStream_t stream;

        cudaSetDevice(gpu);
        assert_int_equal(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
        cudaSetDevice(callers_gpu = !gpu);

        spw_manager *manager = open_on(gpu);
        use_a_program(manager, stream);
        use_a_pool(manager, stream);
        spw_manager_close(manager);
        assert_undisturbed(0);
        cudaStreamDestroy(stream);
    }
    assert_int_equal(fake_cuda_leaks(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_runs_on_its_own_node_beside_the_other, build_machine),
        cmocka_unit_test_setup(the_callers_current_device_never_changes, build_machine),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
