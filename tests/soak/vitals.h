/* What the process holds at a quiet point, and whether that grows. */
#ifndef TESTS_SOAK_VITALS_H
#define TESTS_SOAK_VITALS_H

#include <stdio.h>

#include "soak/soak.h"

enum vital {
    VITAL_HEAP,
    VITAL_RESIDENT,
    VITAL_MAPPINGS,
    VITAL_THREADS,
    VITAL_CREW_THREADS,
    VITAL_DESCRIPTORS,
    VITALS
};

struct vitals {
    uint64_t values[VITALS];
};

/* Before any thread starts: keeps the allocator from growing for reasons of its own. */
void vitals_prepare(void);

struct vitals vitals_take(void);
void vitals_print(FILE *stream, const struct vitals *vitals);

/* Fails unless the process holds no more than it did `before`. Nothing is open at either point. */
struct vitals vitals_check_return(const struct vitals *before);

/*
 * For points at which programs are open, and hold more at some than at others. Fails if the least
 * of the last quarter is above the most of the first half. False if there are too few to tell.
 */
bool vitals_check_trend(const struct vitals *points, size_t count);

#endif
