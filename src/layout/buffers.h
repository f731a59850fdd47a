/* The buffers of a layout, as declared. */
#ifndef SPW_LAYOUT_BUFFERS_H
#define SPW_LAYOUT_BUFFERS_H

#include <stdint.h>

#include "base/array.h"
#include "spillway.h"

#define SPW_MAX_BUFFERS (1u << 24)
#define SPW_MAX_GAPS (1u << 24)

/* All buffers fit below this when laid end to end, so no sum of an offset and sizes overflows. */
#define SPW_MAX_HEIGHT_BYTES (UINT64_C(1) << 62)

struct spw_declared_buffer {
    int64_t lower, upper;
    uint64_t size_bytes, alignment_bytes, offset_bytes;
    enum spw_offset_kind offset_kind;
    uint32_t holding_count; /* 0 if it never holds a byte */
};

/* A buffer holds its bytes [from, to) during [lower, upper). Neither range is empty. */
struct spw_holding {
    int64_t lower, upper;
    uint64_t from_bytes, to_bytes;
    uint32_t buffer;
};

/* All zero is empty. */
struct spw_buffers {
    SPW_ARRAY(struct spw_declared_buffer) list;
    SPW_ARRAY(struct spw_holding) holdings; /* by buffer, then by time */
    uint64_t gap_count;
    uint64_t padded_bytes, highest_fixed_bytes;
};

/* Checks everything, limits included, and changes nothing if it fails. */
int spw_buffers_add(struct spw_buffers *buffers, const struct spw_layout_buffer *info);
void spw_buffers_free(struct spw_buffers *buffers);

/* Compares two struct spw_layout_gap, for qsort(). */
int spw_gaps_by_time(const void *left, const void *right);

uint64_t spw_buffers_height(const struct spw_buffers *buffers, const uint64_t *offsets);

#endif
