/* Good schedules are damaged, and the verifier's verdict is compared with running them. */
#include "plan/hazards.h"
#include "plan/planning.h"
#include "plan/schedule_model.h"
#include "plan/verify.h"
#include "runtime/program.h"
#include "support/random_program.h"
#include "support/rig.h"

/* Lists the successors anew, for dependencies that have been changed. */
static void relink(struct spw_schedule *schedule)
{
    struct spw_op *ops = schedule->ops.items;
    uint32_t total = 0;

    for (uint32_t i = 0; i < schedule->ops.count; i++) {
        ops[i].first_successor = total;
        for (uint32_t later = 0; later < schedule->ops.count; later++)
            for (uint32_t j = 0; j < ops[later].dependency_count; j++)
                if (schedule->dependencies.items[ops[later].first_dependency + j].op == i)
                    schedule->successors[total++] = later;
        ops[i].successor_count = total - ops[i].first_successor;
    }
}

/* Makes the dependencies right for whatever the ops now do, so that only bytes can be at fault. */
static void rederive(struct spw_schedule *schedule)
{
    for (uint32_t i = 0; i < schedule->ops.count; i++) {
        schedule->ops.items[i].successor_count = 0;
        if (!spw_op_is_copy(&schedule->ops.items[i]))
            schedule->step_ops[schedule->ops.items[i].step] = i;
    }
    free(schedule->successors);
    schedule->dependencies.count = 0;
    assert_ok(spw_derive_dependencies(schedule, false));
}

static struct spw_op *any_op(struct spw_schedule *schedule, uint64_t *seed)
{
    return &schedule->ops.items[random_below(seed, schedule->ops.count)];
}

static void remove_op(struct spw_op *op, const struct spw_op *ops, size_t *count)
{
    memmove(op, op + 1, (--*count - (op - ops)) * sizeof *op);
}

/* Each gives false, and changes nothing, if its random choice offers nothing to damage. */
typedef bool mutation(struct spw_schedule *schedule, uint64_t *seed);

static bool drop_dependency(struct spw_schedule *schedule, uint64_t *seed)
{
    struct spw_op *op = any_op(schedule, seed);
    if (!op->dependency_count)
        return false;

    struct spw_dependency *listed = &schedule->dependencies.items[op->first_dependency];
    uint64_t dropped = random_below(seed, op->dependency_count);
    listed[dropped] = listed[--op->dependency_count];
    relink(schedule);
    return true;
}

static bool drop_copy(struct spw_schedule *schedule, uint64_t *seed)
{
    struct spw_op *op = any_op(schedule, seed);

    if (!spw_op_is_copy(op))
        return false;
    remove_op(op, schedule->ops.items, &schedule->ops.count);
    rederive(schedule);
    return true;
}

static bool drop_prime(struct spw_schedule *schedule, uint64_t *seed)
{
    if (!schedule->primes.count)
        return false;
    remove_op(&schedule->primes.items[random_below(seed, schedule->primes.count)],
              schedule->primes.items, &schedule->primes.count);
    return true;
}

static bool shift_place(struct spw_schedule *schedule, uint64_t *seed)
{
    struct spw_op *op = any_op(schedule, seed);
    struct spw_place *place = random_below(seed, 2) ? &op->from : &op->to;

    if (!spw_op_is_copy(op) && schedule->graph->uses.count)
        place = &schedule->bindings[random_below(seed, schedule->graph->uses.count)];
    else if (!spw_op_is_copy(op))
        return false;
    if (place->tier == SPW_TIER_CALLER || place->segment == SPW_SEGMENT_LENT)
        return false;
    place->offset ^= SPW_SECTOR_BYTES;
    rederive(schedule);
    return true;
}

static bool swap_ops(struct spw_schedule *schedule, uint64_t *seed)
{
    struct spw_op *op = any_op(schedule, seed), first = *op;

    if (op == schedule->ops.items || !(spw_op_is_copy(op) || spw_op_is_copy(op - 1)))
        return false;
    *op = op[-1];
    op[-1] = first;
    rederive(schedule);
    return true;
}

