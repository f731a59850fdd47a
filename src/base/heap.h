/* A binary heap of fixed capacity, whose top has the lowest key, and of those the lowest index. */
#ifndef SPW_BASE_HEAP_H
#define SPW_BASE_HEAP_H

#include <stdbool.h>

#include "base/sort.h"

/* The owner allocates `entries`, with room for all that can be in it at once. */
struct spw_heap {
    struct spw_keyed *entries;
    size_t count;
};

static inline bool spw_keyed_precedes(struct spw_keyed a, struct spw_keyed b)
{
    return a.key != b.key ? a.key < b.key : a.index < b.index;
}

static inline void spw_heap_push(struct spw_heap *heap, uint64_t key, uint32_t index)
{
    struct spw_keyed entry = {key, index};
    size_t at = heap->count++;

    for (; at && spw_keyed_precedes(entry, heap->entries[(at - 1) / 2]); at = (at - 1) / 2)
        heap->entries[at] = heap->entries[(at - 1) / 2];
    heap->entries[at] = entry;
}

/* UINT64_MAX if it is empty. */
static inline uint64_t spw_heap_least(const struct spw_heap *heap)
{
    return heap->count ? heap->entries[0].key : UINT64_MAX;
}

/* It must not be empty. */
static inline struct spw_keyed spw_heap_pop(struct spw_heap *heap)
{
    struct spw_keyed *entries = heap->entries, top = entries[0], last = entries[--heap->count];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && spw_keyed_precedes(entries[child + 1], entries[child]);
        if (!spw_keyed_precedes(entries[child], last))
            break;
        entries[at] = entries[child];
    }
    entries[at] = last;
    return top;
}

#endif
