/* Runs a planned program through the public API, checking all that each step reads. */
#ifndef TOOLS_RUN_REPLAY_H
#define TOOLS_RUN_REPLAY_H

#include "progress.h"
#include "run/compute.h"

struct replay_tensor;

struct replay {
    spw_program *program; /* it has no views */
    struct compute *compute;
    enum verify verify;
    struct progress *progress; /* or NULL */

    spw_frame *frame;
    struct replay_tensor *tensors;
    size_t tensor_count, step_count;
    char *buffer;
    uint64_t iterations;
    uint64_t mismatches; /* reads of a tensor that found a wrong byte */
    char first_mismatch[256];
};

/* Opens a frame and loads const and state tensors. Set the first four fields, and zero the rest. */
int replay_open(struct replay *replay);

/* Also after replay_open() has failed. */
void replay_close(struct replay *replay);

/* With full verification, also reads the outputs back and checks them. */
int replay_iteration(struct replay *replay);

/* Reads back and checks the state and outputs that the last iteration left. */
int replay_check_results(struct replay *replay);

#endif
