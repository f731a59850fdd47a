/* Frames on the fake GPU, with kernels that really run behind the thread that launches them. */
#include "device/device_rig.h"
#include "fake_cuda/fake_cuda.h"
#include "runtime/replaying.h"

static const char swapping[] = "tensor a 262144 state\ntensor b 262144 state\n"
                               "step one 0 r=a w=a\nstep two 0 r=b w=b\n";

struct kernel {
    bool writes;
    char *tensor;
    uint64_t seed;
    struct rows rows;
};

static struct compute gpu;
static atomic_ulong kernel_mismatches, kernel_checks;

static void run_kernel(void *argument)
{
    struct kernel *kernel = argument;
    char *data = fake_cuda_view(kernel->tensor + kernel->rows.offset);

    if (kernel->writes) {
        rows_write(data, SPW_IO_UNIT_BYTES, kernel->seed, kernel->rows);
    } else {
        kernel_checks++;
        kernel_mismatches += !rows_match(data, SPW_IO_UNIT_BYTES, kernel->seed, kernel->rows);
    }
}

static int launch(struct kernel kernel)
{
    static struct kernel ring[4096]; /* more than any test launches on one frame */
    static size_t count;
    struct kernel *slot = &ring[count++ % SPW_COUNT(ring)];

    *slot = kernel;
    return fake_cuda_launch(gpu.stream, run_kernel, slot) ? -ENODEV : 0;
}

static int launch_write(struct compute *compute, char *tensor, uint64_t seed, struct rows rows)
{
    return launch((struct kernel){true, tensor, seed, rows});
}

static int launch_check(struct compute *compute, char *tensor, uint64_t seed, struct rows rows)
{
    return launch((struct kernel){false, tensor, seed, rows});
}

