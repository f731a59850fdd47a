/* The one pass over the steps that seats every use in the window, in near-linear time. */
#ifndef SPW_PLAN_WALK_H
#define SPW_PLAN_WALK_H

#include "plan/seating.h"

/*
 * The window must hold each step's swapping tensors; then the walk always succeeds. A higher
 * `thrift` accepts longer stalls to save an eviction.
 */
int spw_walk(struct spw_seating *seating, double thrift);

#endif
