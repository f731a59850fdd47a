#include "runtime/succession.h"

#include <stdlib.h>

#include "replan/readdress.h"

enum { MOST_SCANNED_USES = 8 };

/* What goes with a schedule. */
struct retinue {
    struct spw_storage storage;
    struct spw_whereabouts whereabouts;
    struct spw_cue *cues;
};

static struct spw_cue *write_cues(const struct spw_program *program,
                                  const struct spw_schedule *schedule)
{
    const struct spw_graph *graph = schedule->graph;
    struct spw_cue *cues = spw_allocate(graph->steps.count + 1, sizeof *cues);

    for (size_t i = 0; cues && i < graph->steps.count; i++) {
        const struct spw_graph_step *step = &graph->steps.items[i];
        const struct spw_op *op = &schedule->ops.items[schedule->step_ops[i]];

        cues[i] = (struct spw_cue){
            &graph->uses.items[step->first_use], &schedule->bindings[step->first_use],
            (uint32_t)spw_min(step->use_count, MOST_SCANNED_USES),
            .is_plain = !op->dependency_count && !op->successor_count &&
                        (i || !schedule->primes.count) && !program->zeroes && !program->checks};
    }
    return cues;
}

static int gather_retinue(struct spw_program *program, const struct spw_schedule *schedule,
                          struct retinue *retinue)
{
    int status =
        spw_storage_open(&retinue->storage, &program->estate, schedule, program->frame_count);

    if (!status)
        status = spw_whereabouts_init(&retinue->whereabouts, schedule);
    if (!status && !(retinue->cues = write_cues(program, schedule)))
        status = -ENOMEM;
    return status;
}

static void exchange_retinue(struct spw_program *program, struct retinue *retinue)
{
    struct retinue former = {program->storage, program->whereabouts, program->cues};

    program->storage = retinue->storage;
    program->storage.schedule = &program->schedule;
    program->whereabouts = retinue->whereabouts;
    program->cues = retinue->cues;
    *retinue = former;
}

static void dismiss_retinue(struct retinue *retinue)
{
    spw_storage_close(&retinue->storage);
    spw_whereabouts_free(&retinue->whereabouts);
    free(retinue->cues);
}

int spw_install_first_plan(struct spw_program *program)
{
    struct retinue retinue = {0};
    int status = gather_retinue(program, &program->schedule, &retinue);

    if (!status)
        exchange_retinue(program, &retinue);
    dismiss_retinue(&retinue);
    return status;
}

static int check_addresses_are_kept(const struct spw_storage *old, const struct spw_storage *new)
{
    const struct spw_graph *graph = new->schedule->graph;

    for (uint32_t i = 0; i < graph->tensors.count; i++) {
        if (graph->tensors.items[i].residence != SPW_RESIDENCE_ALWAYS ||
            !spw_graph_has_home(graph, i))
            continue;
        for (uint32_t frame = 0; frame < new->frame_count; frame++)
            if (spw_storage_address(old, frame, old->schedule->slots[i]) !=
                spw_storage_address(new, frame, new->schedule->slots[i]))
                return spw_fail(-EINVAL, "the plan would move '%s'", graph->tensors.items[i].name);
    }
    return 0;
}

static int prepare(struct spw_program *program, struct spw_schedule *offer,
                   const struct spw_handover *handover, struct retinue *retinue)
{
    uint64_t frames_address;
    int status = spw_readdress(offer, program->frame_count, handover->inventory, handover->stocks,
                               handover->deadline_ns, &frames_address);

    if (!status)
        status = gather_retinue(program, offer, retinue);
    if (status)
        return status;
    retinue->storage.disk_shared_address = 0;
    retinue->storage.disk_frames_address = frames_address;
    if (offer->graph == program->schedule.graph)
        status = check_addresses_are_kept(&program->storage, &retinue->storage);
    for (uint32_t i = 0; !status && i < program->frame_count; i++)
        if (handover->executors[i])
            status = spw_executor_prepare(handover->executors[i], offer);
    return status;
}

int spw_install_offer(struct spw_program *program, const struct spw_handover *handover)
{
    struct spw_schedule *offer = spw_replanner_offer(program->replanner),
                        former = program->schedule;
    struct retinue retinue = {0};
    int status = prepare(program, offer, handover, &retinue);

    if (!status) {
        pthread_mutex_lock(&program->plan_lock);
        program->schedule = *offer;
        *offer = former;
        exchange_retinue(program, &retinue);
        spw_replanner_accept(program->replanner);
        pthread_mutex_unlock(&program->plan_lock);
    }
    for (uint32_t i = 0; !status && i < program->frame_count; i++)
        if (handover->executors[i])
            spw_executor_switch(handover->executors[i]);
    dismiss_retinue(&retinue);
    return status;
}

/* Room that others have taken since the budgets were set is not asked for again. */
int spw_decline_offer(struct spw_program *program, int status)
{
    uint64_t held_bytes[SPW_TIERS];

    if (status == -ETIMEDOUT)
        return status;
    for (int tier = 0; tier < SPW_TIERS; tier++)
        held_bytes[tier] = program->estate.held_bytes[tier];
    spw_replanner_decline(program->replanner, status,
                          status == -EAGAIN || status == -ENOSPC ? held_bytes : NULL);
    return 0;
}

void spw_take_bearings(struct spw_replay *replay)
{
    const struct spw_storage *storage = &replay->program->storage;
    struct spw_place fixed = {storage->compute_tier, SPW_SEGMENT_KEPT, 0};

    replay->cues = replay->program->cues;
    replay->fixed_bytes = storage->fixed_bytes;
    replay->fixed_start = spw_storage_address(storage, replay->index, fixed);
    for (enum spw_segment i = 0; i < SPW_SEGMENT_LENT; i++) {
        struct spw_place past_fixed = {storage->compute_tier, i, storage->fixed_bytes};

        replay->segments[i] =
            spw_storage_address(storage, replay->index, past_fixed) - storage->fixed_bytes;
    }
}
