/*
 * How a declared program changes its plan. Whoever relies on the plan pays it a visit: a frame for
 * each iteration, and for each call between those. An offer is adopted by the first to come when
 * nobody else is there. If that fails or times out, the next visitor goes on with it.
 */
#ifndef SPW_RUNTIME_ADOPTION_H
#define SPW_RUNTIME_ADOPTION_H

#include "runtime/migration.h"

struct spw_program;

/* All zero has no visitors. The program's lock guards the first three. */
struct spw_adoption {
    pthread_cond_t changed;
    unsigned visitors;
    bool is_exclusive; /* the one visitor has the rest to itself */

    struct spw_stock **stocks; /* as for spw_migrate(); NULL unless tensors are on the move */
    struct spw_inventory inventory;
    struct spw_migration migration;
};

enum spw_visit_purpose {
    SPW_TO_LOOK,  /* leaves tensors that are on the move as they are */
    SPW_TO_WRITE, /* sees them home */
    SPW_TO_RUN    /* and adopts an offer */
};

/* These do nothing if the plan never changes. Leave only after a visit that has succeeded. */
int spw_visit_plan(struct spw_program *program, enum spw_visit_purpose purpose,
                   uint64_t deadline_ns);
void spw_leave_plan(struct spw_program *program);

/* A visit to run, unless that would take any time. */
bool spw_visit_plan_at_once(struct spw_program *program);

/* During a visit: the stock of a tensor that is on the move, or else NULL. */
struct spw_stock *spw_adoption_stock(const struct spw_program *program, uint32_t frame,
                                     uint32_t tensor);

/* During a visit: the frame is closing, and its tensors need not move. */
void spw_adoption_forget_frame(struct spw_program *program, uint32_t frame);

/* Drops any tensors that are on the move. */
void spw_adoption_end(struct spw_program *program);

#endif
