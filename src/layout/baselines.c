#include "layout/baselines.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/sort.h"

static bool needs_offset(const struct spw_declared_buffer *buffer)
{
    return buffer->holding_count && buffer->offset_kind != SPW_OFFSET_FIXED;
}

static uint64_t top_of_fixed(const struct spw_buffers *buffers)
{
    uint64_t top = 0;

    for (size_t i = 0; i < buffers->list.count; i++) {
        const struct spw_declared_buffer *buffer = &buffers->list.items[i];

        if (buffer->holding_count && buffer->offset_kind == SPW_OFFSET_FIXED)
            top = spw_max(top, buffer->offset_bytes + buffer->size_bytes);
    }
    return top;
}

/* Returns where the buffer ends. */
static uint64_t lay_from(const struct spw_declared_buffer *buffer, uint64_t start, uint64_t *offset)
{
    *offset = spw_round_up(start, buffer->alignment_bytes);
    return *offset + buffer->size_bytes;
}

void spw_lay_end_to_end(const struct spw_buffers *buffers, uint64_t *offsets)
{
    uint64_t top = top_of_fixed(buffers);

    for (size_t i = 0; i < buffers->list.count; i++)
        if (needs_offset(&buffers->list.items[i]))
            top = lay_from(&buffers->list.items[i], top, &offsets[i]);
}

/* Returns how many buffers there are to lay out. */
static size_t sort_events(const struct spw_buffers *buffers, struct spw_keyed *births,
                          struct spw_keyed *deaths)
{
    const struct spw_declared_buffer *list = buffers->list.items;
    size_t count = 0;

    for (uint32_t i = 0; i < buffers->list.count; i++) {
        if (needs_offset(&list[i])) {
            births[count] = (struct spw_keyed){~list[i].size_bytes, i};
            deaths[count++] = (struct spw_keyed){spw_signed_key(list[i].upper), i};
        }
    }
    spw_sort(deaths, count);
    spw_sort(births, count);
    for (size_t i = 0; i < count; i++)
        births[i].key = spw_signed_key(list[births[i].index].lower);
    spw_sort(births, count);
    return count;
}

/* Replaces the key of each birth with its buffer's group. */
static int join_groups(const struct spw_buffers *buffers, struct spw_keyed *births,
                       const struct spw_keyed *death, size_t count)
{
    uint32_t *group_of = spw_allocate(buffers->list.count + count, sizeof *group_of);
    uint32_t freed_count = 0, group_count = 0;

    if (!group_of)
        return -ENOMEM;
    uint32_t *freed = group_of + buffers->list.count;
    for (size_t i = 0; i < count; i++) {
        for (; death->key <= births[i].key; death++)
            freed[freed_count++] = group_of[death->index];
        group_of[births[i].index] = freed_count ? freed[--freed_count] : group_count++;
        births[i].key = group_of[births[i].index];
    }
    free(group_of);
    return 0;
}

int spw_lay_in_groups(const struct spw_buffers *buffers, uint64_t *offsets)
{
    struct spw_keyed *members = spw_sortable(buffers->list.count);
    struct spw_keyed *deaths = spw_sortable(buffers->list.count);
    size_t count = members && deaths ? sort_events(buffers, members, deaths) : 0;
    int status = members && deaths ? join_groups(buffers, members, deaths, count) : -ENOMEM;
    uint64_t start = top_of_fixed(buffers), top = start;

    if (!status)
        spw_sort(members, count);
    for (size_t i = 0; !status && i < count; i++) {
        uint32_t buffer = members[i].index;

        if (i && members[i].key != members[i - 1].key)
            start = top;
        top = spw_max(top, lay_from(&buffers->list.items[buffer], start, &offsets[buffer]));
    }
    free(members);
    free(deaths);
    return status;
}
