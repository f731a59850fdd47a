#include "base/sort.h"

#include <string.h>

#include "base/array.h"

enum { FEW = 48, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

struct spw_keyed *spw_sortable(size_t count)
{
    return spw_allocate(count, 2 * sizeof(struct spw_keyed));
}

static void sort_few(struct spw_keyed *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct spw_keyed entry = entries[i];
        size_t at = i;

        for (; at && entries[at - 1].key > entry.key; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

/*
 * Deals the entries out by the highest digit in which they differ, and sorts each pile. Piles soon
 * fit the cache, which they never would with the lowest digit first.
 */
static void sort_piles(struct spw_keyed *entries, struct spw_keyed *scratch, size_t count)
{
    uint64_t differing = 0, descents = 0;

    if (count <= FEW) {
        sort_few(entries, count);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        differing |= entries[i].key ^ entries[0].key;
        descents += entries[i].key < entries[i - 1].key;
    }
    if (!descents)
        return;

    int bits = 64 - __builtin_clzll(differing), shift = bits > DIGIT_BITS ? bits - DIGIT_BITS : 0;
    size_t next[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[(entries[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
        scratch[next[(entries[i].key >> shift) % DIGITS]++] = entries[i];
    memcpy(entries, scratch, count * sizeof *entries);

    for (size_t digit = 0, start = 0; shift && digit < DIGITS; start = next[digit++])
        if (next[digit] - start > 1)
            sort_piles(entries + start, scratch, next[digit] - start);
}

void spw_sort(struct spw_keyed *entries, size_t count)
{
    sort_piles(entries, entries + count, count);
}