static bool fails_on_model(const struct spw_schedule *schedule, int runs)
{
    while (runs--)
        if (run_on_model(schedule, runs))
            return true;
    return false;
}

/* The model may miss a race, or a rule that bytes do not show. The verifier may miss nothing. */
static void judge_mutants(mutation *mutate, int programs)
{
    unsigned rejected = 0, confirmed = 0;

    for (int number = 0; number < programs / (SANITIZED ? 6 : 1); number++) {
        spw_program *program = random_program(number, number % 8 ? 20000 : 200000);
        uint64_t seed = ~number;
        struct spw_machine machine = random_machine(&seed);
        struct spw_schedule schedule;
        bool is_mutated = false;

        machine.plan_time_ns = 0;
        if (number % 2)
            place_at_random(&program->graph, &seed, machine.frame_count == 1);
        plan_at_least(&program->graph, &machine, &schedule);
        for (int tries = 0; !is_mutated && tries < 20; tries++)
            is_mutated = mutate(&schedule, &seed);
        if (spw_verify_schedule(&schedule, &machine)) {
            assert_true(is_mutated);
            rejected++;
            confirmed += fails_on_model(&schedule, 30);
        } else if (is_mutated && fails_on_model(&schedule, 6)) {
            fail_now("program %d passed, and fails on the model", number);
        }
        spw_schedule_free(&schedule);
        spw_program_destroy(program);
    }
    print_message("%u rejected, %u of which fail on the model\n", rejected, confirmed);
    assert_true(rejected > 3);
    assert_true(confirmed >= rejected / 2);
}

static void a_dropped_dependency_passes_only_if_it_is_implied(void **state)
{
    judge_mutants(drop_dependency, 900);
}

static void a_dropped_copy_passes_only_if_nothing_needs_it(void **state)
{
    judge_mutants(drop_copy, 600);
}

static void a_dropped_prime_is_missed(void **state)
{
    judge_mutants(drop_prime, 600);
}

static void a_shifted_place_passes_only_if_it_is_free(void **state)
{
    judge_mutants(shift_place, 600);
}

static void swapped_ops_pass_only_if_they_commute(void **state)
{
    judge_mutants(swap_ops, 600);
}

static struct {
    spw_program *program;
    struct spw_machine machine;
    struct spw_schedule schedule;
} good;

enum { W, V, S, X };

/* The device holds one step's tensors, and the rest are at home on the disk. */
static int plan_good(void **state)
{
    good.program = make_program("tensor w 131072 const\ntensor v 131072 const\n"
                                "tensor s 131072 state\ntensor x 131072 input\n"
                                "step one 0 r=w\nstep two 0 r=v\nstep three 0 r=s w=s\n"
                                "step four 0 r=x\n");
    good.machine = machine_of(131072, 0, ROOMY);
    plan_at_least(&good.program->graph, &good.machine, &good.schedule);
    return 0;
}

static int free_good(void **state)
{
    spw_schedule_free(&good.schedule);
    spw_program_destroy(good.program);
    return 0;
}

static struct spw_op *first_copy_of(uint32_t tensor)
{
    struct spw_op *op = good.schedule.ops.items;

    while (op->tensor != tensor)
        op++;
    return op;
}

/* Sets one field, expects this complaint, and puts the field back. */
#define assert_rejected_with(field, value, part)                                         \
    do {                                                                                 \
        __typeof__(field) saved = (field);                                               \
        (field) = (value);                                                               \
        assert_fails(spw_verify_schedule(&good.schedule, &good.machine), -EFAULT, part); \
        (field) = saved;                                                                 \
        assert_ok(spw_verify_schedule(&good.schedule, &good.machine));                   \
    } while (0)

