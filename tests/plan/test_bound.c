#include <stdio.h>

#include "plan/bound.h"
#include "plan/model_machine.h"
#include "plan/simulate.h"
#include "support/random_program.h"

/* The device's links move two bytes a nanosecond, and the disk's one. */
static struct spw_machine machine_with(uint64_t device_bytes, uint64_t host_bytes)
{
    return (struct spw_machine){
        .compute_tier = device_bytes ? SPW_TIER_DEVICE : SPW_TIER_HOST,
        .has_tier = {device_bytes, true, true},
        .budget_bytes = {device_bytes, host_bytes, ROOMY},
        .frame_count = 1,
        .bytes_per_s = {2 * SPW_NS_PER_S, 2 * SPW_NS_PER_S, SPW_NS_PER_S, SPW_NS_PER_S},
    };
}

static void assert_bound(const spw_program *program, struct spw_machine machine,
                         uint64_t iteration_ns, enum spw_link link)
{
    struct spw_bound bound;

    assert_ok(spw_find_bound(&program->graph, &machine, &bound));
    assert_int_equal(bound.iteration_ns, iteration_ns);
    assert_int_equal(bound.link, link);
}

/* Ten tensors of 10,000 bytes, each with a step of 1000 ns. */
static spw_program *ten_layers(const char *kind)
{
    char lines[1024];
    int length = 0;

    for (int i = 0; i < 10; i++)
        length += sprintf(lines + length, "tensor t%d 10000 %s\n", i, kind);
    for (int i = 0; i < 10; i++)
        length += strcmp(kind, "state") ? sprintf(lines + length, "step s 1 r=t%d\n", i)
                                        : sprintf(lines + length, "step s 1 r=t%d w=t%d\n", i, i);
    return make_program(lines);
}

/* All that does not fit comes in between the end of one step and the start of the ninth after. */
static void weights_stream_at_the_slowest_link_that_they_must_cross(void **state)
{
    spw_program *program = ten_layers("const");

    assert_bound(program, machine_with(100000, 0), 10000, SPW_LINKS);
    assert_bound(program, machine_with(90000, ROOMY), 10000, SPW_LINKS);
    assert_bound(program, machine_with(30000, ROOMY), 35000 + 2000, SPW_LINK_TO_DEVICE);
    assert_bound(program, machine_with(30000, 50000), 35000 + 2000, SPW_LINK_TO_DEVICE);
    assert_bound(program, machine_with(30000, 20000), 50000 + 2000, SPW_LINK_DISK_READ);
    assert_bound(program, machine_with(0, 40000), 60000 + 2000, SPW_LINK_DISK_READ);
    spw_program_destroy(program);
}

static void with_room_for_one_step_nothing_overlaps(void **state)
{
    spw_program *program = ten_layers("const");

    assert_bound(program, machine_with(10000, ROOMY), 10 * (5000 + 1000), SPW_LINK_TO_DEVICE);
    spw_program_destroy(program);
}

static void a_half_duplex_disk_adds_its_reads_to_its_writes(void **state)
{
    spw_program *program = ten_layers("state");
    struct spw_machine machine = machine_with(0, 40000);

    machine.bytes_per_s[SPW_LINK_DISK_WRITE] /= 2;
    assert_bound(program, machine, 120000 + 2000, SPW_LINK_DISK_WRITE);
    machine.is_half_duplex = true;
    assert_bound(program, machine, 180000 + 2000, SPW_LINK_DISK_WRITE);
    spw_program_destroy(program);
}

static void frames_share_room_for_weights_but_not_for_state(void **state)
{
    spw_program *weights = ten_layers("const"), *caches = ten_layers("state");
    struct spw_machine machine = machine_with(60000, ROOMY);

    machine.frame_count = 2;
    assert_bound(weights, machine, 20000 + 2000, SPW_LINK_TO_DEVICE);
    assert_bound(caches, machine, 35000 + 2000, SPW_LINK_TO_DEVICE);
    spw_program_destroy(weights);
    spw_program_destroy(caches);
}

static void what_the_caller_lends_never_meets_the_disk(void **state)
{
    spw_program *program = ten_layers("const");

    for (size_t i = 0; i < 10; i++)
        program->graph.tensors.items[i].lender = SPW_LENDER_MEMORY;
    assert_bound(program, machine_with(30000, 0), 35000 + 2000, SPW_LINK_TO_DEVICE);
    assert_bound(program, machine_with(0, 4096), 10000, SPW_LINKS);
    spw_program_destroy(program);
}

