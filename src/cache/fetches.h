/* Gets and prefetches. Those that want one block from disk at the same time share a read. */
#ifndef SPW_CACHE_FETCHES_H
#define SPW_CACHE_FETCHES_H

#include "cache/cache.h"

/* A get never waits for room: without any, its block stays where it is. */
void spw_get_start(struct spw_job *job);

/* As spw_puts_admit(). */
bool spw_prefetches_admit(struct spw_cache *cache, bool gives_up);

/* Adds the jobs to `taken` that have not begun and that the filter picks. They hold nothing. */
void spw_fetches_take_back(struct spw_cache *cache, spw_task_filter *filter, const void *context,
                           struct spw_queue *taken);

/* Starts those that wait for their turn at the disk. */
void spw_reads_start(struct spw_cache *cache);

#endif
