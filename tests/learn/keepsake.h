/* A held output, with the bytes that it must keep. */
#ifndef TESTS_LEARN_KEEPSAKE_H
#define TESTS_LEARN_KEEPSAKE_H

#include "learn/actor.h"

/* All zero holds nothing. */
struct keepsake {
    spw_output *output;
    char *bytes;
    uint64_t size_bytes;
};

int keepsake_hold(struct actor *actor, char key, struct keepsake *keepsake);

/* Reads it back, has the worker check it in place, and releases it behind that, come what may. */
int keepsake_release(struct keepsake *keepsake, struct worker *worker);

char *keepsake_data(const struct keepsake *keepsake);

#endif
