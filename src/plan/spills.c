#include "plan/spills.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/heap.h"
#include "base/numbers.h"
#include "base/ranges.h"

int spw_fit_spills(struct spw_spill *spills, size_t count, uint64_t *height_bytes)
{
    struct spw_keyed *births = spw_sortable(count);
    struct spw_heap deaths = {.entries = spw_allocate(count, sizeof *deaths.entries)};
    struct spw_ranges ranges = {0};
    int status = births && deaths.entries ? spw_ranges_init(&ranges, SPW_UNLIMITED) : -ENOMEM;

    *height_bytes = 0;
    for (uint32_t i = 0; !status && i < count; i++)
        births[i] = (struct spw_keyed){spills[i].first, i};
    if (!status)
        spw_sort(births, count);
    for (size_t i = 0; !status && i < count; i++) {
        struct spw_spill *spill = &spills[births[i].index];

        while (spw_heap_least(&deaths) < spill->first)
            spw_ranges_give(&ranges,
                            spw_ranges_find(&ranges, spills[spw_heap_pop(&deaths).index].offset));
        status = spw_ranges_take(&ranges, spill->size_bytes, &spill->offset);
        spw_heap_push(&deaths, spill->last, births[i].index);
        *height_bytes = spw_max(*height_bytes, spill->offset + spill->size_bytes);
    }
    spw_ranges_free(&ranges);
    free(deaths.entries);
    free(births);
    return status;
}
