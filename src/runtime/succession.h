/* Putting a plan in force: a program's first, or the one that its replanner offers. */
#ifndef SPW_RUNTIME_SUCCESSION_H
#define SPW_RUNTIME_SUCCESSION_H

#include "page/inventory.h"
#include "runtime/replay.h"

/* Sets up all that goes with `program->schedule`, in the estate as it was reserved for that. */
int spw_install_first_plan(struct spw_program *program);

/* The program's executors are at rest, and the inventory has taken over their tensors. */
struct spw_handover {
    struct spw_inventory *inventory;
    struct spw_stock *const *stocks;       /* by tensor of the new plan; only const ones count */
    struct spw_executor *const *executors; /* by frame; NULL where none is open */
    uint64_t deadline_ns;                  /* for growing the spill file */
};

/*
 * Makes the offer the program's plan, for the executors to start cold on once the tensors have
 * migrated. Nothing moves yet. After a failure the old plan is intact, and the offer still stands.
 */
int spw_install_offer(struct spw_program *program, const struct spw_handover *handover);

/* Ends an offer that could not be installed, and gives 0. After -ETIMEDOUT it gives only that. */
int spw_decline_offer(struct spw_program *program, int status);

/* Has the replay look up where things are in the program's plan, which is new. */
void spw_take_bearings(struct spw_replay *replay);

#endif
