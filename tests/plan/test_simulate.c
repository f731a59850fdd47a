/* Schedules made by hand, whose times can be worked out by hand. */
#include "plan/hazards.h"
#include "plan/model_machine.h"
#include "plan/simulate.h"

#define UNIT (4 * SPW_MIB)

struct trip {
    enum spw_tier from, to;
    uint64_t size_bytes;
    uint32_t turn;
};

/* Runs copies of separate tensors that all wait for one step, and gives when each ends after it. */
static void time_trips(struct spw_machine machine, const struct trip trips[2], uint64_t ends_ns[2])
{
    spw_program *program = make_program("tensor a 41943040 temp\ntensor b 41943040 temp\n"
                                        "step make 0 w=a,b\nstep wait 1000000\n");
    struct spw_span spans[4];
    struct spw_trial trial = {3, .spans = spans};
    struct spw_schedule schedule;

    assert_ok(spw_schedule_init(&schedule, &program->graph));
    assert_ok(SPW_ARRAY_PUSH(&schedule.ops, (struct spw_op){0, .tensor = SPW_NONE}));
    for (uint32_t i = 0; i < 2; i++) {
        struct spw_place from = {trips[i].from, SPW_SEGMENT_FRAME, i * SPW_GIB};
        struct spw_place to = {trips[i].to, SPW_SEGMENT_FRAME, (2 + i) * SPW_GIB};

        schedule.bindings[i] = from;
        assert_ok(SPW_ARRAY_PUSH(&schedule.ops, (struct spw_op){SPW_NONE, i, 0, trips[i].size_bytes,
                                                                from, to, .turn = trips[i].turn}));
    }
    schedule.step_ops[1] = 3;
    assert_ok(SPW_ARRAY_PUSH(&schedule.ops, (struct spw_op){1, .tensor = SPW_NONE}));
    assert_ok(spw_derive_dependencies(&schedule, false));
    assert_ok(spw_simulate_trial(&schedule, &machine, &trial));
    assert_int_equal(trial.iteration_ns, SPW_NS_PER_S);
    for (int i = 0; i < 2; i++)
        ends_ns[i] = spans[1 + i].end_ns - spans[0].end_ns;
    spw_schedule_free(&schedule);
    spw_program_destroy(program);
}

static void assert_ends(struct spw_machine machine, const struct trip trips[2], uint64_t first_ns,
                        uint64_t second_ns)
{
    uint64_t ends_ns[2];

    time_trips(machine, trips, ends_ns);
    assert_int_equal(ends_ns[0], first_ns);
    assert_int_equal(ends_ns[1], second_ns);
}

static void a_link_serves_the_earlier_turn_first_and_latency_does_not_hold_it(void **state)
{
    const struct trip trips[] = {{SPW_TIER_DEVICE, SPW_TIER_HOST, 3 * UNIT, 2},
                                 {SPW_TIER_DEVICE, SPW_TIER_HOST, UNIT, 1}};
    struct spw_machine machine = machine_of(ROOMY, ROOMY, ROOMY);

    assert_ends(machine, trips, 4 * UNIT, UNIT);
    machine.latency_ns[SPW_LINK_FROM_DEVICE] = 77;
    assert_ends(machine, trips, 4 * UNIT + 77, UNIT + 77);
}

static void reads_and_writes_compete_only_on_a_half_duplex_disk(void **state)
{
    const struct trip trips[] = {{SPW_TIER_HOST, SPW_TIER_DISK, 3 * UNIT, 1},
                                 {SPW_TIER_DISK, SPW_TIER_HOST, UNIT, 2}};
    struct spw_machine machine = machine_of(ROOMY, ROOMY, ROOMY);

    machine.bytes_per_s[SPW_LINK_DISK_READ] *= 2;
    assert_ends(machine, trips, 3 * UNIT, UNIT / 2);
    machine.is_half_duplex = true;
    assert_ends(machine, trips, 3 * UNIT, 3 * UNIT + UNIT / 2);
}

/* Chunks are an eighth of the staging. The first waits for the other copy's first 4 MiB. */
static void a_staged_copy_overlaps_its_legs_and_overtakes_on_the_device_link(void **state)
{
    const struct trip trips[] = {{SPW_TIER_DISK, SPW_TIER_DEVICE, SPW_MIB, 2},
                                 {SPW_TIER_HOST, SPW_TIER_DEVICE, 10 * UNIT, 1}};
    const struct trip apart[] = {{SPW_TIER_DISK, SPW_TIER_DEVICE, 10 * UNIT, 1},
                                 {SPW_TIER_DEVICE, SPW_TIER_DISK, 5 * UNIT, 2}};
    struct spw_machine machine = machine_of(ROOMY, ROOMY, ROOMY);

    assert_ends(machine, trips, UNIT + SPW_MIB, 10 * UNIT + SPW_MIB);
    assert_ends(machine, apart, 10 * UNIT + SPW_MIB, 5 * UNIT + SPW_MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_serves_the_earlier_turn_first_and_latency_does_not_hold_it),
        cmocka_unit_test(reads_and_writes_compete_only_on_a_half_duplex_disk),
        cmocka_unit_test(a_staged_copy_overlaps_its_legs_and_overtakes_on_the_device_link),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
