/* A program: its declaration and, once planned, all that its frames share. */
#ifndef SPW_RUNTIME_PROGRAM_H
#define SPW_RUNTIME_PROGRAM_H

#include "runtime/filling.h"
#include "runtime/storage.h"

struct spw_program {
    atomic_uint references; /* the caller's and each frame's */
    struct spw_graph graph;

    /* Set by planning, and fixed from then on. */
    struct spw_manager *manager;
    struct spw_schedule schedule;
    struct spw_storage storage;
    uint32_t frame_count;

    pthread_mutex_t lock;
    bool *frames_taken;
    struct spw_filling consts;
    unsigned loads_running;
    bool sealed; /* an iteration has begun, so const tensors can no longer change */
};

/* Fails unless the program is planned, and belongs to this process. */
int spw_program_check_planned(const struct spw_program *program);

int spw_program_check_unplanned(const struct spw_program *program);

/* Gives back all that planning took, also after it has failed half way. */
void spw_program_drop_plan(struct spw_program *program);

#endif
