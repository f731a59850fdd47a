/* Fits the copies of short-lived tensors into a lower tier, as many as it has room for. */
#ifndef SPW_PLAN_SPILLS_H
#define SPW_PLAN_SPILLS_H

#include <stddef.h>
#include <stdint.h>

#define SPW_UNLIMITED (UINT64_MAX / 2)
#define SPW_LEFT_OUT UINT64_MAX

struct spw_spill {
    uint32_t first, last; /* both inclusive */
    uint64_t size_bytes;  /* a spill of size 0 is passed over */
    uint64_t offset;      /* the result, or SPW_LEFT_OUT */
};

/*
 * Sweeps through time, placing each spill by best fit. When `capacity_bytes` runs out, those
 * that would stay longest are left out, as in linear-scan register allocation (Poletto and
 * Sarkar, 1999). Offsets are sums of sizes, so they are as aligned as the sizes are.
 */
int spw_fit_spills(struct spw_spill *spills, size_t count, uint64_t capacity_bytes,
                   uint64_t *height_bytes);

#endif
