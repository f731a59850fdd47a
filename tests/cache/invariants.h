/* Looks inside a cache, and recomputes what it keeps count of. Thread-safe, and allowed at any
 * time. */
#ifndef TESTS_CACHE_INVARIANTS_H
#define TESTS_CACHE_INVARIANTS_H

#include <stdbool.h>

#include "spillway.h"

/* The first condition that does not hold, or NULL. */
const char *cache_broken_invariant(spw_cache *cache);

/* Likewise, for a cache that must hold nothing once its work behind has ended. */
const char *cache_leftover(spw_cache *cache);

/* Whether a commit has taken up the key's block, if it has one. */
bool cache_has_recorded(spw_cache *cache, struct spw_key key);

#endif