static void plug_in(struct fake_cuda_machine machine)
{
    cudaStream_t stream;

    fake_cuda_reset(&machine);
    assert_int_equal(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
    gpu = (struct compute){stream, launch_write, launch_check, NULL};
}

static void unplug(void)
{
    if (gpu.stream != cudaStreamPerThread)
        cudaStreamDestroy(gpu.stream);
    assert_int_equal(fake_cuda_leaks(), 0);
    assert_int_equal(fake_cuda_counts().unrecorded_waits, 0);
    assert_int_equal(kernel_mismatches, 0);
}

/* The replay holds the only reference to its manager. */
static struct replay start(const char *settings, const char *lines)
{
    struct replay replay = {.program = make_program(lines), .compute = &gpu};
    spw_manager *manager = open_manager("device.kind=cuda %s", settings);

    assert_ok(spw_program_plan(replay.program, manager, NULL));
    spw_manager_close(manager);
    assert_ok(replay_open(&replay));
    return replay;
}

/* The library's threads must never use this handle, which names another stream there. */
static void use_the_per_thread_stream(void)
{
    cudaStreamDestroy(gpu.stream);
    gpu.stream = cudaStreamPerThread;
}

static void random_programs_read_the_right_bytes(void **state)
{
    uint64_t stream_waits = 0;

    for (uint64_t seed = 0; seed < (SANITIZED ? 15 : 50); seed++) {
        plug_in((struct fake_cuda_machine){
            .max_delay_us = 300, .seed = seed, .max_registration_bytes = seed % 2 * 2 * SPW_MIB});
        if (seed % 3 == 2)
            use_the_per_thread_stream();
        replay_random_program(seed, "cuda", "auto", &gpu);
        stream_waits += fake_cuda_calls("cudaStreamWaitEvent");
        unplug();
    }
    assert_true(kernel_checks > 1000);
    assert_true(stream_waits > 0);
}

static void two_staging_slots_are_never_overwritten_early(void **state)
{
    plug_in((struct fake_cuda_machine){.max_delay_us = 50});
    struct replay replay = start("device.size=4M host.size=512K disk.path=.",
                                 "tensor a 4194304 const\ntensor b 4194304 const\n"
                                 "step one 0 r=a\nstep two 0 r=b\n");

    replay_cleanly(&replay, SANITIZED ? 8 : 80); /* 128 chunks each */
    end_replay(&replay);
    unplug();
}

static void a_write_back_waits_for_the_kernel_before_it(void **state)
{
    sem_t release;

    plug_in((struct fake_cuda_machine){0});
    struct replay replay = start("device.size=256K host.size=1M", swapping);
    spw_tensor a = tensor_named(replay.program, "a");
    static char bytes[262144];

    sem_init(&release, 0, 0);
    assert_ok(spw_frame_begin(replay.frame));
    assert_ok(spw_step_begin(replay.frame, PATIENCE_NS));
    fake_cuda_launch(gpu.stream, hold_stream, &release);
    assert_ok(compute_write(&gpu, VERIFY_FULL, spw_tensor_data(replay.frame, a), sizeof bytes, 99));
    assert_ok(spw_step_end(replay.frame));
    assert_int_equal(spw_step_begin(replay.frame, 20 * SPW_NS_PER_MS), -ETIMEDOUT);
    sem_post(&release);
    assert_ok(spw_frame_read(replay.frame, a, 0, bytes, sizeof bytes, PATIENCE_NS));
    assert_true(pattern_matches(bytes, 99, 0, sizeof bytes));
    end_replay(&replay);
    unplug();
}

/* From pinned memory, where a copy may read long after it was enqueued. */
static void an_input_is_the_callers_again_once_the_iteration_has_ended(void **state)
{
    enum { INPUT_BYTES = 4096 };
    void *input;

    plug_in((struct fake_cuda_machine){.max_delay_us = 2000});
    struct replay replay =
        start("device.size=1M host.size=1M", "tensor x 4096 input\nstep s 0 r=x\n");
    spw_tensor x = tensor_named(replay.program, "x");

    assert_int_equal(cudaMallocHost(&input, INPUT_BYTES), cudaSuccess);
    for (uint64_t seed = 0; seed < 100; seed++) {
        pattern_write(input, seed, 0, INPUT_BYTES);
        assert_ok(spw_frame_set_input(replay.frame, x, input));
        assert_ok(spw_frame_begin(replay.frame));
        assert_ok(spw_step_begin(replay.frame, PATIENCE_NS));
        assert_ok(
            compute_check(&gpu, VERIFY_FULL, spw_tensor_data(replay.frame, x), INPUT_BYTES, seed));
        assert_ok(spw_step_end(replay.frame));
        assert_ok(spw_frame_end(replay.frame, PATIENCE_NS));
    }
    end_replay(&replay);
    cudaFreeHost(input);
    unplug();
}

static void only_steps_without_transfers_can_be_captured(void **state)
{
    cudaGraph_t graph;

    plug_in((struct fake_cuda_machine){0});
    struct replay resident = start("device.size=1M host.size=1M", swapping);
    struct replay swapped = start("device.size=256K host.size=1M", swapping);

    assert_int_equal(cudaStreamBeginCapture(gpu.stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    uint64_t calls = fake_cuda_calls(NULL) - fake_cuda_calls("cudaLaunchHostFunc");
    assert_ok(replay_iteration(&resident));
    assert_int_equal(fake_cuda_calls(NULL) - fake_cuda_calls("cudaLaunchHostFunc"), calls);
    assert_ok(spw_frame_begin(swapped.frame));
    assert_fails(spw_step_begin(swapped.frame, PATIENCE_NS), -EINVAL, "captur");
    assert_int_equal(cudaStreamEndCapture(gpu.stream, &graph), cudaSuccess);
    cudaGraphDestroy(graph);

    assert_ok(spw_step_begin(swapped.frame, PATIENCE_NS));
    end_replay(&resident);
    end_replay(&swapped);
    unplug();
}

static void a_device_error_at_any_call_is_reported_and_hangs_nothing(void **state)
{
    for (uint64_t nth = 1; nth < 120; nth++) {
        int status = 0;

        plug_in((struct fake_cuda_machine){.max_delay_us = 50, .seed = nth});
        struct replay replay = start("device.size=256K host.size=512K disk.path=.", swapping);
        fake_cuda_fail(NULL, nth, cudaErrorIllegalAddress, true);
        while (!status && replay.iterations < 100)
            status = replay_iteration(&replay);
        assert_int_equal(status, -ENODEV);
        end_replay(&replay);
        unplug();
    }
}

static void auto_takes_the_gpu_or_says_why_not(void **state)
{
    fake_cuda_reset(&(struct fake_cuda_machine){.memory_bytes = 1000 * SPW_MIB, .numa_node = -1});
    spw_manager *manager = open_manager("host.size=4M");

    assert_string_equal(manager_text(manager, "device.kind"), "cuda");
    assert_int_equal(manager_number(manager, "device.size_bytes"), 900 * SPW_MIB);
    assert_int_equal(manager_number(manager, "host.registered_pieces"), 1);
    spw_manager_close(manager);
    assert_fails(try_open_manager("device.size=1G", &manager), -ENOMEM, "only 1000 MiB free");

    fake_cuda_reset(&(struct fake_cuda_machine){.no_driver = true});
    assert_fails(try_open_manager("device.size=1G", &manager), -ENODEV, "but CUDA is unusable");
    manager = open_manager("host.size=4M");
    assert_string_equal(manager_text(manager, "device.kind"), "none");
    assert_contains(manager_text(manager, "fallback.device.kind"), "CUDA is unusable");
    spw_manager_close(manager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_programs_read_the_right_bytes),
        cmocka_unit_test(two_staging_slots_are_never_overwritten_early),
        cmocka_unit_test(a_write_back_waits_for_the_kernel_before_it),
        cmocka_unit_test(an_input_is_the_callers_again_once_the_iteration_has_ended),
        cmocka_unit_test(only_steps_without_transfers_can_be_captured),
        cmocka_unit_test(a_device_error_at_any_call_is_reported_and_hangs_nothing),
        cmocka_unit_test(auto_takes_the_gpu_or_says_why_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
