/* Plays steps on a program that records, and knows what each of its keys must hold. */
#ifndef TESTS_RECORD_PLAYER_H
#define TESTS_RECORD_PLAYER_H

#include "learn/worker.h"
#include "support/rig.h"

/* A key is one letter. a-f are const, s-u state, i-j inputs, x-z outputs and the others temps. */
enum { KEYS = 26, MOST_MOVES = 6, MOST_KEY_BYTES = 400000, MOST_BODIES = 512 };

enum spw_tensor_kind kind_of_key(char key);

/* An operand. A size of 0 stands for that of the live key. */
struct move {
    char key, view_of;
    uint32_t access;
    uint64_t size_bytes;
    uint64_t view_offset_bytes;
};

struct live_key {
    char *bytes; /* NULL unless it is live */
    uint64_t size_bytes;
    spw_tensor handle;
    bool is_const; /* its bytes are */
    bool is_state;
};

struct player {
    spw_manager *manager;
    spw_program *program;
    spw_frame *frame;
    struct worker worker;
    uint64_t seed;
    uint64_t timeout_ns; /* calls that miss it are repeated, unless it `gives_up` */
    bool gives_up;
    struct live_key keys[KEYS];
    char *lasting[KEYS];
    char *bodies[MOST_BODIES]; /* and contents; freed when the next iteration begins */
    size_t body_count;
};

/* Takes the settings of its manager. */
struct player player_open(const char *kind, const char *settings);
void player_close(struct player *player);

/* The same on a manager that others use. Set `manager` and `timeout_ns`, and zero the rest. */
void player_enter(struct player *player, const spw_options *options);
void player_leave(struct player *player);

/* In a new frame, which has no state. */
void player_reopen(struct player *player);

void player_begin(struct player *player);

/* The moves end with one whose key is 0. After a success the step's work is launched and it ends.
 */
int player_step(struct player *player, const struct move *moves);
#define PLAY(player, ...) player_step(player, (const struct move[]){__VA_ARGS__, {0}})

void player_end(struct player *player);
void player_abandon(struct player *player);

/* Gives the status of reading a live key back, and fails the test if that gives a wrong byte. */
int player_read_back(struct player *player, char key);

static inline struct live_key *player_key(struct player *player, char key)
{
    return &player->keys[key - 'a'];
}

static inline uint64_t player_number(const struct player *player, const char *name)
{
    return program_number(player->program, name);
}

#endif
