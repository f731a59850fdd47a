#include "plan/short_lived.h"

#include <stdlib.h>

/* Work and not time, so that a program's plan and its least sizes are the same on every run. */
enum { LAYOUT_WORK = 100 };

static uint64_t slot_bytes(const struct spw_draft *draft, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &draft->graph->tensors.items[index];

    if (spw_kind_persists(tensor->kind) || tensor->first_step == SPW_NONE)
        return 0;
    return spw_slot_bytes(draft, draft->machine->compute_tier, index);
}

static int lay_out(const struct spw_draft *draft, struct spw_short_lived *made)
{
    const struct spw_graph *graph = draft->graph;
    struct spw_layout_goal goal = {sizeof goal, .work_limit = LAYOUT_WORK};
    struct spw_layout_result result = {.struct_size = sizeof result};
    spw_layout *layout = NULL;
    int status = spw_layout_create(&layout);

    for (uint32_t i = 0; !status && i < graph->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph->tensors.items[i];
        struct spw_buffer_info buffer = {
            .struct_size = sizeof buffer,
            .lower = made->early_inputs && tensor->kind == SPW_INPUT ? 0 : tensor->first_step,
            .upper = (int64_t)tensor->last_step + 1,
            .size_bytes = slot_bytes(draft, i),
            .alignment_bytes = draft->granule_bytes,
        };

        status = spw_layout_add_buffer(layout, &buffer);
    }
    if (!status)
        status = spw_layout_solve(layout, &goal, made->offsets, &result);
    made->height_bytes = result.height_bytes;
    spw_layout_destroy(layout);
    return status;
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

    struct spw_place start = spw_draft_extend(draft, tier, SPW_SEGMENT_FRAME, latest->height_bytes);
    for (uint32_t i = 0; i < count; i++)
        if (slot_bytes(draft, i))
            draft->tensors[i] = (struct spw_draft_tensor){
                .settled = true, .slot = {tier, start.segment, start.offset + latest->offsets[i]}};
    return 0;
}
