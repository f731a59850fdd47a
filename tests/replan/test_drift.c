/* What is measured, and when that leads to planning. Times and traffic are made up. */
#include "replan/pace.h"
#include "replan/timings.h"
#include "runtime/program.h"
#include "support/rig.h"

enum { STEPS = 4 };

static struct spw_link_usage totals[SPW_LINKS];

void __wrap_spw_mover_usage(struct spw_mover *mover, struct spw_link_usage usage[SPW_LINKS])
{
    memcpy(usage, totals, sizeof totals);
}

static void move_for_a_second(enum spw_link link, uint64_t bytes)
{
    totals[link].bytes += bytes;
    totals[link].busy_ns += SPW_NS_PER_S;
    totals[link].share_ns += SPW_NS_PER_S;
}

static spw_program *plan_model(const char *settings)
{
    spw_manager *manager =
        open_manager("device.kind=emulated device.size=200K host.size=1M %s", settings);
    spw_program *program =
        make_program("tensor a 99000 const\ntensor b 99000 const\ntensor c 99000 const\n"
                     "step a 9000 r=a\nstep b 9000 r=b\nstep c 9000 r=c\nstep d 9000 r=b\n");

    memset(totals, 0, sizeof totals);
    assert_ok(spw_program_plan(program, manager, NULL));
    spw_manager_close(manager);
    return program;
}

/* Gives the attempts so far, with planning brought up to date. */
static uint64_t report(spw_program *program, uint64_t step_ms)
{
    uint64_t samples_ns[STEPS];

    for (int i = 0; i < STEPS; i++)
        samples_ns[i] = step_ms * SPW_NS_PER_MS;
    spw_replanner_report(program->replanner, samples_ns);
    assert_ok(spw_program_await_plan(program, PATIENCE_NS));
    return program_number(program, "plan.attempts");
}

static void step_times_must_drift_twice_in_three(void **state)
{
    spw_program *program = plan_model("program.drift=25");

    assert_int_equal(report(program, 9), 0);
    assert_int_equal(report(program, 11), 0);
    assert_int_equal(report(program, 900), 0);
    assert_int_equal(report(program, 10), 0);
    assert_int_equal(report(program, 20), 1);
    assert_int_equal(report(program, 20), 1);
    assert_int_equal(program_number(program, "iteration.compute_ns"), 80 * SPW_NS_PER_MS);
    assert_true(program_number(program, "iteration.predicted_ns") >= 80 * SPW_NS_PER_MS);
    /* The copies were hidden already, so no plan can be clearly better. */
    assert_int_equal(program_number(program, "plan.replans"), 0);
    spw_program_destroy(program);
}

static void only_links_that_are_used_and_not_configured_drift(void **state)
{
    for (int is_configured = 0; is_configured <= 1; is_configured++) {
        spw_program *program = plan_model(is_configured ? "program.drift=25 device.bandwidth=1GB/s"
                                                        : "program.drift=25");

        move_for_a_second(SPW_LINK_DISK_READ, SPW_GIB / 8);
        assert_int_equal(report(program, 9), 0);
        move_for_a_second(SPW_LINK_TO_DEVICE, SPW_GIB / 8);
        assert_int_equal(report(program, 9), !is_configured);
        spw_program_destroy(program);
    }
}

static void speeds_follow_recent_traffic(void **state)
{
    spw_program *program = plan_model("");

    for (int second = 0; second < 1008; second++) {
        move_for_a_second(SPW_LINK_DISK_READ, second < 1000 ? 4000000000 : 1000000000);
        spw_manager_model(program->manager);
    }
    assert_in_range(spw_manager_model(program->manager).bytes_per_s[SPW_LINK_DISK_READ], 1000000000,
                    1010000000);
    assert_int_equal(program_number(program, "plan.frozen"), 1);
    spw_program_destroy(program);
}

static void endless_drift_is_planned_for_ever_more_seldom(void **state)
{
    struct spw_pace pace = {0};
    int attempts = 0, iterations = 1;

    for (int i = 0; i < 100000; i++)
        attempts += spw_pace_is_due(&pace, true, 0);
    assert_int_equal(attempts, 15);

    for (int i = 0; i < 1000000; i++)
        assert_false(spw_pace_is_due(&pace, false, 0));
    while (!spw_pace_is_due(&pace, true, 0))
        iterations++;
    assert_int_equal(iterations, SPW_TIMING_SAMPLES);
}

static void planning_rests_nine_times_as_long_as_it_took(void **state)
{
    struct spw_pace pace = {0};

    spw_pace_rest(&pace, 100, 200);
    for (int i = 0; i < 10; i++)
        assert_false(spw_pace_is_due(&pace, true, 1099));
    assert_true(spw_pace_is_due(&pace, true, 1100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(step_times_must_drift_twice_in_three),
        cmocka_unit_test(only_links_that_are_used_and_not_configured_drift),
        cmocka_unit_test(speeds_follow_recent_traffic),
        cmocka_unit_test(endless_drift_is_planned_for_ever_more_seldom),
        cmocka_unit_test(planning_rests_nine_times_as_long_as_it_took),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
