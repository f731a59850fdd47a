/* The search's look ahead: what must start at or above an address has to fit above it. */
#ifndef SPW_LAYOUT_OVERLOAD_H
#define SPW_LAYOUT_OVERLOAD_H

#include "base/sort.h"
#include "layout/trail.h"

struct spw_overload {
    uint8_t load; /* the result */
    uint32_t section;
    uint64_t address;
    struct spw_keyed *below; /* scratch space */
    uint64_t *above_bytes;
};

int spw_overload_init(struct spw_overload *overload, const struct spw_trail *trail);
void spw_overload_free(struct spw_overload *overload);

/* Looks only where something has risen. Finds the highest overload, which has the fewest items. */
bool spw_overload_find(struct spw_overload *overload, const struct spw_trail *trail);

#endif
