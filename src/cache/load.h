/* How much is under way in one direction of the disk, and whether more may start. */
#ifndef SPW_CACHE_LOAD_H
#define SPW_CACHE_LOAD_H

#include "base/numbers.h"

struct spw_load {
    unsigned least_count; /* so many may start, however large */
    uint64_t least_bytes; /* that one counts for, however small */
    uint64_t most_bytes;

    unsigned count;
    uint64_t size_bytes;
};

static inline bool spw_load_has_room(const struct spw_load *load)
{
    return load->count < load->least_count || load->size_bytes < load->most_bytes;
}

static inline void spw_load_add(struct spw_load *load, uint64_t size_bytes)
{
    load->count++;
    load->size_bytes += spw_max(size_bytes, load->least_bytes);
}

static inline void spw_load_remove(struct spw_load *load, uint64_t size_bytes)
{
    load->count--;
    load->size_bytes -= spw_max(size_bytes, load->least_bytes);
}

#endif
