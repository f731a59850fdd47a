/* Lays out a program's short-lived tensors, and says how well that went. */
#ifndef SPW_PLAN_PACKING_H
#define SPW_PLAN_PACKING_H

#include <stdbool.h>

#include "spillway.h"

/* Work and not time, so that a program's plan and its least sizes are the same on every run. */
enum { SPW_PACKING_WORK = 100 };

struct spw_packing_list {
    size_t count;
    struct spw_layout_buffer (*describe)(const void *context, size_t index); /* or a size of 0 */
    const void *context;
};

struct spw_packing {
    uint64_t height_bytes, bound_bytes;
    uint64_t tensor_count, sharing_count; /* the second have bytes that another has at some time */
    bool is_optimal;
};

int spw_pack(const struct spw_packing_list *list, const struct spw_layout_goal *goal,
             uint64_t *offsets, struct spw_packing *packing);

void spw_packing_add_stats(const struct spw_packing *packing, spw_stats *stats);

#endif
