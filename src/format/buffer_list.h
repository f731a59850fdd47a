/* A layout problem as a file states it: the solver's buffers, with what it takes to list them. */
#ifndef SPW_FORMAT_BUFFER_LIST_H
#define SPW_FORMAT_BUFFER_LIST_H

#include "base/array.h"
#include "spillway.h"

struct spw_listed_buffer {
    int64_t lower, upper;
    uint64_t size_bytes;
    uint64_t alignment_bytes; /* its own, and at least 1 */
    uint32_t id_start;        /* in `ids` */
    uint32_t gaps_end;        /* in `gaps`, where they follow the previous buffer's */
};

struct spw_buffer_list {
    spw_layout *layout;             /* has the same buffers, in the same order */
    uint64_t least_alignment_bytes; /* applies to every buffer, as well as its own */
    bool is_from_trace;
    size_t fixed_count; /* of the buffers with a fixed offset */
    SPW_ARRAY(struct spw_listed_buffer) buffers;
    SPW_ARRAY(struct spw_layout_gap) gaps;
    SPW_ARRAY(char) ids;
};

/* The list is good for freeing even if this fails. */
int spw_buffer_list_init(struct spw_buffer_list *list, uint64_t least_alignment_bytes);
void spw_buffer_list_free(struct spw_buffer_list *list);

/* Fails as spw_layout_add_buffer() does, leaving the list as it was. */
int spw_buffer_list_add(struct spw_buffer_list *list, const char *id,
                        const struct spw_layout_buffer *info);

static inline const char *spw_buffer_list_id(const struct spw_buffer_list *list, size_t index)
{
    return list->ids.items + list->buffers.items[index].id_start;
}

/* A buffer's gaps, in order of time. None is empty. */
const struct spw_layout_gap *spw_buffer_list_gaps(const struct spw_buffer_list *list, size_t index,
                                                  size_t *count);

#endif
