/* Where the live tensors are during one step, and the proof that they are where they may be. */
#ifndef SPW_PLAN_EXTENTS_H
#define SPW_PLAN_EXTENTS_H

#include "plan/graph.h"

/* Dead tensors are filled with this, which floating-point formats read as NaN. */
#define SPW_POISON 0xff

struct spw_tensor_extent {
    const char *name;
    uint32_t tensor;
    uintptr_t start;
    uint64_t size_bytes; /* more than 0 */
    /* It must lie within its source if it is a view, and else within what was set aside for it. */
    const char *source;
    uintptr_t room_start;
    uint64_t room_bytes;
    bool is_untimely; /* the plan does not have it live now */
};

struct spw_extents {
    SPW_ARRAY(struct spw_tensor_extent) list;
};

static inline struct spw_tensor_extent spw_view_extent(const struct spw_tensor_extent *source,
                                                       const char *name, uint32_t tensor,
                                                       uintptr_t start, uint64_t size_bytes)
{
    return (struct spw_tensor_extent){name,
                                      tensor,
                                      start,
                                      size_bytes,
                                      .source = source->name,
                                      .room_start = source->start,
                                      .room_bytes = source->size_bytes};
}

/* Gives -EFAULT, and names the tensors at fault. Reorders the list. */
int spw_extents_check(struct spw_extents *extents);

/* The one that holds this byte and is no view, or NULL. */
const struct spw_tensor_extent *spw_extents_find(const struct spw_extents *extents,
                                                 uintptr_t address);

#endif
