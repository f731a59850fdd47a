/* What the cache does behind its callers: writing due blocks, and moving cold ones to the host. */
#ifndef SPW_CACHE_BEHIND_H
#define SPW_CACHE_BEHIND_H

#include "cache/cache.h"

/* Both are true if they got anywhere. With `gives_up`, the first block does even without room. */
bool spw_behind_write(struct spw_cache *cache, bool gives_up);
bool spw_behind_sink(struct spw_cache *cache, bool gives_up);

/* A write has ended. It frees the job. */
void spw_behind_finish(struct spw_job *job, int status);

/*
 * The write of a block that is present may have been lost, for the cause in this thread's message.
 * True if it has given up its sectors, to be written again from memory. Otherwise it is deleted.
 */
bool spw_behind_undo(struct spw_cache *cache, struct spw_block *block, int status);

/* Makes the blocks due again that could not be written. */
void spw_behind_retry(struct spw_cache *cache);

#endif
