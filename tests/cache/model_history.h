/*
 * What several threads did to each key, and so what a reader may find there. A change is stale once
 * another has ended that began after it ended, or that came later in its batch. Thread-safe.
 */
#ifndef TESTS_CACHE_MODEL_HISTORY_H
#define TESTS_CACHE_MODEL_HISTORY_H

#include <pthread.h>

#include "base/array.h"
#include "cache/model_scene.h"

/* A put, or with no version, a delete. Times are ticks, and UINT64_MAX until they come. */
struct change {
    model_version version;
    uint64_t batch; /* the tick before its call */
    uint64_t called, ended, stale;
};

struct history {
    pthread_mutex_t lock;
    uint64_t clock;
    SPW_ARRAY(struct change) changes[MOST_KEYS];
};

/* Every key starts absent. */
void history_begin(struct history *history);
void history_end(struct history *history);

uint64_t history_tick(struct history *history);

/* Before the call that makes the change. The rest take the number that it gives. */
size_t history_add(struct history *history, unsigned key, model_version version, uint64_t batch);

/* That call has returned. */
void history_called(struct history *history, unsigned key, size_t number);
void history_ended(struct history *history, unsigned key, size_t number, bool took_effect);

/* A bit for each version that a reader may have found who began at that tick. */
uint64_t history_versions(struct history *history, unsigned key, uint64_t since);

/* Whether every call that changes the key had returned by then. */
bool history_is_quiet(struct history *history, unsigned key, uint64_t since);

#endif
