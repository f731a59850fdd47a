/* Writing lent state back to the caller's memory and files. */
#ifndef SPW_RUNTIME_FLUSH_H
#define SPW_RUNTIME_FLUSH_H

#include "plan/graph.h"
#include "transfer/chore.h"

struct spw_replay;

/* How far a frame's flush has come, so that a call that timed out can be taken up again. */
struct spw_flush {
    struct spw_flush_course {
        uint32_t written_count, synced_count; /* tensors that each pass has been through */
        uint64_t written_bytes;               /* of the next one */
        uint64_t sent_bytes;                  /* that follow, and may still be on their way */
        int status;                           /* of the latest failure */
    } course;
    char message[SPW_MESSAGE_BYTES];
    uint32_t edition; /* of the state */
    struct spw_chore sync;
};

void spw_flush_init(struct spw_flush *flush, const struct spw_graph *graph);

/* The state may have changed. */
static inline void spw_flush_start_over(struct spw_flush *flush)
{
    flush->course = (struct spw_flush_course){0};
    flush->edition++;
}

int spw_flush(struct spw_replay *replay, uint64_t deadline_ns);

#endif
