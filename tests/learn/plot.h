/* A seeded iteration, and the many shapes that it takes when a caller strays from it. */
#ifndef TESTS_LEARN_PLOT_H
#define TESTS_LEARN_PLOT_H

#include "learn/keepsake.h"

enum { MAX_SCENES = 20, KEEPSAKES = 4, CONST_BYTES = 5000 };

struct scene {
    char released_before; /* a key, or 0 */
    struct move moves[MAX_MOVES];
    size_t move_count;
};

struct plot {
    struct scene scenes[MAX_SCENES];
    size_t scene_count;
};

struct plot random_plot(uint64_t seed);

/* With other sizes and alignments, steps skipped and reordered, and releases late or missing. */
struct plot vary_plot(const struct plot *plot, uint64_t seed);

/* Runs one iteration. */
int plot_run(struct actor *actor, const struct plot *plot);

/*
 * Runs a variation, in which steps may fail and which may be abandoned. Then swaps some keepsakes
 * for its outputs; `bystander` has the last use of those that go.
 */
int plot_improvise(struct actor *actor, const struct plot *plot,
                   struct keepsake keepsakes[KEEPSAKES], struct worker *bystander);

#endif