static void each_rule_of_place_has_its_message(void **state)
{
    struct spw_schedule *schedule = &good.schedule;
    struct spw_piece *homes = schedule->homes.items;
    struct spw_graph_tensor *tensors = good.program->graph.tensors.items;
    struct spw_op *load = first_copy_of(W);

    assert_rejected_with(good.machine.budget_bytes[0], 131071, "over the device tier's budget");
    assert_rejected_with(good.machine.frame_count, 2, "over the device tier's budget");
    assert_rejected_with(good.machine.has_tier[SPW_TIER_DISK], false, "the disk tier's budget");
    assert_rejected_with(homes[V].place.offset, 4096, "of 'v', at 4096 in the disk tier, overlap");
    assert_rejected_with(homes[W].place.offset, 512, "do not start at a sector");
    assert_rejected_with(homes[S].size_bytes, 65536, "'s' has homes for 65536 of its 131072");
    assert_rejected_with(homes[S].place.segment, SPW_SEGMENT_SHARED, "in the wrong segment");
    assert_rejected_with(load->size_bytes, 4096,
                         "0 to 4096 of 'w', at 0 in the disk tier, are not");
    assert_rejected_with(load->to.offset, 131072, "are outside their segment");
    assert_rejected_with(load->from.offset, 131072, "are not in their own home");
    assert_rejected_with(load->from, load->to, "no link joins its two tiers");
    assert_rejected_with(schedule->bindings[0].offset, 128, "(step 0 'one'): bytes 0 to 131072");
    assert_rejected_with(tensors[W].residence, SPW_RESIDENCE_ALWAYS, "'w' has no slot");
    assert_rejected_with(tensors[X].residence, SPW_RESIDENCE_ALWAYS, "must always reside there");
    assert_rejected_with(tensors[S].lender, SPW_LENDER_FILE, "in the wrong segment");
}

static void each_rule_of_order_has_its_message(void **state)
{
    struct spw_schedule *schedule = &good.schedule;
    struct spw_op *load = first_copy_of(V), *step = &schedule->ops.items[schedule->step_ops[1]];
    struct spw_dependency *needed =
        &schedule->dependencies.items[load->first_dependency + load->dependency_count - 1];

    assert_rejected_with(needed->op, schedule->step_ops[2], "could deadlock");
    assert_rejected_with(needed->of_previous_iteration, true, "nothing has it wait for op");
    assert_rejected_with(load->successor_count, 0, "whose successors do not say so");
    assert_rejected_with(load->successor_count, load->successor_count + 1, "does not wait for it");
    assert_rejected_with(step->step, 2, "out of turn");
    assert_rejected_with(good.program->graph.uses.items[1].tensor, W,
                         "bytes 0 to 65536 of 'w' are read where their");
}

static void a_tensor_that_is_to_leave_must_not_stay(void **state)
{
    spw_schedule_free(&good.schedule);
    good.machine.budget_bytes[SPW_TIER_DEVICE] = ROOMY;
    plan_at_least(&good.program->graph, &good.machine, &good.schedule);
    assert_rejected_with(good.program->graph.tensors.items[V].residence, SPW_RESIDENCE_WHILE_USED,
                         "of 'v' did not leave between their uses");
}

#define ON_GOOD(name) cmocka_unit_test_setup_teardown(name, plan_good, free_good)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dropped_dependency_passes_only_if_it_is_implied),
        cmocka_unit_test(a_dropped_copy_passes_only_if_nothing_needs_it),
        cmocka_unit_test(a_dropped_prime_is_missed),
        cmocka_unit_test(a_shifted_place_passes_only_if_it_is_free),
        cmocka_unit_test(swapped_ops_pass_only_if_they_commute),
        ON_GOOD(each_rule_of_place_has_its_message),
        ON_GOOD(each_rule_of_order_has_its_message),
        ON_GOOD(a_tensor_that_is_to_leave_must_not_stay),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
