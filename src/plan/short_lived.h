/* The static layout of temps and inputs. It takes a search, so drafts share it. */
#ifndef SPW_PLAN_SHORT_LIVED_H
#define SPW_PLAN_SHORT_LIVED_H

#include "plan/draft.h"

/* The latest layout, and what it was made for. All zero is none; free() its offsets when done. */
struct spw_short_lived {
    bool early_inputs;
    uint64_t granule_bytes;
    uint64_t *offsets; /* by tensor */
    struct spw_packing packing;
};

/* Gives them slots in the compute tier. Early inputs have theirs from the first step on. */
int spw_settle_short_lived(struct spw_draft *draft, bool early_inputs,
                           struct spw_short_lived *latest);

#endif
