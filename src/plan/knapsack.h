/* Chooses which of many claimants get a share of a tier for good. */
#ifndef SPW_PLAN_KNAPSACK_H
#define SPW_PLAN_KNAPSACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct spw_claim {
    uint32_t merit;  /* the highest goes first */
    uint32_t moment; /* when in the iteration it matters */
    uint32_t subject;
    bool is_granted; /* the result */
    uint64_t cost_bytes;
};

/* All of these reorder the claims. */
void spw_grant_by_merit(struct spw_claim *claims, size_t count, uint64_t room_bytes);

/* Fills the room as well as it can, whatever their merits. */
void spw_grant_tightly(struct spw_claim *claims, size_t count, uint64_t room_bytes);

/* Grants the largest, down to the last clear drop in size before the room runs out. */
void spw_grant_largest(struct spw_claim *claims, size_t count, uint64_t room_bytes);

#endif
