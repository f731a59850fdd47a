/* How long an arena takes to open, phase by phase. */
#ifndef TOOLS_SWAP_OPENING_H
#define TOOLS_SWAP_OPENING_H

#include "swap/axes.h"

enum phase {
    PHASE_POPULATE, /* mapping, binding and faulting in */
    PHASE_LOCK,
    PHASE_GPU,  /* registering it with CUDA */
    PHASE_RING, /* starting io_uring for a drive, which registers it too */
    PHASE_OPEN, /* all of those, and the checks between */
    PHASE_CLOSE,
    PHASES
};

struct opening {
    uint64_t pages, node, mapped_bytes; /* what it got; the node may be NO_VALUE */
    uint64_t phase_ns[PHASES];          /* NO_VALUE for one that it did not go through */
};

/*
 * Opens and closes an arena of host.size as a manager would, for a device.kind that is not auto.
 * Fails if it does not get the pages or the node that the settings name.
 */
int opening_time(const struct spw_settings *settings, struct opening *opening);

#endif
