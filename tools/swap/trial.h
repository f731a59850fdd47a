/* One timed run of blocks along a path, through the library's mover. */
#ifndef TOOLS_SWAP_TRIAL_H
#define TOOLS_SWAP_TRIAL_H

#include "swap/latency.h"
#include "swap/rig.h"

/* No more blocks start once either limit is met, in either direction. One of them must be set. */
struct trial {
    enum swap_path path;
    uint64_t block_bytes;   /* any size from 1 on: each block is one transfer */
    uint64_t total_bytes;   /* rounded up to whole blocks; the areas wrap around. 0 is no limit */
    uint64_t time_ns;       /* 0 is no limit */
    unsigned in_flight;     /* blocks in each direction, or 0 for enough to fill the link's queue */
    bool both_ways;         /* the opposite path runs too */
    uint64_t checked_bytes; /* about how much of the target to check afterwards, or 0 for all */
};

struct trial_figures {
    uint64_t moved_bytes, elapsed_ns, bytes_per_s;
    uint64_t p50_ns, p99_ns; /* of a block, from its submission to its end */
    unsigned in_flight;      /* fewer than were asked for if the total is small, or if: */
    bool is_cramped;         /* the target has no room for that many */
};

struct trial_result {
    struct trial_figures forth, back; /* the latter is the opposite path's, or all zero */
    double cpu_s_per_gb;              /* of the whole process, for 10^9 bytes in any direction */
};

/*
 * Gives -ENODEV if the rig lacks a tier and -E2BIG if a block does not fit one, which leave it
 * usable, -EBADMSG for wrong bytes, or the error of a transfer.
 */
int trial_run(struct swap_rig *rig, const struct trial *trial, struct trial_result *result);

/* How many blocks it keeps in flight, given room and a large total. */
uint64_t trial_in_flight(const struct trial *trial, struct spw_chunking chunking);

/* For baselines that are measured the same way: figures but for `in_flight`, and the CPU clock. */
struct trial_figures trial_figures_of(const struct latencies *latencies, uint64_t block_bytes,
                                      uint64_t elapsed_ns);
uint64_t trial_cpu_ns(void);

#endif
