/*
 * A seating says where in the compute tier each step finds its tensors, and that is all that a
 * plan for this tier is. Any will do that keeps the tensors of each single step apart: whatever a
 * step overwrites is stored before and loaded again after, so other overlaps only cost time.
 *
 * Tensors that stay put have slots. The others come and go in the window, which is the end of the
 * frame segment.
 */
#ifndef SPW_PLAN_SEATING_H
#define SPW_PLAN_SEATING_H

#include "plan/brief.h"
#include "plan/schedule.h"

struct spw_seating {
    const struct spw_brief *brief;
    uint64_t granule_bytes;  /* every slot and seat is a multiple of this, and so stays aligned */
    struct spw_place *slots; /* by tensor, as in a schedule */
    uint64_t *seats;         /* by use, of a tensor that swaps: its offset in the window */
    bool *leaves;            /* by use: all of the tensor goes straight after it */
    uint64_t window_bytes;
    uint64_t segment_bytes[SPW_SEGMENTS]; /* without the window */
    struct spw_packing packing;
};

/* Nothing has a slot yet. Freeing is allowed after a failure, and if it is all zero. */
int spw_seating_init(struct spw_seating *seating, const struct spw_brief *brief,
                     uint64_t granule_bytes);
void spw_seating_free(struct spw_seating *seating);

/* Between two that were made for the same brief. */
void spw_seating_copy(struct spw_seating *to, const struct spw_seating *from);

/* Gives a const, state or output tensor its home in the compute tier. */
void spw_seating_settle(struct spw_seating *seating, uint32_t tensor);

/* Settles each such tensor that is away after none of its uses. The window takes what is left. */
void spw_seating_settle_stayers(struct spw_seating *seating, const bool *is_away_after);

/*
 * If the top of the window is unused, as when no more whole tensors fit it, moves a const or state
 * tensor up into it. Nothing overwrites that much of it then, so that much stays for good.
 */
void spw_seating_perch(struct spw_seating *seating);

/* What all frames together take of the compute tier, without their windows. */
uint64_t spw_seating_settled_bytes(const struct spw_seating *seating);

/* The largest window that the budget leaves to each frame. */
uint64_t spw_seating_room_bytes(const struct spw_seating *seating);

static inline bool spw_has_slot(const struct spw_seating *seating, uint32_t tensor)
{
    return seating->slots[tensor].tier != SPW_TIER_CALLER;
}

static inline bool spw_use_swaps(const struct spw_seating *seating, uint32_t use)
{
    return !spw_has_slot(seating, seating->brief->graph->uses.items[use].tensor);
}

static inline uint64_t spw_seat_bytes(const struct spw_seating *seating, uint32_t tensor)
{
    return spw_align_up(seating->brief->graph->tensors.items[tensor].size_bytes,
                        seating->granule_bytes);
}

/* Where the step finds the tensor of this use. */
static inline struct spw_place spw_seating_find(const struct spw_seating *seating, uint32_t use)
{
    if (!spw_use_swaps(seating, use))
        return seating->slots[seating->brief->graph->uses.items[use].tensor];
    return (struct spw_place){seating->brief->machine->compute_tier, SPW_SEGMENT_FRAME,
                              seating->segment_bytes[SPW_SEGMENT_FRAME] + seating->seats[use]};
}

#endif
