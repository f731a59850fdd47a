/* A program: its declaration and, once it has started, all that its frames share. */
#ifndef SPW_RUNTIME_PROGRAM_H
#define SPW_RUNTIME_PROGRAM_H

#include "learn/learner.h"
#include "plan/whereabouts.h"
#include "replan/replanner.h"
#include "runtime/adoption.h"
#include "runtime/budget.h"
#include "runtime/filling.h"
#include "runtime/stalls.h"
#include "runtime/storage.h"

/* All that replaying a step takes, in the commonest case. */
struct spw_cue {
    const struct spw_use *uses;
    const struct spw_place *bindings;
    uint32_t scanned_count; /* of its uses; any more are found by a search */
    bool is_plain; /* no copy waits for it or it for one, and nothing is zeroed or checked */
};

struct spw_program {
    atomic_uint references; /* the caller's and each frame's */
    struct spw_graph graph;

    /* Set when it starts, by planning, learning or recording, and fixed from then on. */
    struct spw_manager *manager;
    bool zeroes, checks;
    struct spw_learner *learner;   /* if it learns, and then it has none of the rest */
    struct spw_recorder *recorder; /* if it records */

    struct spw_estate estate;
    uint32_t frame_count;
    struct spw_replanner *replanner; /* NULL if the plan never changes */
    struct spw_stalls stalls;

    /* These change under this lock, for those who read them without a visit. */
    pthread_mutex_t plan_lock;
    struct spw_schedule schedule;
    struct spw_whereabouts whereabouts;
    struct spw_storage storage;
    struct spw_cue *cues; /* by step, and then one that is not plain */
    _Atomic uint64_t migrated_bytes;

    /* For one that is declared. */
    pthread_mutex_t lock;
    struct spw_adoption adoption;
    struct spw_replay **replays; /* by frame; NULL where none is open */
    struct spw_filling consts;
    unsigned loads_running;
    bool sealed; /* an iteration has begun, so const tensors can no longer change */
};

/* Either may be NULL, which is an error. */
int spw_program_check_can_start(const struct spw_program *program,
                                const struct spw_manager *manager);

void spw_program_start(struct spw_program *program, struct spw_manager *manager,
                       const struct spw_settings *settings);

/* The machine that it is to be planned for, with the budgets that others leave it now. */
struct spw_machine spw_program_machine(struct spw_manager *manager,
                                       const struct spw_settings *settings,
                                       struct spw_budget budgets[SPW_TIERS]);

/* Where the steps of a frame with this stream run. */
struct spw_lane spw_program_lane(const struct spw_program *program, void *stream);

/* Fails unless the program has started, and belongs to this process. */
int spw_program_check_started(const struct spw_program *program);

/* Fails if it learns or records, since its frames then change its graph. */
int spw_program_check_declared(const struct spw_program *program, const char *call);

int spw_program_check_unplanned(const struct spw_program *program);

/* Gives back all that starting took, also after it has failed half way. */
void spw_program_drop_plan(struct spw_program *program);

#endif
