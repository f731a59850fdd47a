/* The static layout of temps and inputs. It takes a search, so drafts share it. */
#ifndef SPW_PLAN_SHORT_LIVED_H
#define SPW_PLAN_SHORT_LIVED_H

#include "plan/seating.h"

enum spw_statics {
    SPW_BOUND_STATIC, /* only those that must stay put */
    SPW_SMALL_STATIC, /* and the small ones */
    SPW_ALL_STATIC,
    SPW_EARLY_INPUTS, /* all, with inputs from the first step on, so that they load ahead */
    SPW_STATICS
};

/* The latest layout for one of those choices. All zero is none; free() its offsets when done. */
struct spw_short_lived {
    uint64_t granule_bytes;
    uint64_t *offsets; /* by tensor */
    struct spw_packing packing;
};

/* Gives them slots in the compute tier. Those that the caller forces out never get one. */
int spw_settle_short_lived(struct spw_seating *seating, enum spw_statics statics,
                           struct spw_short_lived *latest);

#endif