static void an_input_cannot_come_before_its_iteration(void **state)
{
    spw_program *program =
        make_program("tensor x 10000 input\nstep early 2\nstep reader 1 r=x\nstep late 50\n");

    assert_bound(program, machine_with(ROOMY, ROOMY), 5000 + 51000, SPW_LINK_TO_DEVICE);
    spw_program_destroy(program);
}

/* Only the step before the peak hides the store, and only the one after it the load. */
static void what_makes_way_for_the_peak_leaves_before_and_returns_after(void **state)
{
    spw_program *program = make_program("tensor kept 20000 temp\ntensor large 20000 temp\n"
                                        "step make 90 w=kept\nstep before 3\nstep peak 90 w=large\n"
                                        "step after 1\nstep use 90 r=kept\n");

    assert_bound(program, machine_with(24000, ROOMY), 270000 + 2 * 8000, SPW_LINK_TO_DEVICE);
    spw_program_destroy(program);
}

static struct spw_machine random_machine(uint64_t *seed, uint64_t tensor_bytes)
{
    struct spw_machine machine =
        machine_with(random_below(seed, 4) ? random_below(seed, 10 * tensor_bytes) : 0,
                     spw_round_up(random_below(seed, 6 * tensor_bytes), SPW_SECTOR_BYTES));

    for (int link = 0; link < SPW_LINKS; link++)
        machine.bytes_per_s[link] = UINT64_C(1) << (27 + random_below(seed, 8));
    machine.frame_count = random_below(seed, 4) ? 1 : 2;
    machine.is_half_duplex = random_below(seed, 2);
    machine.staging_bytes = machine.has_tier[SPW_TIER_DEVICE] ? 8 * SPW_SECTOR_BYTES : 0;
    machine.policy = random_below(seed, 8) ? SPW_POLICY_OVERLAP : SPW_POLICY_SERIAL;
    return machine;
}

static void lend_some(struct spw_graph *graph, uint64_t *seed)
{
    for (uint32_t i = 0; i < graph->tensors.count; i++) {
        struct spw_graph_tensor *tensor = &graph->tensors.items[i];

        if (spw_kind_is_lasting(tensor->kind)) {
            tensor->lender = (enum spw_lender)random_below(seed, SPW_LENDER_FILE + 1);
            tensor->lent_address = (i + 1) * SPW_GIB;
        }
    }
}

static void no_planned_schedule_beats_the_bound(void **state)
{
    const uint64_t count = SANITIZED ? 300 : 3000;
    uint64_t met_count = 0;

    for (uint64_t number = 0; number < count; number++) {
        uint64_t seed = ~number, tensor_bytes = number % 2 ? 20000 : 400000, iteration_ns;
        spw_program *program = random_program(number, tensor_bytes);
        struct spw_machine machine = random_machine(&seed, tensor_bytes);
        struct spw_schedule schedule;
        struct spw_shortage shortage;
        struct spw_bound bound;

        if (machine.frame_count == 1 && !random_below(&seed, 3))
            lend_some(&program->graph, &seed);
        while (spw_plan(&program->graph, &machine, &schedule, &shortage) == -E2BIG)
            machine.budget_bytes[shortage.tier] = shortage.needed_bytes;
        assert_ok(spw_simulate(&schedule, &machine, &iteration_ns));
        assert_ok(spw_find_bound(&program->graph, &machine, &bound));
        if (bound.iteration_ns > iteration_ns)
            fail_now("program %d takes %.0f ns, under its bound of %.0f", (int)number,
                     (double)iteration_ns, (double)bound.iteration_ns);
        met_count += bound.link != SPW_LINKS && iteration_ns < bound.iteration_ns * 11 / 10;
        spw_schedule_free(&schedule);
        spw_program_destroy(program);
    }
    assert_true(met_count > count / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_stream_at_the_slowest_link_that_they_must_cross),
        cmocka_unit_test(with_room_for_one_step_nothing_overlaps),
        cmocka_unit_test(a_half_duplex_disk_adds_its_reads_to_its_writes),
        cmocka_unit_test(frames_share_room_for_weights_but_not_for_state),
        cmocka_unit_test(what_the_caller_lends_never_meets_the_disk),
        cmocka_unit_test(an_input_cannot_come_before_its_iteration),
        cmocka_unit_test(what_makes_way_for_the_peak_leaves_before_and_returns_after),
        cmocka_unit_test(no_planned_schedule_beats_the_bound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
