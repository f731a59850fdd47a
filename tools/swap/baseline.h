/* What a program would do without Spillway: one blocking call for each block. */
#ifndef TOOLS_SWAP_BASELINE_H
#define TOOLS_SWAP_BASELINE_H

#include "swap/trial.h"

struct copier {
    uint64_t slot_count;                      /* of the source, which is taken in passes */
    int (*begin_pass)(struct copier *copier); /* optional, and not timed */
    int (*copy)(struct copier *copier, uint64_t slot);
};

/* Heeds the trial's block size and limits. */
int baseline_run(struct copier *copier, const struct trial *trial, struct trial_result *result);

/*
 * Reads a file of its own in the rig's first directory, after dropping it from the page cache.
 * `file` starts as all zero, and keeps that file for later calls. Gives -ENOTSUP where there is no
 * directory or no drive behind it.
 */
int baseline_pread(struct swap_rig *rig, struct spw_spill_file *file, const struct trial *trial,
                   struct trial_result *result);

/* cudaMemcpy() on a path between host and device, with memory from malloc() or cudaHostAlloc(). */
int baseline_cuda(struct swap_rig *rig, bool is_pinned, const struct trial *trial,
                  struct trial_result *result);

#endif
