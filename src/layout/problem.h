/*
 * The buffers as the solvers see them. Time is cut down to sections, the moments at which no more
 * is live than just before a death. Two things meet in time exactly if they share a section.
 */
#ifndef SPW_LAYOUT_PROBLEM_H
#define SPW_LAYOUT_PROBLEM_H

#include "base/numbers.h"
#include "layout/buffers.h"

/* An item holds its bytes [from, to) in the sections [first, end). */
struct spw_piece {
    uint32_t first, end;
    uint64_t from_bytes, to_bytes;
};

/* A buffer that holds something. */
struct spw_item {
    uint32_t first, end; /* from its first piece to its last */
    uint32_t first_piece, piece_count;
    uint64_t size_bytes, alignment_bytes;
    uint64_t fixed_offset; /* or SPW_NO_OFFSET */
    uint32_t buffer;
};

struct spw_problem {
    struct spw_item *items; /* in order of `first` */
    struct spw_piece *pieces;
    uint64_t *live_bytes; /* in each section */
    uint32_t item_count, piece_count, section_count;
    uint64_t peak_bytes;  /* of `live_bytes` */
    uint64_t least_bytes; /* no layout is lower */
};

int spw_problem_init(struct spw_problem *problem, const struct spw_buffers *buffers);
void spw_problem_free(struct spw_problem *problem);

/* Here and in the solvers, offsets are indexed by item. */
uint64_t spw_problem_height(const struct spw_problem *problem, const uint64_t *offsets);

/* The first offset from `offset` on that suits an alignment. */
static inline uint64_t spw_align(uint64_t offset, uint64_t alignment)
{
    if (alignment & (alignment - 1))
        return spw_round_up(offset, alignment);
    return (offset + alignment - 1) & ~(alignment - 1);
}

#endif
