/* Proves that a schedule's lists are whole and agree with one another. */
#include <stdlib.h>

#include "plan/verify_stages.h"

static int check_numbers(const struct spw_schedule *schedule)
{
    const struct spw_graph *graph = schedule->graph;
    uint32_t step = 0;

    for (size_t i = 0; i < schedule->ops.count + schedule->primes.count; i++) {
        const struct spw_op *op = spw_op_or_prime(schedule, i);

        if (spw_op_is_copy(op) && op->tensor >= graph->tensors.count)
            return spw_fail(-EFAULT, "op %zu copies tensor %u, of %zu", i, op->tensor,
                            graph->tensors.count);
        if (spw_op_is_copy(op))
            continue;
        if (i >= schedule->ops.count || step == graph->steps.count || op->step != step ||
            schedule->step_ops[step] != i)
            return spw_fail(-EFAULT, "op %zu is step %u, which is out of turn", i, op->step);
        step++;
    }
    if (step < graph->steps.count)
        return spw_fail(-EFAULT, "no op is step %u '%s'", step, graph->steps.items[step].name);
    return 0;
}

static bool is_within(uint32_t first, uint32_t count, size_t total)
{
    return (uint64_t)first + count <= total;
}

/* If every op waits only for earlier ones, the earliest unfinished one can always run. */
static int check_dependencies(const struct spw_schedule *schedule, uint32_t index)
{
    const struct spw_op *op = &schedule->ops.items[index];

    if (!is_within(op->first_dependency, op->dependency_count, schedule->dependencies.count) ||
        !is_within(op->first_successor, op->successor_count, schedule->dependencies.count))
        return spw_fail(-EFAULT, "its dependencies or successors end past their list");
    for (uint32_t i = 0; i < op->dependency_count; i++) {
        struct spw_dependency needed = schedule->dependencies.items[op->first_dependency + i];

        if (needed.op >= (needed.of_previous_iteration ? schedule->ops.count : index))
            return spw_fail(-EFAULT,
                            "it waits for op %u, which does not come before it, so they "
                            "could deadlock",
                            needed.op);
    }
    return 0;
}

/* Successors are in the order of the ops, so `matched` counts how far each list has been read. */
static int match_successors(const struct spw_schedule *schedule, uint32_t index, uint32_t *matched)
{
    const struct spw_op *op = &schedule->ops.items[index];

    for (uint32_t i = 0; i < op->dependency_count; i++) {
        uint32_t needed = schedule->dependencies.items[op->first_dependency + i].op;
        const struct spw_op *earlier = &schedule->ops.items[needed];

        if (matched[needed] == earlier->successor_count ||
            schedule->successors[earlier->first_successor + matched[needed]++] != index)
            return spw_fail(-EFAULT, "it waits for %s, whose successors do not say so",
                            spw_label_op(schedule, needed).text);
    }
    return 0;
}

int spw_verify_links(const struct spw_schedule *schedule)
{
    uint32_t *matched = spw_allocate(schedule->ops.count, sizeof *matched);
    int status = matched ? check_numbers(schedule) : -ENOMEM;

    for (uint32_t i = 0; !status && i < schedule->ops.count; i++)
        status = spw_blame_op(schedule, i, check_dependencies(schedule, i));
    for (uint32_t i = 0; !status && i < schedule->ops.count; i++)
        status = spw_blame_op(schedule, i, match_successors(schedule, i, matched));
    for (uint32_t i = 0; !status && i < schedule->ops.count; i++)
        if (matched[i] != schedule->ops.items[i].successor_count)
            status = spw_blame_op(
                schedule, i, spw_fail(-EFAULT, "it has a successor that does not wait for it"));
    free(matched);
    return status;
}
