/* What an observer is told of a real run. */
#include "base/thread.h"
#include "runtime/walker.h"

enum { STEPS = 3, USES = 7, LASTING_BYTES = 3 * 200000 };

static const char model[] =
    "tensor x 70000 input\ntensor a 200000 const\ntensor b 200000 const\ntensor s 200000 state\n"
    "tensor t 70000 temp\nstep one 0 r=x,a w=t\nstep two 0 r=b,t\nstep three 0 r=s,t w=s\n";

struct tally {
    uint64_t counts[SPW_EVENT_BIND + 1];
    uint64_t placed_bytes, loaded_bytes; /* the second for iteration 1 */
    uint64_t start_ns, step_end_ns, next_step;
    uint64_t faults;
};

static void count(void *context, const struct spw_event *event)
{
    struct tally *tally = context;

    tally->counts[event->kind]++;
    tally->faults += event->start_ns < tally->start_ns || event->end_ns < event->start_ns;
    if (event->kind == SPW_EVENT_PLACE)
        tally->placed_bytes += event->size_bytes;
    if (event->kind == SPW_EVENT_COPY && event->to == SPW_TIER_DEVICE && event->iteration == 1)
        tally->loaded_bytes += event->size_bytes;
    if (event->kind == SPW_EVENT_STEP) {
        tally->faults += event->start_ns < tally->step_end_ns ||
                         event->iteration * STEPS + event->index != tally->next_step++;
        tally->step_end_ns = event->end_ns;
    }
}

static struct walker open_walker(const char *kind)
{
    if (!SPW_WITH_CUDA && !strcmp(kind, "cuda"))
        skip();

    spw_manager *manager = open_manager("device.kind=%s device.size=400K host.size=2M", kind);
    spw_program *program = make_program(model);
    assert_ok(spw_program_plan(program, manager, NULL));
    assert_ok(spw_program_freeze(program, PATIENCE_NS));
    spw_manager_close(manager);
    return walker_open(program, !strcmp(kind, "cuda"));
}

static void every_step_and_copy_is_told_once(void **state)
{
    struct walker walker = open_walker(*state);
    struct tally tally = {.start_ns = spw_now_ns()};

    assert_ok(spw_frame_observe(walker.frame, count, &tally));
    for (int i = 0; i < 4; i++)
        walker_iterate(&walker);
    assert_ok(spw_frame_observe(walker.frame, NULL, NULL));
    walker_iterate(&walker);

    assert_int_equal(tally.faults, 0);
    assert_int_equal(tally.counts[SPW_EVENT_STEP], 4 * STEPS);
    assert_int_equal(tally.counts[SPW_EVENT_BIND], 4 * USES);
    assert_true(tally.placed_bytes >= LASTING_BYTES);
    assert_int_equal(tally.loaded_bytes,
                     program_number(walker.program, "to_device.iteration_bytes"));
    walker_close(&walker);
}

static void observers_change_only_between_iterations(void **state)
{
    struct walker walker = open_walker("emulated");

    walker_begin(&walker);
    assert_fails(spw_frame_observe(walker.frame, count, NULL), -EINVAL, "between the steps");
    walker_close(&walker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(every_step_and_copy_is_told_once, "emulated"),
        cmocka_unit_test_prestate(every_step_and_copy_is_told_once, "cuda"),
        cmocka_unit_test(observers_change_only_between_iterations),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
