/*
 * Direct I/O reads whole sectors into aligned memory, and a tensor in a lent file is neither. Its
 * sectors land in the aligned middle of the destination itself, and the few that are left over in a
 * small slot. The bytes then move down into place, which crosses memory once: a copy from a buffer
 * would fetch both the buffer and the destination.
 */
#ifndef SPW_DISK_LANDING_H
#define SPW_DISK_LANDING_H

#include "base/numbers.h"

/* The range and the destination can each have part of a sector at both ends. */
#define SPW_LANDING_SLOT_BYTES (4 * SPW_SECTOR_BYTES)

struct spw_landing {
    char *destination, *middle, *slot;
    uint64_t lead_bytes; /* in the first sector, before the range */
    uint64_t middle_bytes;
};

struct spw_landing spw_landing_of(char *destination, char *slot, uint64_t file_offset_bytes,
                                  uint64_t size_bytes);

/* Puts part of the range in place. Parts must come in order, from the start on. */
void spw_landing_settle(const struct spw_landing *landing, uint64_t offset_bytes,
                        uint64_t size_bytes);

#endif
