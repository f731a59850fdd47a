/*
 * A double that stands between the rigs and the library, as a patient caller would. It gives each
 * call that waits a timeout that is often too short, and repeats the call after that, or after an
 * error that the weather explains. So the rigs, which expect no error, run unchanged.
 */
#ifndef TESTS_SOAK_PATIENCE_H
#define TESTS_SOAK_PATIENCE_H

#include "soak/soak.h"

struct patience {
    uint64_t seed;
    bool gives_up;             /* it gives -ECANCELED in place of repeating a call */
    const char *_Atomic *call; /* gets the name of the call that the thread is in, or NULL */
};

extern _Thread_local struct patience patience;

#endif
