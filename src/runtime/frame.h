/* A frame: one caller's run of a program. */
#ifndef SPW_RUNTIME_FRAME_H
#define SPW_RUNTIME_FRAME_H

#include "runtime/executor.h"
#include "runtime/program.h"

/* Each is a bit, so that a call can allow several. */
enum spw_phase { SPW_BETWEEN_ITERATIONS = 1, SPW_BETWEEN_STEPS = 2, SPW_IN_STEP = 4 };

struct spw_frame {
    struct spw_program *program;
    uint32_t index; /* among the program's frames */
    struct spw_executor *executor;
    struct spw_filling state;
    const void **inputs;               /* by tensor; NULL until it is set for an iteration */
    SPW_ARRAY(uint32_t) needed_inputs; /* the tensors that must be */

    enum spw_phase phase;
    uint32_t steps_run; /* of the latest iteration */
    uint64_t iterations_begun;
};

/* Fails unless the frame belongs to this process, and is in one of `phases`. */
int spw_frame_check(const struct spw_frame *frame, unsigned phases, const char *call);

#endif
