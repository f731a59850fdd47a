#include "plan/extents.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"

static int check_alone(const struct spw_tensor_extent *extent)
{
    uint64_t offset = extent->start - extent->room_start;

    if (extent->is_untimely)
        return spw_fail(-EFAULT, "'%s' is live outside its planned lifetime", extent->name);
    if (offset <= extent->room_bytes && extent->size_bytes <= extent->room_bytes - offset)
        return 0;
    if (extent->source)
        return spw_fail(-EFAULT, "the view '%s' is outside its source '%s'", extent->name,
                        extent->source);
    return spw_fail(-EFAULT, "the %" PRIu64 " bytes of '%s' are outside the room set aside for it",
                    extent->size_bytes, extent->name);
}

static int by_start(const void *left, const void *right)
{
    const struct spw_tensor_extent *a = left, *b = right;

    return a->start != b->start ? spw_compare(a->start, b->start)
                                : spw_compare(a->tensor, b->tensor);
}

int spw_extents_check(struct spw_extents *extents)
{
    const struct spw_tensor_extent *below = NULL;

    if (extents->list.count)
        qsort(extents->list.items, extents->list.count, sizeof *below, by_start);
    for (size_t i = 0; i < extents->list.count; i++) {
        const struct spw_tensor_extent *extent = &extents->list.items[i];
        int status = check_alone(extent);

        if (status)
            return status;
        if (extent->source)
            continue;
        if (below && extent->start - below->start < below->size_bytes)
            return spw_fail(-EFAULT, "'%s' overlaps '%s' from byte %" PRIuPTR " of that on",
                            extent->name, below->name, extent->start - below->start);
        below = extent;
    }
    return 0;
}

const struct spw_tensor_extent *spw_extents_find(const struct spw_extents *extents,
                                                 uintptr_t address)
{
    for (size_t i = 0; i < extents->list.count; i++) {
        const struct spw_tensor_extent *extent = &extents->list.items[i];

        if (!extent->source && address - extent->start < extent->size_bytes)
            return extent;
    }
    return NULL;
}
