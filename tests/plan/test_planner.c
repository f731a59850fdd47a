#include "plan/footprint.h"
#include "plan/planning.h"
#include "plan/schedule_model.h"
#include "support/random_program.h"
#include "support/text_file.h"

/* Placed as they are born, by best fit, these would take 4 sectors more than are ever live. */
static void temps_take_no_more_than_their_peak(void **state)
{
    struct text_file trace = text_file_from("spillway-trace 1\ntensor a 16384 temp\n"
                                            "tensor b 4096 temp\ntensor c 20480 temp\n"
                                            "step one 0 w=a,b\nstep two 0 r=b w=c\n");
    struct spw_machine machine = machine_of(24576, 0, 0);
    struct spw_schedule schedule;
    struct spw_shortage shortage;
    spw_program *program;

    assert_ok(spw_program_read_trace(trace.path, &program));
    assert_ok(spw_plan(&program->graph, &machine, &schedule, &shortage));
    assert_int_equal(spw_schedule_tier_bytes(&schedule, SPW_TIER_DEVICE, 1), 24576);
    spw_schedule_free(&schedule);
    spw_program_destroy(program);
    text_file_close(&trace);
}

static void random_schedules_are_right_in_any_order(void **state)
{
    for (uint64_t number = 0; number < (SANITIZED ? 300 : 1500); number++) {
        spw_program *program = random_program(number, number % 4 ? 20000 : 400000);
        uint64_t seed = ~number;
        struct spw_machine machine = random_machine(&seed);
        struct spw_schedule schedule;

        if (number % 3 == 0)
            place_at_random(&program->graph, &seed, machine.frame_count == 1);
        plan_at_least(&program->graph, &machine, &schedule);
        for (int order = 0; order < 4; order++) {
            const char *fault = run_on_model(&schedule, random_next(&seed));

            if (fault)
                fail_now("program %d: %s", (int)number, fault);
        }
        spw_schedule_free(&schedule);
        spw_program_destroy(program);
    }
}

/* The most that is live at once, in whole sectors. Tensors with homes always are. */
static uint64_t peak_live_bytes(const struct spw_graph *graph)
{
    uint64_t peak_bytes = 0;

    for (uint32_t step = 0; step < graph->steps.count; step++) {
        uint64_t live_bytes = 0;

        for (uint32_t i = 0; i < graph->tensors.count; i++) {
            const struct spw_graph_tensor *tensor = &graph->tensors.items[i];

            if (spw_graph_has_home(graph, i) ||
                (tensor->first_step <= step && step <= tensor->last_step))
                live_bytes += spw_round_up(tensor->size_bytes, SPW_SECTOR_BYTES);
        }
        peak_bytes = spw_max(peak_bytes, live_bytes);
    }
    return peak_bytes;
}

static void the_largest_step_and_room_below_for_what_is_live_are_enough(void **state)
{
    for (uint64_t number = 0; number < (SANITIZED ? 100 : 700); number++) {
        spw_program *program = random_program(number, number % 2 ? 20000 : 2000000);
        const struct spw_graph *graph = &program->graph;
        uint64_t step_bytes = spw_largest_step(graph, graph->alignment_bytes, NULL).size_bytes;
        /* Fragments may take the room of two parts. */
        uint64_t seed = number,
                 below_bytes = peak_live_bytes(graph) + step_bytes / 8 + SPW_IO_UNIT_BYTES;
        uint64_t host_bytes = number % 3 ? random_below(&seed, below_bytes) : below_bytes;
        struct spw_machine machine =
            machine_of(spw_max(step_bytes, SPW_SECTOR_BYTES), host_bytes, below_bytes - host_bytes);

        machine.plan_time_ns = 0;
        struct outcome outcome = outcome_of(program, machine);
        assert_true(outcome.iteration_ns >= outcome.ideal_ns);
    }
}

static void the_model_notices_each_dropped_dependency_of_a_step(void **state)
{
    spw_program *program = make_program("tensor a 4096 state\ntensor b 4096 temp\n"
                                        "step one 0 r=a w=a\nstep two 0 w=b\n");
    struct spw_machine machine = machine_of(4096, ROOMY, 0);
    struct spw_schedule schedule;

    plan_at_least(&program->graph, &machine, &schedule);
    for (int step = 0; step < 2; step++) {
        struct spw_op *op = &schedule.ops.items[schedule.step_ops[step]];
        int faults = 0;

        assert_int_equal(op->dependency_count, 1);
        op->dependency_count = 0;
        for (uint64_t seed = 0; seed < 50; seed++)
            faults += run_on_model(&schedule, seed) != NULL;
        assert_true(faults > 0);
        op->dependency_count = 1;
    }
    spw_schedule_free(&schedule);
    spw_program_destroy(program);
}

static void steps_that_need_no_transfer_have_no_dependencies(void **state)
{
    spw_program *program = make_program("tensor a 4096 const\ntensor b 4096 const\n"
                                        "step first 0 r=a\nstep again 0 r=a\nstep last 0 r=a\n"
                                        "step other 0 r=b\n");
    struct spw_machine machine = machine_of(4096, ROOMY, 0);
    struct spw_schedule schedule;

    plan_at_least(&program->graph, &machine, &schedule);
    const struct spw_op *again = &schedule.ops.items[schedule.step_ops[1]];
    assert_int_equal(again->dependency_count + again->successor_count, 0);
    spw_schedule_free(&schedule);
    spw_program_destroy(program);
}

static void homes_are_packed_tightly_before_a_program_is_refused(void **state)
{
    for (uint64_t device_bytes = 18 * SPW_MIB; device_bytes <= 23 * SPW_MIB;
         device_bytes += SPW_MIB) {
        spw_program *program = make_program("tensor a 7340032 const\ntensor b 4194304 const\n"
                                            "tensor c 6291456 const\ntensor d 6291456 const\n"
                                            "step s 0 r=c\n");

        assert_true(outcome_of(program, machine_of(device_bytes, 11 * SPW_MIB, 0)).bytes[0] <=
                    6 * SPW_MIB);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(temps_take_no_more_than_their_peak),
        cmocka_unit_test(random_schedules_are_right_in_any_order),
        cmocka_unit_test(the_largest_step_and_room_below_for_what_is_live_are_enough),
        cmocka_unit_test(the_model_notices_each_dropped_dependency_of_a_step),
        cmocka_unit_test(steps_that_need_no_transfer_have_no_dependencies),
        cmocka_unit_test(homes_are_packed_tightly_before_a_program_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
