#include "format/buffer_list.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "layout/buffers.h"

int spw_buffer_list_init(struct spw_buffer_list *list, uint64_t least_alignment_bytes)
{
    *list = (struct spw_buffer_list){.least_alignment_bytes = spw_max(least_alignment_bytes, 1)};
    return spw_layout_create(&list->layout);
}

void spw_buffer_list_free(struct spw_buffer_list *list)
{
    spw_layout_destroy(list->layout);
    free(list->buffers.items);
    free(list->gaps.items);
    free(list->ids.items);
}

static int combine_alignments(uint64_t own, uint64_t least, uint64_t *combined)
{
    if (spw_lcm(own, least, combined))
        return 0;
    return spw_fail(-EINVAL,
                    "the least common multiple of the alignments %" PRIu64 " and %" PRIu64
                    " overflows 64 bits",
                    own, least);
}

/* A gap that lasts no time says nothing, and may even lie inside another. */
static void keep_gaps(struct spw_buffer_list *list, const struct spw_layout_buffer *info)
{
    struct spw_layout_gap *kept = list->gaps.items + list->gaps.count;
    size_t count = 0;

    for (size_t i = 0; i < info->gap_count; i++)
        if (info->gaps[i].lower < info->gaps[i].upper)
            kept[count++] = info->gaps[i];
    qsort(kept, count, sizeof *kept, spw_gaps_by_time);
    list->gaps.count += count;
}

int spw_buffer_list_add(struct spw_buffer_list *list, const char *id,
                        const struct spw_layout_buffer *info)
{
    struct spw_layout_buffer aligned = *info;
    uint64_t own_alignment = spw_max(info->alignment_bytes, 1);
    size_t id_bytes = strlen(id) + 1;

    if (list->ids.count + id_bytes > UINT32_MAX)
        return spw_fail(-EINVAL, "the ids are past the limit of 4 GiB in all");
    if (!SPW_ARRAY_RESERVE(&list->buffers, 1) || !SPW_ARRAY_RESERVE(&list->ids, id_bytes) ||
        !SPW_ARRAY_RESERVE(&list->gaps, info->gap_count + 1))
        return -ENOMEM;
    int status =
        combine_alignments(own_alignment, list->least_alignment_bytes, &aligned.alignment_bytes);
    if (!status)
        status = spw_layout_add_buffer(list->layout, &aligned);
    if (status)
        return status;

    keep_gaps(list, info);
    list->fixed_count += info->offset_kind == SPW_OFFSET_FIXED;
    list->buffers.items[list->buffers.count++] = (struct spw_listed_buffer){
        .lower = info->lower,
        .upper = info->upper,
        .size_bytes = info->size_bytes,
        .alignment_bytes = own_alignment,
        .id_start = (uint32_t)list->ids.count,
        .gaps_end = (uint32_t)list->gaps.count,
    };
    memcpy(list->ids.items + list->ids.count, id, id_bytes);
    list->ids.count += id_bytes;
    return 0;
}

const struct spw_layout_gap *spw_buffer_list_gaps(const struct spw_buffer_list *list, size_t index,
                                                  size_t *count)
{
    size_t start = index ? list->buffers.items[index - 1].gaps_end : 0;

    *count = list->buffers.items[index].gaps_end - start;
    return list->gaps.items + start;
}
