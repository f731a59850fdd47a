/* Reads a log, and works out which of its records still hold. */
#ifndef SPW_STORE_REPLAY_H
#define SPW_STORE_REPLAY_H

#include "base/sort.h"
#include "store/log.h"

/* Mapped, so that the system gets it back whatever the heap does. Only what is touched counts. */
struct spw_scratch {
    void *data;
    uint64_t size_bytes;
};

struct spw_replay {
    bool was_closed;
    uint64_t damaged_pages, lost_records;
    uint32_t record_count;

    struct spw_scratch pages;   /* the sound ones, side by side */
    struct spw_scratch entries; /* pointers into those, in the order of writing */
    struct spw_scratch order;   /* the entries that hold, by last use */
    uint32_t page_count, entry_count;
    uint32_t first_trusted; /* a lost removal may have been meant for any entry before it */
};

/* Keeps the records of the slots whose bits are set in `spaces`. Free it after a failure too. */
int spw_replay_log(struct spw_replay *replay, const struct spw_log *log, unsigned spaces);
void spw_replay_free(struct spw_replay *replay);

/* Least recently used first. It stops at a status that is not 0. */
int spw_replay_visit(const struct spw_replay *replay,
                     int (*visit)(void *context, const struct spw_record *record), void *context);

#endif
