/*
 * A schedule: one iteration as a dependency graph of steps and copies, with every offset fixed.
 * The simulator times it and the executor runs it.
 *
 * Each const, state and output tensor has a home, where it is between iterations. If that is not
 * in the compute tier, steps use a copy that the schedule loads and, once written, stores back.
 */
#ifndef SPW_PLAN_SCHEDULE_H
#define SPW_PLAN_SCHEDULE_H

#include "base/tiers.h"
#include "plan/graph.h"
#include "plan/packing.h"

/* Offsets count from the start of a segment, so one schedule serves every frame. */
enum spw_segment {
    SPW_SEGMENT_SHARED, /* homes of const tensors; one for the program */
    SPW_SEGMENT_FRAME,  /* homes of state, and everything short-lived; one for each frame */
    SPW_SEGMENT_OUTPUT, /* homes of outputs; one for each frame */
    SPW_SEGMENTS
};

struct spw_place {
    enum spw_tier tier;
    enum spw_segment segment;
    uint64_t offset;
};

struct spw_dependency {
    uint32_t op;
    bool of_previous_iteration;
};

/* A step, or a copy of one whole tensor. */
struct spw_op {
    uint32_t step;   /* SPW_NONE for a copy */
    uint32_t tensor; /* SPW_NONE for a step */
    struct spw_place from, to;
    uint32_t first_dependency, dependency_count;
    uint32_t first_successor, successor_count;
};

struct spw_schedule {
    const struct spw_graph *graph;
    /* In an order in which they could run one by one. Links prefer the earlier of two copies. */
    SPW_ARRAY(struct spw_op) ops;
    /* Steps also follow one another; that is not listed. */
    SPW_ARRAY(struct spw_dependency) dependencies;
    uint32_t *successors;
    uint32_t *step_ops;         /* by step */
    struct spw_place *bindings; /* by use: where the step finds the tensor */
    struct spw_place *homes;    /* by tensor */
    struct spw_place *slots;    /* by tensor: where every step finds it; in no tier if it swaps */
    struct spw_packing packing; /* of the temps and inputs that have slots */
    uint64_t segment_bytes[SPW_TIERS][SPW_SEGMENTS];
};

int spw_schedule_init(struct spw_schedule *schedule, const struct spw_graph *graph);
void spw_schedule_free(struct spw_schedule *schedule);

int spw_schedule_add_step(struct spw_schedule *schedule, uint32_t step);
int spw_schedule_add_copy(struct spw_schedule *schedule, uint32_t tensor, struct spw_place from,
                          struct spw_place to);

/* What `frame_count` frames need of a tier. */
uint64_t spw_schedule_tier_bytes(const struct spw_schedule *schedule, enum spw_tier tier,
                                 uint32_t frame_count);

/* The bytes that one iteration sends over each link. */
void spw_schedule_traffic(const struct spw_schedule *schedule, uint64_t bytes[SPW_LINKS]);

static inline bool spw_op_is_copy(const struct spw_op *op)
{
    return op->step == SPW_NONE;
}

static inline uint64_t spw_copy_bytes(const struct spw_schedule *schedule, const struct spw_op *op)
{
    return schedule->graph->tensors.items[op->tensor].size_bytes;
}

static inline bool spw_stays_put(const struct spw_schedule *schedule, uint32_t tensor)
{
    return schedule->slots[tensor].tier != SPW_TIER_CALLER;
}

static inline bool spw_same_place(struct spw_place a, struct spw_place b)
{
    return a.tier == b.tier && a.segment == b.segment && a.offset == b.offset;
}

static inline enum spw_segment spw_home_segment(enum spw_tensor_kind kind)
{
    return kind == SPW_CONST    ? SPW_SEGMENT_SHARED
           : kind == SPW_OUTPUT ? SPW_SEGMENT_OUTPUT
                                : SPW_SEGMENT_FRAME;
}

#endif
