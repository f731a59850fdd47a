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
    if (spw_is_input(planned->from) && own->finished >= progress->begun)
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
