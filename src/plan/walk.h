/* The one pass over the steps that decides every load, store and address in the window. */
#ifndef SPW_PLAN_WALK_H
#define SPW_PLAN_WALK_H

#include "plan/draft.h"

/*
 * Adds a window to the draft's frame segment, then its operations, bindings and spills. The
 * window must hold each step's swapping tensors; then the walk always succeeds. A higher `thrift`
 * accepts longer stalls to save an eviction.
 */
int spw_walk(struct spw_draft *draft, uint64_t window_bytes, double thrift);

#endif
