/* Puts are given room in the order that they came, and those of a batch take effect in order. */
#ifndef SPW_CACHE_PUTS_H
#define SPW_CACHE_PUTS_H

#include "cache/cache.h"

/* True if any left the line. With `gives_up`, the first does so even if it has no room. */
bool spw_puts_admit(struct spw_cache *cache, bool gives_up);

/* Its bytes have been moved, or it has failed. */
void spw_put_finish(struct spw_job *job);

#endif
