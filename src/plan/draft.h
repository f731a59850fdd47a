/* A schedule in the making. The planner's stages fill it in, one after another. */
#ifndef SPW_PLAN_DRAFT_H
#define SPW_PLAN_DRAFT_H

#include "plan/machine.h"
#include "plan/schedule.h"
#include "plan/spills.h"

struct spw_draft {
    const struct spw_graph *graph;
    const struct spw_machine *machine;
    struct spw_schedule schedule;
    uint64_t granule_bytes; /* every slot in memory is a multiple of this, and so stays aligned */
    bool packs_homes; /* homes fill a tier as fully as they can, whatever that does to speed */
    bool *settled;    /* by tensor: it has a place for good, as its home or in the static layout */
    /* Copies of short-lived tensors below the compute tier. They live from op to op. */
    SPW_ARRAY(struct spw_spill) spills;
};

/*
 * Until spw_place_below() has run, a place below the compute tier is a stand-in: its offset is
 * the number of a spill, or SPW_AT_HOME.
 */
#define SPW_AT_HOME UINT64_MAX

static inline struct spw_place spw_stand_in(uint64_t spill)
{
    return (struct spw_place){SPW_TIER_DISK, SPW_SEGMENT_FRAME, spill};
}

static inline uint64_t spw_slot_bytes(const struct spw_draft *draft, enum spw_tier tier,
                                      uint32_t tensor)
{
    return spw_round_up(draft->graph->tensors.items[tensor].size_bytes,
                        tier == SPW_TIER_DISK ? SPW_SECTOR_BYTES : draft->granule_bytes);
}

/* Takes `size_bytes` at the end of a segment. */
static inline struct spw_place spw_draft_extend(struct spw_draft *draft, enum spw_tier tier,
                                                enum spw_segment segment, uint64_t size_bytes)
{
    struct spw_place place = {tier, segment, draft->schedule.segment_bytes[tier][segment]};

    draft->schedule.segment_bytes[tier][segment] += size_bytes;
    return place;
}

/* What all frames together need of a tier so far. */
static inline uint64_t spw_draft_bytes(const struct spw_draft *draft, enum spw_tier tier)
{
    return spw_schedule_tier_bytes(&draft->schedule, tier, draft->machine->frame_count);
}

#endif
