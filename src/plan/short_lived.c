#include "plan/short_lived.h"

#include <stdlib.h>

#include "plan/homes.h"

struct subject {
    const struct spw_seating *seating;
    enum spw_statics statics;
};

static uint64_t slot_bytes(const struct subject *subject, uint32_t index)
{
    const struct spw_brief *brief = subject->seating->brief;
    const struct spw_graph_tensor *tensor = &brief->graph->tensors.items[index];
    bool is_chosen = subject->statics == SPW_SMALL_STATIC ? tensor->size_bytes < brief->small_bytes
                                                          : subject->statics != SPW_BOUND_STATIC;
    bool is_static =
        spw_must_stay(brief, index) || (is_chosen && tensor->residence == SPW_RESIDENCE_AUTO);

    if (!is_static || spw_kind_persists(tensor->kind) || tensor->first_step == SPW_NONE)
        return 0;
    return spw_seat_bytes(subject->seating, index);
}

static struct spw_layout_buffer describe_tensor(const void *context, size_t index)
{
    const struct subject *subject = context;
    const struct spw_graph_tensor *tensor = &subject->seating->brief->graph->tensors.items[index];

    return (struct spw_layout_buffer){
        .lower = subject->statics == SPW_EARLY_INPUTS && tensor->kind == SPW_TENSOR_INPUT
                     ? 0
                     : tensor->first_step,
        .upper = (int64_t)tensor->last_step + 1,
        .size_bytes = slot_bytes(subject, (uint32_t)index),
        .alignment_bytes = subject->seating->granule_bytes,
    };
}

static int lay_out(const struct subject *subject, struct spw_short_lived *made)
{
    const struct spw_brief *brief = subject->seating->brief;
    struct spw_packing_list list = {brief->graph->tensors.count, describe_tensor, subject};
    struct spw_layout_goal goal = {sizeof goal, brief->machine->layout,
                                   .work_limit = SPW_PACKING_WORK};

    made->granule_bytes = subject->seating->granule_bytes;
    if (!made->offsets)
        made->offsets = spw_allocate(list.count, sizeof *made->offsets);
    return made->offsets ? spw_pack(&list, &goal, made->offsets, &made->packing) : -ENOMEM;
}

int spw_settle_short_lived(struct spw_seating *seating, enum spw_statics statics,
                           struct spw_short_lived *latest)
{
    const struct spw_brief *brief = seating->brief;
    struct subject subject = {seating, statics};

    if (latest->granule_bytes != seating->granule_bytes) {
        int status = lay_out(&subject, latest);
        if (status)
            return status;
    }
    for (uint32_t i = 0; i < brief->graph->tensors.count; i++)
        if (slot_bytes(&subject, i))
            seating->slots[i] = (struct spw_place){brief->machine->compute_tier, SPW_SEGMENT_FRAME,
                                                   latest->offsets[i]};
    seating->segment_bytes[SPW_SEGMENT_FRAME] = latest->packing.height_bytes;
    seating->packing = latest->packing;
    return 0;
}
