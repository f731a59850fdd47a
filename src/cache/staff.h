/* All of a cache's threads, and how much each kind takes on. These calls come without the lock. */
#ifndef SPW_CACHE_STAFF_H
#define SPW_CACHE_STAFF_H

#include "cache/cache.h"

/* Once its tiers are open. */
int spw_cache_hire(struct spw_cache *cache);

/* No task is under way. It is allowed if hiring failed, or never began. */
void spw_cache_dismiss(struct spw_cache *cache);

#endif
