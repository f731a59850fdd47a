/* Threads that make every call of a cache at random, and hold each answer against the history. */
#ifndef TESTS_CACHE_MODEL_USER_H
#define TESTS_CACHE_MODEL_USER_H

#include <stdatomic.h>

#include "cache/model_history.h"

/* For the test's fdatasync() to obey. It is set only while users run. */
extern atomic_bool model_syncs_fail;

/* Returns when all have taken their steps and hold nothing. Gives how many blocks they checked. */
uint64_t run_users(const struct scene *scene, struct history *history, unsigned step_count,
                   uint64_t seed);

#endif
