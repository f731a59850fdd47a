/* A pool over one range of addresses with no memory behind them, to study its placement. */
#ifndef SPW_POOL_UNBACKED_H
#define SPW_POOL_UNBACKED_H

#include "spillway.h"

/* Its one region starts here. */
#define SPW_UNBACKED_START (UINT64_C(1) << 40)

/* `size_bytes` is a multiple of 4096, up to 2^62. The public calls work on it, and close it. */
int spw_pool_open_unbacked(uint64_t size_bytes, spw_pool **pool);

#endif
