/* A frame: one caller's run of a program. */
#ifndef SPW_RUNTIME_FRAME_H
#define SPW_RUNTIME_FRAME_H

#include "learn/runner.h"
#include "runtime/recorder.h"
#include "runtime/replay.h"

/* Each is a bit, so that a call can allow several. */
enum spw_phase {
    SPW_BETWEEN_ITERATIONS = 1,
    SPW_BETWEEN_STEPS = 2,
    SPW_IN_STEP = 4,
    SPW_HALF_ABANDONED = 8
};

/* Likewise, by how the program came by its plan. */
enum spw_frame_kinds {
    SPW_PLANNED = 1,
    SPW_LEARNING = 2,
    SPW_RECORDING = 4,
    SPW_BY_KEY = SPW_LEARNING | SPW_RECORDING,
    SPW_ANY_FRAME = SPW_PLANNED | SPW_BY_KEY
};

struct spw_frame {
    struct spw_program *program;
    unsigned process_epoch;
    enum spw_phase phase;
    enum spw_frame_kinds kind;
    bool checks;
    /* It has one of these, by its kind. A recorder is the program's. */
    struct spw_replay *replay;
    struct spw_runner *runner;
    struct spw_recorder *recorder;
    struct spw_extents extents; /* kept, so that listing them again allocates nothing */
    spw_output *unheld;         /* one that failed, and whose room a copy may still be writing */
};

void spw_frame_explain_refusal(const struct spw_frame *frame, unsigned phases, const char *call);

/* Fails unless the frame is this process's, of one of `kinds` and in one of `phases`. */
static inline int spw_frame_check(const struct spw_frame *frame, enum spw_frame_kinds kinds,
                                  unsigned phases, const char *call)
{
    if (SPW_LIKELY(frame && frame->process_epoch == spw_process_epoch() && frame->phase & phases &&
                   kinds & frame->kind))
        return 0;
    spw_frame_explain_refusal(frame, phases, call);
    return frame && frame->process_epoch != spw_process_epoch() ? -ECHILD : -EINVAL;
}

#endif
