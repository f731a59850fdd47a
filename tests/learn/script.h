/*
 * Iterations in a few characters. Semicolons part the steps, and spaces the operands:
 *
 *     a=1000     is born with this size, and written        a      is read
 *     b=10<a+4   is a view of a from byte 4 on              a*     is written too
 *     a=10@4096  is aligned                                 a-     is released with the step
 *     a=10?      is unmanaged                               !a     is released before the step
 */
#ifndef TESTS_LEARN_SCRIPT_H
#define TESTS_LEARN_SCRIPT_H

#include "learn/actor.h"

/* Begins the first step of `*script`, and moves that on to the next, or to NULL. */
int script_begin_step(struct actor *actor, const char **script, uint64_t timeout_ns);

int script_run_steps(struct actor *actor, const char *script);
int script_run(struct actor *actor, const char *script);

/* Runs one whole iteration and awaits the plan, or fails the test. Gives its overflows. */
uint64_t play(struct actor *actor, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For a stage with one actor. */
struct actor *solo_open(enum site site, const char *settings);
void solo_close(struct actor *actor);

#endif
