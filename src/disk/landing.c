#include "disk/landing.h"

#include <string.h>

struct spw_landing spw_landing_of(char *destination, char *slot, uint64_t file_offset_bytes,
                                  uint64_t size_bytes)
{
    struct spw_landing landing = {destination, destination, slot,
                                  .lead_bytes = file_offset_bytes % SPW_SECTOR_BYTES};

    if (landing.lead_bytes + size_bytes > SPW_LANDING_SLOT_BYTES) {
        uint64_t gap_bytes = -(uintptr_t)destination % SPW_SECTOR_BYTES;

        landing.middle += gap_bytes;
        landing.middle_bytes = spw_round_down(size_bytes - gap_bytes, SPW_SECTOR_BYTES);
    }
    return landing;
}

void spw_landing_settle(const struct spw_landing *landing, uint64_t offset_bytes,
                        uint64_t size_bytes)
{
    char *to = landing->destination + offset_bytes;
    uint64_t at = landing->lead_bytes + offset_bytes;
    uint64_t moved_bytes = spw_min(size_bytes, spw_excess(landing->middle_bytes, at));

    if (moved_bytes)
        memmove(to, landing->middle + at, moved_bytes);
    if (moved_bytes < size_bytes)
        memcpy(to + moved_bytes, landing->slot + (at + moved_bytes - landing->middle_bytes),
               size_bytes - moved_bytes);
}
