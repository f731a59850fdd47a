#include "plan/short_lived.h"

#include <stdlib.h>

struct subject {
    const struct spw_draft *draft;
    bool early_inputs;
};

static uint64_t slot_bytes(const struct spw_draft *draft, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &draft->graph->tensors.items[index];

    if (spw_kind_persists(tensor->kind) || tensor->first_step == SPW_NONE)
        return 0;
    return spw_slot_bytes(draft, draft->machine->compute_tier, index);
}

static struct spw_buffer_info describe_tensor(const void *context, size_t index)
{
    const struct subject *subject = context;
    const struct spw_graph_tensor *tensor = &subject->draft->graph->tensors.items[index];

    return (struct spw_buffer_info){
        .lower = subject->early_inputs && tensor->kind == SPW_INPUT ? 0 : tensor->first_step,
        .upper = (int64_t)tensor->last_step + 1,
        .size_bytes = slot_bytes(subject->draft, (uint32_t)index),
        .alignment_bytes = subject->draft->granule_bytes,
    };
}

static int lay_out(const struct spw_draft *draft, struct spw_short_lived *made)
{
    struct subject subject = {draft, made->early_inputs};
    struct spw_packing_list list = {draft->graph->tensors.count, describe_tensor, &subject};
    struct spw_layout_goal goal = {sizeof goal, draft->machine->layout,
                                   .work_limit = SPW_PACKING_WORK};

    return spw_pack(&list, &goal, made->offsets, &made->packing);
}

int spw_settle_short_lived(struct spw_draft *draft, bool early_inputs,
                           struct spw_short_lived *latest)
{
    enum spw_tier tier = draft->machine->compute_tier;
    size_t count = draft->graph->tensors.count;

    if (latest->granule_bytes != draft->granule_bytes || latest->early_inputs != early_inputs) {
        latest->early_inputs = early_inputs;
        latest->granule_bytes = draft->granule_bytes;
        if (!latest->offsets)
            latest->offsets = spw_allocate(count, sizeof *latest->offsets);
        int status = latest->offsets ? lay_out(draft, latest) : -ENOMEM;
        if (status)
            return status;
    }

    struct spw_place start =
        spw_draft_extend(draft, tier, SPW_SEGMENT_FRAME, latest->packing.height_bytes);
    for (uint32_t i = 0; i < count; i++) {
        if (!slot_bytes(draft, i))
            continue;
        draft->settled[i] = true;
        draft->schedule.slots[i] =
            (struct spw_place){tier, start.segment, start.offset + latest->offsets[i]};
    }
    draft->schedule.packing = latest->packing;
    return 0;
}
