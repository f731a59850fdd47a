/*
 * A runner is one frame of a program that learns. It gives each tensor its slot in the plan where
 * that is certainly safe, and else a block of the pool, so it is right whatever the caller does.
 *
 * It keeps a clock in the plan's positions, and one rule: every tensor that is in a slot has the
 * position before the clock in its planned lifetime. The plan keeps any two such tensors apart.
 */
#ifndef SPW_LEARN_RUNNER_H
#define SPW_LEARN_RUNNER_H

#include "learn/learner.h"
#include "plan/extents.h"

/* What a key stands for in this frame. One cache line. */
struct spw_binding {
    char *data;
    uint64_t size_bytes;
    const struct spw_slot *first_slot;
    const struct spw_slot *next_slot; /* if `round` is the runner's; else it starts over */
    const char *name;                 /* "" until the frame has met the key */
    uint32_t round;
    uint32_t origin;
    uint32_t sole_end; /* its slot's end, if it is the only name of bytes in one; else SPW_NONE */
    uint8_t kind;
    uint8_t permits;        /* the accesses that it allows; 0 unless it is live */
    uint8_t alignment_bits; /* of state */
    bool is_view;
    union {
        uint64_t capacity_bytes; /* of state */
        struct spw_share *share; /* of a const tensor */
    };
};

/* How many of each the iteration had before the open step. */
struct spw_step_start {
    size_t mentions, births, views;
};

struct spw_runner {
    struct spw_learner *learner;
    struct spw_pool *pool;
    struct spw_lane lane;
    uint64_t first_handle;
    SPW_ARRAY(struct spw_binding) bindings; /* by tensor */
    struct spw_name_index by_name;

    /* Past its count, `episode.mentions` is as earlier iterations left it, which predicts keys. */
    struct spw_episode episode;
    SPW_ARRAY(uint32_t) views; /* that the iteration has made */
    struct spw_step_start step_start;
    uint32_t round; /* counts iterations */
    uint32_t steps, clock, deaths;
    uint32_t *due; /* by position: how many tensors in slots must have gone by then */
    size_t filled_count;
    bool departed;

    struct spw_blueprint *blueprint;
    uint64_t edition;
    bool is_frozen;
    struct spw_share *buffer;
    char *plain_buffer; /* its address, unless births need more than that: zeros or checks */
    bool wants_buffer;
    bool is_bare;                    /* the iteration does without it, and without kept blocks */
    uint32_t bare_count, bare_spell; /* how many to come will too, and the latest such run */
    bool has_turn;                   /* it will go back when the iteration ends */
    bool has_shared_buffer;          /* with a held output, so the next iteration needs another */
    struct spw_share **kept;         /* by slot */

    struct spw_fence uploads; /* after the latest from the caller's memory */
};

int spw_runner_open(struct spw_learner *learner, void *stream, struct spw_runner **runner);
void spw_runner_close(struct spw_runner *runner);

int spw_runner_begin(struct spw_runner *runner);
int spw_runner_end(struct spw_runner *runner, uint64_t timeout_ns);
int spw_runner_abandon(struct spw_runner *runner, uint64_t timeout_ns);

int spw_runner_begin_step(struct spw_runner *runner, struct spw_operand *operands, size_t count,
                          uint64_t timeout_ns);
int spw_runner_end_step(struct spw_runner *runner);

/* Takes back the step that has just begun. */
void spw_runner_undo_step(struct spw_runner *runner);

int spw_runner_release(struct spw_runner *runner, spw_tensor tensor);

/* Gives -ENODATA unless the tensor is live. */
int spw_runner_find(struct spw_runner *runner, spw_tensor tensor, struct spw_binding **binding);

void *spw_runner_data(struct spw_runner *runner, spw_tensor tensor);

int spw_runner_list_extents(const struct spw_runner *runner, struct spw_extents *extents);

/* Gives one more owner's part in a live output's bytes, or in a copy, and says where they are. */
int spw_runner_share_output(struct spw_runner *runner, const struct spw_binding *output,
                            uint64_t timeout_ns, struct spw_share **share, char **data);

#endif
