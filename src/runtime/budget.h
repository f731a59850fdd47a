/* What a program may take of each tier, and what it is told if that is too little. */
#ifndef SPW_RUNTIME_BUDGET_H
#define SPW_RUNTIME_BUDGET_H

#include "config/settings.h"
#include "plan/planner.h"

struct spw_budget {
    uint64_t tier_bytes;
    uint64_t asked_bytes;    /* program.TIER_size */
    uint64_t staging_bytes;  /* set aside of the tier */
    uint64_t headroom_bytes; /* likewise, unless a size is asked */
    uint64_t ever_bytes;     /* were there no other program or pool */
};

/* The headroom is that of `of_manager`, and the "program." keys are those of `of_program`. */
struct spw_budget spw_find_budget(const struct spw_settings *of_manager,
                                  const struct spw_settings *of_program, enum spw_tier tier,
                                  uint64_t tier_bytes, uint64_t staging_bytes);

/* Adds the remedy to the planner's account of what does not fit, and gives -E2BIG. */
int spw_refuse_for_good(const struct spw_budget budgets[SPW_TIERS], struct spw_shortage shortage);

#endif
