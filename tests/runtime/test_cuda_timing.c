/* What measuring steps costs the caller on a GPU. */
#include "fake_cuda/fake_cuda.h"
#include "record/player.h"
#include "runtime/walker.h"
#include "support/counted_heap.h"

static struct walker open_walker(const char *device_size)
{
    spw_manager *manager = open_manager("device.kind=cuda device.size=%s host.size=2M "
                                        "program.plan_time=0 program.drift=25",
                                        device_size);
    spw_program *program =
        make_program("tensor a 200000 const\ntensor b 200000 const\ntensor c 200000 const\n"
                     "step one 0 r=a\nstep plain 0\nstep two 0 r=b\nstep three 0 r=c\n");

    assert_ok(spw_program_plan(program, manager, NULL));
    spw_manager_close(manager);
    return walker_open(program, true);
}

/* Gives how many times were read meanwhile. */
static uint64_t iterate(struct walker *walker)
{
    uint64_t before = fake_cuda_calls("cudaEventElapsedTime");

    assert_ok(spw_frame_begin(walker->frame));
    for (size_t step = 0; step < walker->step_count; step++) {
        assert_ok(spw_step_begin(walker->frame, PATIENCE_NS));
        assert_ok(spw_step_end(walker->frame));
    }
    worker_await(&walker->worker);
    assert_ok(spw_frame_end(walker->frame, PATIENCE_NS));
    return fake_cuda_calls("cudaEventElapsedTime") - before;
}

static void timing_allocates_nothing_and_ends_with_freezing(void **state)
{
    struct walker walker = open_walker("450K");
    unsigned long before = this_threads_allocations;

    /* No plan can be offered before a third iteration has ended. */
    for (int i = 0; i < 3; i++)
        assert_true(iterate(&walker) >= walker.step_count);
    assert_int_equal(this_threads_allocations, before);
    assert_true(program_number(walker.program, "iteration.compute_ns") > 0);

    assert_ok(spw_program_freeze(walker.program, PATIENCE_NS));
    assert_int_equal(iterate(&walker), 0);
    walker_close(&walker);
}

static void a_program_that_fits_is_not_timed(void **state)
{
    struct walker walker = open_walker("4M");

    assert_int_equal(iterate(&walker), 0);
    assert_int_equal(program_number(walker.program, "plan.frozen"), 1);
    walker_close(&walker);
}

static void nor_is_a_recorded_one_once_it_has_its_plan(void **state)
{
    const struct move step[] = {{'a', .access = SPW_ACCESS_READ, .size_bytes = 9000},
                                {'y', .access = SPW_ACCESS_WRITE, .size_bytes = 9000},
                                {0}};
    struct player player = player_open("cuda", "device.size=1M host.size=1M program.drift=25");
    uint64_t before = 0;

    for (int i = 0; i < 3; i++) {
        player_begin(&player);
        before =
            fake_cuda_calls("cuCtxGetCurrent"); /* which every call of the library's starts with */
        assert_ok(player_step(&player, step));
        player_end(&player);
        assert_ok(spw_program_await_plan(player.program, PATIENCE_NS));
    }
    assert_int_equal(fake_cuda_calls("cuCtxGetCurrent"), before);
    player_close(&player);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timing_allocates_nothing_and_ends_with_freezing),
        cmocka_unit_test(a_program_that_fits_is_not_timed),
        cmocka_unit_test(nor_is_a_recorded_one_once_it_has_its_plan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
