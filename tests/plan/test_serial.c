#include "plan/planning.h"
#include "plan/simulate.h"
#include "support/random_program.h"

static struct spw_machine serial_machine(uint64_t device_bytes)
{
    struct spw_machine machine = machine_of(device_bytes, ROOMY, 0);

    machine.policy = SPW_POLICY_SERIAL;
    return machine;
}

static void steps_wait_for_every_copy(void **state)
{
    for (uint64_t number = 0; number < 300; number++) {
        spw_program *program = random_program(number, 400000);
        struct spw_machine machine = serial_machine(1000000);
        struct spw_schedule schedule;
        struct spw_shortage shortage;

        if (spw_plan(&program->graph, &machine, &schedule, &shortage))
            machine = serial_machine(shortage.needed_bytes);
        spw_schedule_free(&schedule);
        struct outcome outcome = outcome_of(program, machine);
        assert_int_equal(outcome.iteration_ns, outcome.ideal_ns +
                                                   outcome.bytes[SPW_LINK_TO_DEVICE] +
                                                   outcome.bytes[SPW_LINK_FROM_DEVICE]);
    }
}

/* `near` is the larger, but its gap has the lesser area: 3 * 1 against 2 * 3. */
static void gaps_of_less_area_stay_first(void **state)
{
    spw_program *program = make_program(
        "tensor far 8192 temp\ntensor near 12288 temp\ntensor peak 16384 temp\n"
        "step a 0 w=far\nstep b 0 w=near\nstep c 0 w=peak\nstep d 0 r=near\nstep e 0 r=far\n");
    struct outcome outcome = outcome_of(program, serial_machine(28672));

    assert_int_equal(outcome.bytes[SPW_LINK_FROM_DEVICE], 8192);
    assert_int_equal(outcome.bytes[SPW_LINK_TO_DEVICE], 8192);
}

static void the_gap_round_the_boundary_counts_for_weights(void **state)
{
    struct outcome outcome = outcome_of(layers(10, "const", 1), serial_machine(4 * LAYER_BYTES));

    assert_int_equal(outcome.bytes[SPW_LINK_TO_DEVICE], 7 * LAYER_BYTES);
    assert_int_equal(outcome.bytes[SPW_LINK_FROM_DEVICE], 0);
}

/* `bump` reuses nothing, so two temps that would take turns need room for both. */
static void a_layout_that_fails_is_tried_again_with_less_kept(void **state)
{
    static const char lines[] = "tensor w 40960 const\ntensor v 40960 const\ntensor t 20480 temp\n"
                                "tensor u 20480 temp\ntensor x 40960 const\n"
                                "step a 0 r=w w=t\nstep b 0 r=v w=u\nstep c 0 r=x\n";
    struct spw_machine machine = serial_machine(122880);
    struct outcome kept = outcome_of(make_program(lines), machine);

    machine.layout = SPW_LAYOUT_BUMP;
    assert_int_equal(kept.bytes[SPW_LINK_TO_DEVICE], 40960);
    assert_true(outcome_of(make_program(lines), machine).bytes[SPW_LINK_TO_DEVICE] > 40960);
}

static void overlapping_is_no_slower(void **state)
{
    for (uint64_t number = 0; number < 100; number++) {
        struct spw_machine machine = serial_machine(1000000);
        spw_program *program = random_program(number, 400000);
        struct spw_schedule schedule;

        plan_at_least(&program->graph, &machine, &schedule);
        spw_schedule_free(&schedule);
        uint64_t serial_ns = outcome_of(program, machine).iteration_ns;
        machine.policy = SPW_POLICY_OVERLAP;
        assert_in_range(outcome_of(random_program(number, 400000), machine).iteration_ns, 0,
                        serial_ns * 101 / 100);
    }
}

/* The disk holds only one of the two, so the other must stay where a window would be. */
static void what_fits_this_policy_fits_the_other(void **state)
{
    for (enum spw_policy policy = SPW_POLICY_OVERLAP; policy <= SPW_POLICY_SERIAL; policy++) {
        struct spw_machine machine = machine_of(4 * SPW_MIB, SPW_SECTOR_BYTES, 3 * SPW_MIB);

        machine.policy = policy;
        struct outcome outcome = outcome_of(
            make_program("tensor idle 3145728 const\ntensor used 4194304 state\nstep s 1 r=used\n"),
            machine);
        assert_int_equal(outcome.iteration_ns, outcome.ideal_ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_wait_for_every_copy),
        cmocka_unit_test(gaps_of_less_area_stay_first),
        cmocka_unit_test(the_gap_round_the_boundary_counts_for_weights),
        cmocka_unit_test(a_layout_that_fails_is_tried_again_with_less_kept),
        cmocka_unit_test(overlapping_is_no_slower),
        cmocka_unit_test(what_fits_this_policy_fits_the_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
