/*
 * A double that records the writes, syncs and changes of length of one file, fails them on request,
 * and rebuilds what a power cut at any moment could have left. Thread-safe while it records.
 */
#ifndef TESTS_STORE_TAPE_H
#define TESTS_STORE_TAPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What becomes of the events that no finished sync covers. */
enum tape_fate {
    TAPE_ALL_LOST,
    TAPE_ALL_KEPT,
    TAPE_LAST_KEPT,
    TAPE_SOME_KEPT,
    TAPE_TORN, /* in pieces of 512 bytes */
    TAPE_FATE_COUNT
};

/* The file is empty. */
void tape_start(const char *path);

/* Event number `position` gives EIO. A write does its first half, and a sync covers nothing. */
void tape_fail_at(size_t position);

/* The number of events so far. */
size_t tape_position(void);
size_t tape_stop(void);

/* Makes the file what it could be after a cut just before event number `position`. */
void tape_cut(size_t position, enum tape_fate fate, uint64_t *seed);

void tape_free(void);

#endif
