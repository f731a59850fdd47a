/* Each allocation of each way to a seating fails in turn. ASan finds anything that leaks. */
/* doubles: support/scarce_heap */
#include "plan/model_machine.h"
#include "plan/recipes.h"
#include "plan/refine.h"
#include "plan/serial.h"
#include "support/scarce_heap.h"

/* A whole search would only repeat these, thousands of times for each failure. */
static int enter_each_kind(void *program)
{
    struct spw_machine machine = machine_of(420000, 200000, ROOMY);
    struct spw_contest contest = {0};
    struct spw_refinery refinery = {0};
    struct spw_cookbook cookbook = spw_empty_cookbook;
    struct spw_random random = {0};
    struct spw_brief brief;
    int status = spw_brief_init(&brief, &((spw_program *)program)->graph, &machine);

    if (!status)
        status = spw_contest_init(&contest, &brief);
    if (!status)
        status = spw_enter_serial(&contest, spw_tight_stowage);
    if (!status)
        status = spw_enter_recipes(&contest, &cookbook);
    if (!status)
        status = spw_refinery_init(&refinery, &contest);
    if (!status)
        status = spw_enter_refined(&contest, &refinery, &random);
    if (!status)
        assert_true(refinery.best_cost_ns < UINT64_MAX && cookbook.best_cost_ns < UINT64_MAX);
    spw_refinery_free(&refinery);
    spw_contest_free(&contest);
    spw_brief_free(&brief);
    return status;
}

static void any_allocation_can_fail(void **state)
{
    spw_program *program = make_program("tensor w 100000 const\ntensor s 300000 state\n"
                                        "tensor t 300000 temp\nstep a 9 r=w w=t\n"
                                        "step b 9 r=s w=s\nstep c 9 r=t\n");

    assert_true(fail_each_allocation(enter_each_kind, program) > 200);
    spw_program_destroy(program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_can_fail)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
