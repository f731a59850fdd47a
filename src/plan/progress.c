#include "plan/progress.h"

#include <stdlib.h>
#include <string.h>

int spw_progress_init(struct spw_progress *progress, const struct spw_schedule *schedule)
{
    *progress = (struct spw_progress){
        .schedule = schedule,
        .ops = spw_allocate(schedule->ops.count, sizeof *progress->ops),
    };
    return progress->ops ? 0 : -ENOMEM;
}

void spw_progress_free(struct spw_progress *progress)
{
    free(progress->ops);
}

void spw_progress_reset(struct spw_progress *progress)
{
    memset(progress->ops, 0, progress->schedule->ops.count * sizeof *progress->ops);
    progress->begun = 0;
}

bool spw_progress_try_start(struct spw_progress *progress, uint32_t op)
{
    const struct spw_schedule *schedule = progress->schedule;
    const struct spw_op *planned = &schedule->ops.items[op];
    struct spw_op_progress *own = &progress->ops[op];

    if (own->started)
        return false;
    if (planned->from.tier == SPW_TIER_CALLER && own->finished >= progress->begun)
        return false;
    for (; own->met < planned->dependency_count; own->met++) {
        uint32_t next = planned->first_dependency + own->met;

        if (!spw_dependency_met(progress, schedule->dependencies.items[next], own->finished))
            return false;
    }
    own->started = true;
    return true;
}

void spw_progress_finish(struct spw_progress *progress, uint32_t op)
{
    progress->ops[op] = (struct spw_op_progress){.finished = progress->ops[op].finished + 1};
}

/* Whether the first store of `tensor` after `step` has finished. */
static bool is_stored(const struct spw_progress *progress, uint32_t tensor, uint32_t step,
                      uint64_t iteration)
{
    const struct spw_schedule *schedule = progress->schedule;

    for (uint32_t i = schedule->step_ops[step] + 1; i < schedule->ops.count; i++) {
        const struct spw_op *op = &schedule->ops.items[i];

        /* A store that follows a later write waits for that, so it has not finished either. */
        if (op->tensor == tensor && spw_same_place(op->to, schedule->homes[tensor]))
            return progress->ops[i].finished > iteration;
    }
    return false;
}

struct spw_place spw_progress_find(const struct spw_progress *progress, uint32_t tensor,
                                   uint32_t steps_run)
{
    const struct spw_schedule *schedule = progress->schedule;
    const struct spw_graph *graph = schedule->graph;
    uint64_t step_count = graph->steps.count;
    uint64_t end = progress->begun ? (progress->begun - 1) * step_count + steps_run : 0;

    /* Every iteration writes the same tensors, so one iteration's worth of history is enough. */
    for (uint64_t past = end; past-- > spw_excess(end, step_count);) {
        uint32_t step = (uint32_t)(past % step_count);
        uint32_t use = spw_graph_find_use(graph, step, tensor);

        if (use != SPW_NONE && graph->uses.items[use].writes)
            return is_stored(progress, tensor, step, past / step_count) ? schedule->homes[tensor]
                                                                        : schedule->bindings[use];
    }
    return schedule->homes[tensor];
}
