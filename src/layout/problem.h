/*
 * The buffers as the solvers see them. Time is cut down to sections, one for each moment at which
 * a death follows a birth. Two things meet in time exactly if they share a section.
 */
#ifndef SPW_LAYOUT_PROBLEM_H
#define SPW_LAYOUT_PROBLEM_H

#include "base/numbers.h"
#include "layout/buffers.h"

/* An item holds its bytes [from, to) in the sections [first, end). */
struct spw_piece {
    uint32_t first, end;
    uint64_t from_bytes, to_bytes; /* multiples of the grain, to which `to_bytes` is rounded up */
};

/* A buffer that holds something. */
struct spw_item {
    uint32_t first, end; /* from its first piece to its last */
    uint32_t first_piece, piece_count;
    uint32_t buffer;
    enum spw_offset_kind offset_kind;
    uint64_t size_bytes, alignment_bytes, offset_bytes;
};

/* Solvers give offsets by item, not by buffer. */
struct spw_problem {
    struct spw_item *items; /* by `first`, and then the longer first */
    struct spw_piece *pieces;
    uint64_t *live_bytes; /* the pieces in each section */
    uint32_t item_count, section_count;
    uint64_t grain_bytes;  /* divides every alignment */
    uint64_t period_bytes; /* a multiple of every alignment, or else more than any size */
    bool has_fixed, has_hints, has_gaps;
    bool has_windows; /* some piece is not its item's whole size */
};

int spw_problem_init(struct spw_problem *problem, const struct spw_buffers *buffers);
void spw_problem_free(struct spw_problem *problem);

/* For a view of some of the items, which may well have a coarser grain than all of them. */
void spw_problem_find_traits(struct spw_problem *problem);
void spw_problem_round_and_sum(struct spw_problem *problem);

uint32_t spw_problem_piece_count(const struct spw_problem *problem);

/* Makes the layout the best one if it is lower than that. Returns its height. */
uint64_t spw_problem_keep_lower(const struct spw_problem *problem, const uint64_t *offsets,
                                uint64_t *best_offsets, uint64_t *best_bytes);

/*
 * Whether an item can change places with a stack of others beneath it that live within its
 * lifetime: they stay aligned, and end no higher than it did.
 */
static inline bool spw_item_can_sink(const struct spw_problem *problem, const struct spw_item *item)
{
    return !problem->has_windows && item->piece_count == 1 &&
           (problem->period_bytes == 1 || item->size_bytes % problem->period_bytes == 0);
}

/* The first offset from `offset` on that suits an alignment. */
static inline uint64_t spw_align(uint64_t offset, uint64_t alignment)
{
    if (alignment & (alignment - 1))
        return spw_round_up(offset, alignment);
    return (offset + alignment - 1) & ~(alignment - 1);
}

/* Whether two pieces or items share a section. */
#define SPW_MEET(a, b) ((a)->first < (b)->end && (b)->first < (a)->end)

#endif
