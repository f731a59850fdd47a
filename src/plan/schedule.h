/*
 * A schedule: one iteration as a dependency graph of steps and copies, with every offset fixed.
 * The simulator times it and the executor runs it.
 *
 * Each byte of a const, state or output tensor has a home, which nothing else ever occupies. A
 * tensor is at home either whole in the compute tier, where it then stays put, or in pieces below.
 * Steps then use a copy, which may outlast the iteration and be newer than the home.
 *
 * Copies and pieces start at a multiple of SPW_IO_UNIT_BYTES within their tensor, and end at one or
 * with it. An I/O unit has one version on disk at a time.
 */
#ifndef SPW_PLAN_SCHEDULE_H
#define SPW_PLAN_SCHEDULE_H

#include "base/tiers.h"
#include "plan/graph.h"
#include "plan/packing.h"

/* Offsets count from the start of a segment, so one schedule serves every frame. */
enum spw_segment {
    SPW_SEGMENT_SHARED, /* homes of const tensors; one for the program */
    SPW_SEGMENT_FRAME,  /* everything short-lived; one for each frame */
    SPW_SEGMENT_KEPT,   /* homes of state and outputs; one for each frame */
    /*
     * Homes that the caller lends, which take nothing of a tier. Memory is in the caller's tier,
     * or in the host's if steps use it in place, and the offset is its address. A file is in the
     * disk's, at offsets that only keep tensors apart.
     */
    SPW_SEGMENT_LENT,
    SPW_SEGMENTS
};

/* An input is in the frame segment of the caller's tier, at its offset within the tensor. */
struct spw_place {
    enum spw_tier tier;
    enum spw_segment segment;
    uint64_t offset;
};

/* Bytes of one tensor that lie end to end. */
struct spw_piece {
    uint64_t offset_bytes, size_bytes;
    struct spw_place place;
};

struct spw_dependency {
    uint32_t op;
    bool of_previous_iteration;
};

/* A step, or a copy of part of a tensor. */
struct spw_op {
    uint32_t step;   /* SPW_NONE for a copy */
    uint32_t tensor; /* SPW_NONE for a step */
    uint64_t offset_bytes, size_bytes;
    struct spw_place from, to;
    /* Links prefer the lowest. Those from the count of ops on fall within the next iteration. */
    uint32_t turn;
    uint32_t first_dependency, dependency_count;
    uint32_t first_successor, successor_count;
};

struct spw_schedule {
    const struct spw_graph *graph;
    SPW_ARRAY(struct spw_op) ops; /* in an order in which they could run one by one */
    /* Copies from home that come once before all ops, for what the last iteration would leave. */
    SPW_ARRAY(struct spw_op) primes;
    /* Steps also follow one another; that is not listed. */
    SPW_ARRAY(struct spw_dependency) dependencies;
    uint32_t *successors;
    uint32_t *step_ops;         /* by step */
    struct spw_place *bindings; /* by use: where the step finds the tensor */
    struct spw_place *slots;    /* by tensor: where every step finds it; in no tier if it swaps */
    SPW_ARRAY(struct spw_piece) homes; /* by tensor, then by offset */
    uint32_t *first_homes;             /* by tensor, and then their count */
    struct spw_packing packing;        /* of the temps and inputs that have slots */
    uint64_t segment_bytes[SPW_TIERS][SPW_SEGMENTS];
};

int spw_schedule_init(struct spw_schedule *schedule, const struct spw_graph *graph);
void spw_schedule_free(struct spw_schedule *schedule);

/* The home of a tensor's bytes from `offset_bytes` on, for as far as they lie end to end. */
struct spw_piece spw_schedule_home(const struct spw_schedule *schedule, uint32_t tensor,
                                   uint64_t offset_bytes);

/* What `frame_count` frames need of a tier: the shared segment, then each frame's two in turn. */
uint64_t spw_schedule_tier_bytes(const struct spw_schedule *schedule, enum spw_tier tier,
                                 uint32_t frame_count);

/* Where a place lies within that, for one frame. Not for the caller's own memory or files. */
uint64_t spw_schedule_address(const struct spw_schedule *schedule, uint32_t frame,
                              struct spw_place place);

/* The bytes that one iteration sends over each link. */
void spw_schedule_traffic(const struct spw_schedule *schedule, uint64_t bytes[SPW_LINKS]);

static inline bool spw_op_is_copy(const struct spw_op *op)
{
    return op->step == SPW_NONE;
}

static inline bool spw_is_input(struct spw_place place)
{
    return place.tier == SPW_TIER_CALLER && place.segment == SPW_SEGMENT_FRAME;
}

static inline bool spw_is_home(struct spw_place place)
{
    return place.segment != SPW_SEGMENT_FRAME;
}

static inline bool spw_stays_put(const struct spw_schedule *schedule, uint32_t tensor)
{
    return schedule->slots[tensor].tier != SPW_TIER_CALLER;
}

static inline struct spw_place spw_place_after(struct spw_place place, uint64_t size_bytes)
{
    place.offset += size_bytes;
    return place;
}

static inline bool spw_same_place(struct spw_place a, struct spw_place b)
{
    return a.tier == b.tier && a.segment == b.segment && a.offset == b.offset;
}

static inline enum spw_segment spw_home_segment(enum spw_tensor_kind kind)
{
    return kind == SPW_TENSOR_CONST ? SPW_SEGMENT_SHARED : SPW_SEGMENT_KEPT;
}

#endif
