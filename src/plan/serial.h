/*
 * The serial policy, a baseline that follows MindSpore's. Gaps between a tensor's uses are taken by
 * size times steps spanned, the least first, and the tensor stays through each if it fits. Any
 * other leaves straight after one use and returns straight before the next, while the steps wait.
 * If what stays cannot be laid out, the gaps are chosen again for a tenth less of the budget, down
 * to half of it.
 */
#ifndef SPW_PLAN_SERIAL_H
#define SPW_PLAN_SERIAL_H

#include "plan/contest.h"

/* May leave the contest without a leader. The machine's policy says whether the steps wait. */
int spw_enter_serial(struct spw_contest *contest, struct spw_stowage stowage);

#endif
