/* How much of the compute tier single steps need. */
#ifndef SPW_PLAN_FOOTPRINT_H
#define SPW_PLAN_FOOTPRINT_H

#include "plan/schedule.h"

struct spw_footprint {
    uint32_t step;
    uint64_t size_bytes;
};

/*
 * The first step that needs most, with each tensor rounded up to `granule_bytes`. Tensors that
 * have one of `slots`, unless that is NULL, do not count.
 */
struct spw_footprint spw_largest_step(const struct spw_graph *graph, uint64_t granule_bytes,
                                      const struct spw_place *slots);

/* Writes "step 7 'NAME' uses SIZE at once (TENSOR SIZE, ...)", the largest tensors first. */
void spw_describe_step(const struct spw_graph *graph, struct spw_footprint footprint, char *text,
                       size_t text_bytes);

#endif
