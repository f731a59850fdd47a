/* Seeded iterations that repeat, shrink, grow, branch, end early and are abandoned. */
#ifndef TESTS_RECORD_TAKE_H
#define TESTS_RECORD_TAKE_H

#include "record/player.h"

struct take {
    uint64_t seed;
    uint64_t percent;     /* of the sizes of temps, inputs and outputs */
    uint64_t state_bytes; /* that state has at least */
    int branch_at, stop_at;
    bool abandons;
};

struct take usual_take(uint64_t seed);

/* Often the usual one. State that grows in it grows in the usual one too. */
struct take vary_take(struct take *usual, uint64_t *seed);

/* Runs one iteration, and runs it again if it has read a tensor later than was planned. */
void play_take(struct player *player, const struct take *take);

#endif
