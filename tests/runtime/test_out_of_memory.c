/* Each allocation from open to close fails in turn. ASan finds anything that leaks. */
/* doubles: support/scarce_heap */
#include "runtime/replaying.h"
#include "support/scarce_heap.h"
#include "support/text_file.h"

struct inputs {
    spw_options *options;
    struct text_file trace;
};

static int run_once(void *context)
{
    const struct inputs *inputs = context;
    struct replay replay = {.compute = compute_on_cpu()};
    spw_manager *manager = NULL;
    spw_stats *stats[2] = {NULL};
    int status = spw_manager_open(inputs->options, &manager);

    if (!status)
        status = spw_program_read_trace(inputs->trace.path, &replay.program);
    if (!status)
        status = spw_program_plan(replay.program, manager, NULL);
    if (!status)
        status = replay_open(&replay);
    if (!status)
        status = replay_iteration(&replay);
    if (!status)
        status = spw_manager_stats(manager, &stats[0]);
    if (!status)
        status = spw_program_stats(replay.program, &stats[1]);
    assert_int_equal(replay.mismatches, 0);
    spw_stats_destroy(stats[0]);
    spw_stats_destroy(stats[1]);
    end_replay(&replay);
    spw_manager_close(manager);
    return status;
}

static void any_allocation_can_fail(void **state)
{
    spw_options *options = make_options("device.kind=emulated device.size=8K host.size=128K "
                                        "disk.path=. disk.queue_depth=1 program.plan_time=0");
    struct text_file trace =
        text_file_from("spillway-trace 1\ntensor x 99 input\ntensor s 5000 state\n"
                       "tensor t 5000 temp\nstep a 0 r=x w=t\nstep b 0 r=s w=s\nstep c 0 r=t\n");

    assert_true(fail_each_allocation(run_once, &(struct inputs){options, trace}) > 200);
    text_file_close(&trace);
    spw_options_destroy(options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_can_fail)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
