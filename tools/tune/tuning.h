/* The settings that are searched, and which of them are worth trying. */
#ifndef TOOLS_TUNE_TUNING_H
#define TOOLS_TUNE_TUNING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tuning {
    uint64_t chunk_bytes, depth;
    uint64_t threads; /* 0 for auto */
    bool sqpoll, iopoll;
};

enum knob { KNOB_CHUNK, KNOB_DEPTH, KNOB_THREADS, KNOB_SQPOLL, KNOB_IOPOLL, KNOBS };

/* Such as "disk.chunk_size". */
extern const char *const knob_keys[KNOBS];

struct value_text {
    char text[256];
};

/* As the option takes it. */
struct value_text tuning_value(const struct tuning *tuning, enum knob knob);

bool tunings_equal(const struct tuning *a, const struct tuning *b);

/* What one drive has in flight in one direction. Staging grows with it. */
static inline uint64_t tuning_flight_bytes(const struct tuning *tuning)
{
    return tuning->chunk_bytes * tuning->depth;
}

struct space {
    struct tuning defaults; /* with the values of the knobs that are held */
    bool is_held[KNOBS];
    bool has_rings; /* or else the engine is plain threads, of which it takes many */
    uint64_t most_threads, most_flight_bytes;
};

enum { MOST_RIVALS = 36 };

/* The leader, and then tunings that differ from it: the most promising first. */
struct rivals {
    struct tuning items[MOST_RIVALS];
    size_t count;
};

/* Each adds to rivals that have their leader. */
void rivals_add_threads(const struct space *space, struct rivals *rivals);
void rivals_add_queues(const struct space *space, struct rivals *rivals);
void rivals_add_polling(const struct space *space, struct rivals *rivals);

#endif
