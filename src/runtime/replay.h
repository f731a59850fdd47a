/* A replay is one frame of a planned program. The frame has checked that each call is in order. */
#ifndef SPW_RUNTIME_REPLAY_H
#define SPW_RUNTIME_REPLAY_H

#include "plan/extents.h"
#include "runtime/executor.h"
#include "runtime/flush.h"
#include "runtime/program.h"
#include "runtime/timekeeper.h"

struct spw_replay {
    struct spw_program *program;
    uint32_t index; /* among the program's frames */
    struct spw_lane lane;
    struct spw_executor *executor;
    uintptr_t segments[SPW_SEGMENTS]; /* where they start in the tier that steps compute from */
    uintptr_t fixed_start;            /* and the part of the kept one that no plan moves */
    uint64_t fixed_bytes;
    struct spw_filling state;
    const void **inputs;               /* by tensor; NULL until it is set for an iteration */
    SPW_ARRAY(uint32_t) needed_inputs; /* the tensors that must be */

    spw_tensor first_handle;
    const struct spw_cue *cues; /* the program's */
    uint32_t steps_run;         /* of the latest iteration */
    bool takes_care;            /* of plain steps too: they are timed, or it is not launched */
    bool has_begun, is_running;
    bool is_launched; /* the executor has the iteration, and the frame visits the plan for it */
    bool has_outputs; /* of an iteration that has ended */
    struct spw_timekeeper timekeeper;
    struct spw_flush flush;
};

int spw_replay_open(struct spw_program *program, void *stream, struct spw_replay **replay);
void spw_replay_close(struct spw_replay *replay);

int spw_replay_set_input(struct spw_replay *replay, spw_tensor tensor, const void *data);
int spw_replay_observe(struct spw_replay *replay, spw_observer *observe, void *context);
int spw_replay_begin(struct spw_replay *replay);
int spw_replay_end(struct spw_replay *replay, uint64_t timeout_ns);

/* An iteration that began with a plan due, or a copy aside, gets going with its first step. */
int spw_replay_launch(struct spw_replay *replay, uint64_t deadline_ns);

/* The inline calls below leave all but the commonest case to these. */
int spw_replay_begin_any_step(struct spw_replay *replay, uint64_t timeout_ns);
int spw_replay_end_any_step(struct spw_replay *replay);
void *spw_replay_find_any_data(const struct spw_replay *replay, spw_tensor tensor);

static inline bool spw_replay_is_plain(const struct spw_replay *replay)
{
    return !replay->takes_care && replay->cues[replay->steps_run].is_plain;
}

static inline int spw_replay_begin_step(struct spw_replay *replay, uint64_t timeout_ns)
{
    if (SPW_LIKELY(spw_replay_is_plain(replay)))
        return 0;
    return spw_replay_begin_any_step(replay, timeout_ns);
}

static inline int spw_replay_end_step(struct spw_replay *replay)
{
    if (SPW_UNLIKELY(!spw_replay_is_plain(replay)))
        return spw_replay_end_any_step(replay);
    replay->steps_run++;
    return 0;
}

static inline char *spw_replay_memory(const struct spw_replay *replay, struct spw_place place)
{
    if (SPW_UNLIKELY(place.offset < replay->fixed_bytes) && place.segment == SPW_SEGMENT_KEPT)
        return (char *)(replay->fixed_start + place.offset);
    return (char *)(replay->segments[place.segment] + place.offset);
}

static inline void *spw_replay_data(const struct spw_replay *replay, spw_tensor tensor)
{
    const struct spw_cue *cue = &replay->cues[replay->steps_run];

    for (uint32_t i = 0; i < cue->scanned_count; i++)
        if (cue->uses[i].tensor == tensor - replay->first_handle)
            return spw_replay_memory(replay, cue->bindings[i]);
    return spw_replay_find_any_data(replay, tensor);
}

int spw_replay_list_extents(const struct spw_replay *replay, struct spw_extents *extents);

/* Ends the open step without knowing whether its work was launched. */
int spw_replay_give_up_step(struct spw_replay *replay);
int spw_replay_abandon(struct spw_replay *replay, uint64_t timeout_ns);

#endif
