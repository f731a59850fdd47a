/* A manager, a cache in it and the caller's buffers, as each of the cache's benchmarks has them. */
#ifndef TOOLS_CACHE_BENCH_TESTBED_H
#define TOOLS_CACHE_BENCH_TESTBED_H

#include "config/settings.h"
#include "progress.h"
#include "watchdog.h"

/* Zero but for the first three is one that is closed. One that is open must not move. */
struct testbed {
    spw_options *options;
    uint64_t stall_timeout_ns;
    struct progress progress;

    spw_manager *manager;
    struct watchdog watchdog;
    spw_cache *cache;
    spw_pool *pool; /* that has the buffers, or NULL if the heap does */
    char *buffers;
};

/* Sets an option to a number. */
int testbed_set(struct testbed *testbed, const char *key, uint64_t value);

/* Space for so many blocks, with enough to spare that a lack of it evicts none. */
uint64_t testbed_room_for(uint64_t block_count, uint64_t block_bytes);

/* Gives the blocks so much disk, unless the options or a store that exists have settled that. */
int testbed_default_disk(struct testbed *testbed, uint64_t size_bytes);

/* Refuses a size that is set, but holds no block. Call it before any size is made to fit. */
int testbed_check_sizes(const struct testbed *testbed, uint64_t block_bytes);

/* Sets a size of memory to 0, with a notice if the user gave it another. */
int testbed_leave_out(struct testbed *testbed, const char *key);

/* Gives the cache no memory. A store that exists gives -EINVAL, as its blocks would be evicted. */
int testbed_use_disk_alone(struct testbed *testbed);

/* What the options give the cache of a device. */
uint64_t testbed_device_bytes(const struct testbed *testbed);

/* Opens the manager, with a device only if one is sized. Close it after a failure too. */
int testbed_open(struct testbed *testbed);

/* Aligned, and in huge pages where there are any. With `in_arena`, they are of the host tier. */
int testbed_take_buffers(struct testbed *testbed, uint64_t size_bytes, bool in_arena);

/* Each benchmark has a namespace for each block size. */
int testbed_open_cache(struct testbed *testbed, const char *benchmark, uint64_t block_bytes);
int testbed_close_cache(struct testbed *testbed);

/* Closes all that is open. Gives `status` with its message, or if that is 0 the cache's. */
int testbed_close(struct testbed *testbed, int status);

/* Prints a notice in place of the line of progress. */
void testbed_notice(struct testbed *testbed, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
