/* Threads that make every call of a cache at random, and hold each answer against the history. */
#ifndef TESTS_CACHE_MODEL_USER_H
#define TESTS_CACHE_MODEL_USER_H

#include "cache/model_history.h"

/* Returns when all have taken their steps and hold nothing. Gives how many blocks they checked. */
uint64_t run_users(const struct scene *scene, struct history *history, unsigned step_count,
                   uint64_t seed);

#endif
