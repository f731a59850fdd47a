/*
 * An actor runs a frame beside a model of it, in which each tensor is a plain heap block. Whatever
 * a step reads is compared with the model, and whatever it writes is new.
 *
 * A key is one letter, which gives its kind: i and j are inputs, s and t state, v and w const,
 * x, y and z outputs, and the rest temps. Calls give the status of the first thing that failed.
 */
#ifndef TESTS_LEARN_ACTOR_H
#define TESTS_LEARN_ACTOR_H

#include "learn/stage.h"

enum { KEYS = 26, MAX_MOVES = 8, MAX_BODIES = 512 };

/* One operand. What the tensors that are live would not allow is left out of it. */
struct move {
    char key, source; /* the second is 0 unless it is to be a view */
    bool goes_by_handle;
    uint32_t access; /* a birth is written, whatever this says */
    uint64_t size_bytes, offset_bytes, alignment_bytes;
};

/* The bytes of one birth, or of a const or state tensor. */
struct body {
    char key;
    bool is_unmanaged;
    char *bytes, *data;
};

struct role {
    struct body *body; /* NULL unless it is live */
    uint64_t offset_bytes, size_bytes;
    bool is_view;
};

struct cast {
    struct role roles[KEYS];
};

struct actor {
    struct stage *stage;
    struct worker worker;
    spw_frame *frame;
    uint64_t seed;
    bool expects_zeros, owns_outputs, keeps_state_size;

    struct cast cast;
    spw_tensor handles[KEYS];
    char *addresses[KEYS]; /* where each key was last */
    struct body lasting[KEYS], bodies[MAX_BODIES];
    size_t body_count;
    uint32_t releases; /* keys that go with the open step, as bits */
    char *contents;
    uint64_t contents_bytes;
};

enum spw_tensor_kind kind_of(char key);

/* The first makes no call to Spillway, and leaves the frame to the caller. Closing is for both. */
struct actor *actor_create(struct stage *stage, uint64_t seed);
struct actor *actor_open(struct stage *stage, uint64_t seed);
void actor_close(struct actor *actor);

int actor_begin(struct actor *actor);
int actor_begin_step(struct actor *actor, const struct move *moves, size_t count,
                     uint64_t timeout_ns);
/* Adds an operand that is wrong. Gives 0 if the step is refused for that. */
int actor_botch_step(struct actor *actor, const struct move *moves, size_t count);
int actor_end_step(struct actor *actor);
/* Does nothing unless the key can be released. */
int actor_release(struct actor *actor, char key);
int actor_end(struct actor *actor);
int actor_abandon(struct actor *actor);

static inline struct role *role_of(struct actor *actor, char key)
{
    return &actor->cast.roles[key - 'a'];
}

static inline spw_tensor handle_of(const struct actor *actor, char key)
{
    return actor->handles[key - 'a'];
}

static inline char *address_of(const struct actor *actor, char key)
{
    return actor->addresses[key - 'a'];
}

#endif
