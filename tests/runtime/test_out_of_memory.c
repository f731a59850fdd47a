/* Each allocation from open to close fails in turn. ASan finds anything that leaks. */
#include <stdatomic.h>

#include "runtime/replaying.h"
#include "support/text_file.h"

static atomic_long until_failure; /* counts down; the allocation that reaches 0 fails */

__typeof__(calloc) __real_calloc;
__typeof__(reallocarray) __real_reallocarray;
__typeof__(strdup) __real_strdup;

void *__wrap_calloc(size_t count, size_t size)
{
    return --until_failure ? __real_calloc(count, size) : NULL;
}

void *__wrap_reallocarray(void *items, size_t count, size_t size)
{
    return --until_failure ? __real_reallocarray(items, count, size) : NULL;
}

char *__wrap_strdup(const char *text)
{
    return --until_failure ? __real_strdup(text) : NULL;
}

static int run_once(const spw_options *options, const char *trace_path)
{
    struct replay replay = {.compute = compute_on_cpu()};
    spw_manager *manager = NULL;
    spw_stats *stats[2] = {NULL};
    int status = spw_manager_open(options, &manager);

    if (!status)
        status = spw_program_read_trace(trace_path, &replay.program);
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
                                        "disk.path=. disk.queue_depth=1");
    struct text_file trace =
        text_file_from("spillway-trace 1\ntensor x 99 input\ntensor s 5000 state\n"
                       "tensor t 5000 temp\nstep a 0 r=x w=t\nstep b 0 r=s w=s\nstep c 0 r=t\n");
    long failures = 0;

    for (long nth = 1; until_failure <= 0; nth++) {
        until_failure = nth;
        int status = run_once(options, trace.path);

        if (status && status != -ENOMEM)
            fail_now("allocation %ld gave %d: %s", nth, status, spw_last_error());
        failures += status != 0;
    }
    until_failure = 0;
    assert_true(failures > 200);
    text_file_close(&trace);
    spw_options_destroy(options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_can_fail)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
