/* The faults that a soak injects, and which errors they explain. One thread makes the weather. */
#ifndef TESTS_SOAK_WEATHER_H
#define TESTS_SOAK_WEATHER_H

#include "soak/soak.h"

enum fault {
    FAULT_SHORT_TRANSFER,
    FAULT_READ_ERROR,
    FAULT_WRITE_ERROR,
    FAULT_FULL_DISK,
    FAULT_FLIPPED_BIT,
    FAULT_STALL,
    FAULT_VANISHED_DRIVE,
    FAULT_RETIREMENT,
    FAULTS
};

extern const char *const fault_names[FAULTS];

/* How often each was seen to take effect: mostly by a call that failed for it. */
uint64_t weather_hits(enum fault fault);
bool weather_has_hit_all(void);

/* Chooses the faults of a round, which may be none. No others explain an error until the next. */
void weather_forecast(uint64_t *seed);

/* Brings spells of them for about this long, and ends calm. */
void weather_run(uint64_t *seed, uint64_t duration_ns);

/* Both are thread-safe. Whether a fault of this round gives this error; if so, that is a hit. */
bool weather_explains(int status, const char *message);

/* For an error that comes with no message. */
bool weather_may_give(int status);

/* A manager's log. */
void weather_log(void *context, const char *message);

#endif
