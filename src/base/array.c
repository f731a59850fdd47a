#include "base/array.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

bool spw_array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_bytes)
{
    void *items;

    if (needed <= *capacity)
        return true;
    size_t grown = spw_max(needed, spw_max(2 * *capacity, 16));
    memcpy(&items, items_pointer, sizeof items);
    items = reallocarray(items, grown, item_bytes);
    if (!items) {
        (void)spw_fail_memory();
        return false;
    }
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}

void *spw_allocate(size_t count, size_t item_bytes)
{
    void *items = calloc(spw_max(count, 1), item_bytes);

    if (!items)
        (void)spw_fail_memory();
    return items;
}
