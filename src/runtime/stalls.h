/* How long the steps of a program's frames have waited for their tensors. Thread-safe. */
#ifndef SPW_RUNTIME_STALLS_H
#define SPW_RUNTIME_STALLS_H

#include <pthread.h>

#include "base/histogram.h"

struct spw_stalls {
    pthread_mutex_t lock;
    struct spw_histogram histogram;
};

static inline void spw_stalls_add(struct spw_stalls *stalls, uint64_t waited_ns)
{
    pthread_mutex_lock(&stalls->lock);
    spw_histogram_add(&stalls->histogram, waited_ns);
    pthread_mutex_unlock(&stalls->lock);
}

static inline struct spw_histogram spw_stalls_read(struct spw_stalls *stalls)
{
    pthread_mutex_lock(&stalls->lock);
    struct spw_histogram histogram = stalls->histogram;
    pthread_mutex_unlock(&stalls->lock);
    return histogram;
}

#endif
