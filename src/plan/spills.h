/* Lays out the copies of short-lived parts on disk. */
#ifndef SPW_PLAN_SPILLS_H
#define SPW_PLAN_SPILLS_H

#include <stddef.h>
#include <stdint.h>

#define SPW_UNLIMITED (UINT64_C(1) << 62)

struct spw_spill {
    uint32_t first, last;             /* both inclusive */
    uint64_t start_bytes, size_bytes; /* within its tensor */
    uint64_t offset;                  /* the result */
};

/* Sweeps through time with best fit. Offsets are sums of sizes, so as aligned as those are. */
int spw_fit_spills(struct spw_spill *spills, size_t count, uint64_t *height_bytes);

#endif
