/* A stable radix sort. Sorting by one key after another orders by the last, then the one before. */
#ifndef SPW_BASE_SORT_H
#define SPW_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

struct spw_keyed {
    uint64_t key;
    uint32_t index;
};

/* Room for `count` entries and the sort's scratch space behind them, or NULL. free() it. */
struct spw_keyed *spw_sortable(size_t count);

/* Into rising order. `entries` comes from spw_sortable(), for at least `count`. */
void spw_sort(struct spw_keyed *entries, size_t count);

/* A key that sorts as the signed number does. */
static inline uint64_t spw_signed_key(int64_t value)
{
    return (uint64_t)value ^ UINT64_C(1) << 63;
}

#endif
