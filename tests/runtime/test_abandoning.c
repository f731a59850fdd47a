/* doubles: support/faulty_disk support/slow_mover */
/* Abandoning the iterations of planned programs that swap. */
#include "learn/stage.h"
#include "runtime/walker.h"
#include "support/faulty_disk.h"
#include "support/slow_mover.h"

#if SPW_WITH_CUDA
#include "fake_cuda/fake_cuda.h"
#endif

enum moment { BEFORE_STEP, BEFORE_WORK, AFTER_WORK, MOMENTS };

static bool replaces(struct walker *walker, const struct walked_tensor *tensor)
{
    struct spw_step_info step = {.struct_size = sizeof step};
    bool reads = false, writes = false;

    assert_ok(spw_program_describe_step(walker->program, walker->steps_run, &step));
    for (size_t i = 0; i < step.read_count; i++)
        reads |= step.reads[i] == tensor->handle;
    for (size_t i = 0; i < step.write_count; i++)
        writes |= step.writes[i] == tensor->handle;
    return writes && !reads;
}

static void abandon_at(struct walker *walker, size_t step, enum moment moment)
{
    walker_begin(walker);
    walker_run_steps(walker, step);
    if (moment != BEFORE_STEP)
        assert_ok(spw_step_begin(walker->frame, PATIENCE_NS));
    if (moment == AFTER_WORK)
        walker_compute(walker);
    assert_ok(spw_frame_abandon(walker->frame, PATIENCE_NS));

    for (size_t i = 0; i < walker->tensor_count; i++) {
        const struct walked_tensor *tensor = &walker->tensors[i];

        if (tensor->info.kind == SPW_TENSOR_OUTPUT && tensor->info.size_bytes)
            assert_int_equal(walker_read_back(walker, tensor), -ENODATA);
        int status = tensor->info.kind == SPW_TENSOR_STATE ? walker_read_back(walker, tensor) : 0;
        if (status == -ENODATA && moment != BEFORE_STEP && replaces(walker, tensor))
            walker_write_state(walker, tensor);
        else
            assert_ok(status);
    }
}

static void abandon_everywhere(const char *kind, uint64_t first_seed, uint64_t count)
{
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        uint64_t chance = seed;

        disk_faults = (struct disk_faults){.seed = seed, .max_delay_us = 30};
        disk_faults.stutters = seed % 5 == 0;
        slow_mover_start(seed, 60);
        struct walker walker = walker_open_random(seed, kind, seed % 4 ? "" : "program.check=true");
        for (size_t step = 0; step <= walker.step_count; step++) {
            abandon_at(&walker, step,
                       step < walker.step_count ? random_below(&chance, MOMENTS) : BEFORE_STEP);
            if (step == walker.step_count || !random_below(&chance, 6))
                walker_iterate(&walker);
        }
        walker_close(&walker);
        slow_mover_stop();
    }
}

static void state_is_right_after_any_step_on_the_emulated_device(void **state)
{
    abandon_everywhere("emulated", 100, 9);
}

static void and_without_a_device(void **state)
{
    abandon_everywhere("none", 200, 8);
}

static void and_with_kernels_that_run_late(void **state)
{
    plug_in_gpu(0, 100);
    abandon_everywhere("cuda", 300, 5);
}

/* The device holds one of them at a time, and the host none. */
static struct walker open_on(const char *kind, const char *steps)
{
    spw_manager *manager =
        open_manager("device.kind=%s device.size=256K host.size=128K disk.path=.", kind);
    spw_program *program = make_program(steps);

    assert_ok(spw_program_plan(program, manager, NULL));
    spw_manager_close(manager);
    return walker_open(program, !strcmp(kind, "cuda"));
}

#define TWO_STATES "tensor a 262144 state\ntensor b 262144 state\n"

static void a_write_that_a_later_step_was_to_replace_is_kept(void **state)
{
    disk_faults = (struct disk_faults){0};
    struct walker walker =
        open_on("emulated", TWO_STATES "step f 0 r=a w=a\nstep g 0 r=b w=b\nstep h 0 w=a\n");

    abandon_at(&walker, 2, BEFORE_STEP);
    walker_iterate(&walker);
    walker_close(&walker);
}

static void swapped_state_that_an_open_step_was_to_replace_must_be_written_again(void **state)
{
    disk_faults = (struct disk_faults){0};
    struct walker walker = open_on("emulated", TWO_STATES "step f 0 r=a w=a\nstep g 0 w=b\n");

    walker_begin(&walker);
    walker_run_steps(&walker, 1);
    assert_ok(spw_step_begin(walker.frame, PATIENCE_NS));
    assert_ok(spw_frame_abandon(walker.frame, PATIENCE_NS));
    assert_fails(spw_frame_begin(walker.frame), -ENODATA, "the state tensor 'b'");
    walker_write_state(&walker, &walker.tensors[1]);
    walker_iterate(&walker);
    walker_close(&walker);
}

static void abandoning_that_fails_or_times_out_can_be_taken_up_again(void **state)
{
    for (int stalls = 0; stalls < 2; stalls++) {
        disk_faults = (struct disk_faults){0};
        struct walker walker =
            open_on("emulated", TWO_STATES "step f 0 r=a w=a\nstep g 0 r=b w=b\n");

        walker_begin(&walker);
        assert_ok(spw_step_begin(walker.frame, PATIENCE_NS));
        walker_compute(&walker);
        disk_stall(stalls);
        disk_faults.write_error = stalls ? 0 : EIO;
        assert_int_equal(spw_frame_abandon(walker.frame, stalls ? SPW_NS_PER_MS : PATIENCE_NS),
                         stalls ? -ETIMEDOUT : -EIO);
        assert_fails(spw_frame_begin(walker.frame), -EINVAL, "until spw_frame_abandon()");
        assert_fails(spw_step_begin(walker.frame, 0), -EINVAL, "until spw_frame_abandon()");
        disk_stall(false);
        assert_ok(walker_read_back(&walker, &walker.tensors[0]));

        disk_faults.write_error = 0;
        assert_ok(spw_frame_abandon(walker.frame, PATIENCE_NS));
        walker_iterate(&walker);
        walker_close(&walker);
    }
}

static void a_device_that_fails_at_any_call_of_abandoning_hangs_nothing(void **state)
{
    plug_in_gpu(0, 0);
#if SPW_WITH_CUDA
    uint64_t nth = 0;

    for (int status = -ENODEV; status; plug_in_gpu(nth, 20)) {
        struct walker walker =
            open_on("cuda", TWO_STATES "step f 0 r=a w=a\nstep g 0 r=a w=a\nstep h 0 r=b w=b\n");

        walker_begin(&walker);
        assert_ok(spw_step_begin(walker.frame, PATIENCE_NS));
        walker_compute(&walker);
        worker_await(&walker.worker);
        fake_cuda_fail(NULL, ++nth, cudaErrorIllegalAddress, true);
        status = spw_frame_abandon(walker.frame, PATIENCE_NS);
        assert_true(!status || status == -ENODEV);
        walker_close(&walker);
    }
    assert_true(nth > 3);
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(state_is_right_after_any_step_on_the_emulated_device),
        cmocka_unit_test(and_without_a_device),
        cmocka_unit_test(and_with_kernels_that_run_late),
        cmocka_unit_test(a_write_that_a_later_step_was_to_replace_is_kept),
        cmocka_unit_test(swapped_state_that_an_open_step_was_to_replace_must_be_written_again),
        cmocka_unit_test(abandoning_that_fails_or_times_out_can_be_taken_up_again),
        cmocka_unit_test(a_device_that_fails_at_any_call_of_abandoning_hangs_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
