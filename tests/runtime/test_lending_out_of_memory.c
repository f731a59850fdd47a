/* Each allocation from placing to closing fails in turn. ASan finds anything that leaks. */
/* doubles: support/scarce_heap */
#include <unistd.h>

#include "runtime/lender.h"
#include "support/scarce_heap.h"
#include "support/text_file.h"

struct inputs {
    spw_options *options;
    struct text_file trace;
    struct lender lender;
};

static int lend(spw_program *program, const struct lender *lender)
{
    struct spw_placement in_file = {sizeof in_file, .path = lender->path, .file_offset_bytes = 1};
    struct spw_placement in_memory = {sizeof in_memory, .memory = lender->memory};
    int status = spw_program_place(program, tensor_named(program, "w"), &in_file);

    in_file.file_offset_bytes += 5000;
    if (!status)
        status = spw_program_place(program, tensor_named(program, "s"), &in_file);
    return status ? status : spw_program_place(program, tensor_named(program, "m"), &in_memory);
}

static int run_once(void *context)
{
    const struct inputs *inputs = context;
    spw_manager *manager = NULL;
    spw_program *program = NULL;
    spw_frame *frame = NULL;
    int status = spw_manager_open(inputs->options, &manager);

    if (!status)
        status = spw_program_read_trace(inputs->trace.path, &program);
    if (!status)
        status = lend(program, &inputs->lender);
    if (!status)
        status = spw_program_plan(program, manager, NULL);
    if (!status)
        status = spw_frame_open(program, NULL, &frame);
    if (!status)
        status = spw_frame_flush(frame, PATIENCE_NS);
    spw_frame_close(frame);
    spw_program_destroy(program);
    spw_manager_close(manager);
    return status;
}

static void any_allocation_can_fail(void **state)
{
    struct inputs inputs = {
        make_options("device.kind=emulated device.size=8K host.size=0 disk.chunk_size=64K "
                     "disk.queue_depth=1 program.plan_time=0"),
        text_file_from("spillway-trace 1\ntensor w 5000 const\ntensor s 5000 state\n"
                       "tensor m 5000 state\nstep a 0 r=w\nstep b 0 r=s w=s\nstep c 0 r=m w=m\n"),
        lender_open()};

    assert_ok(ftruncate(inputs.lender.fd, 10001));
    assert_true(fail_each_allocation(run_once, &inputs) > 100);
    lender_close(&inputs.lender);
    text_file_close(&inputs.trace);
    spw_options_destroy(inputs.options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_can_fail)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
