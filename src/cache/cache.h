/*
 * The inside of a cache. One lock guards it, and every decision is made under that lock; crews only
 * move bytes. Work that needs room waits in line, holding no thread, until spw_cache_pump() finds
 * some. Calls in this folder need the lock, unless they say.
 */
#ifndef SPW_CACHE_CACHE_H
#define SPW_CACHE_CACHE_H

#include "cache/commits.h"
#include "cache/flights.h"
#include "cache/index.h"
#include "cache/memory.h"
#include "cache/requests.h"
#include "cache/writes.h"
#include "manager/manager.h"

/* Apart, so that neither a stalled drive nor a slow stream holds up a hit in memory. */
enum spw_crew_kind { SPW_COPIERS, SPW_READERS, SPW_WRITERS, SPW_STREAM_WATCHERS, SPW_CREWS };

struct spw_cache_counts {
    uint64_t bytes, disk_blocks;
    uint64_t hits[SPW_TIERS], misses, puts, duplicates, evictions, corrupt_blocks, shared_reads;
    uint64_t reads, read_bytes, writes, written_bytes, skipped_writes, failed_writes;
    uint64_t yielded_bytes, leases;
    struct spw_histogram get_latency, put_latency;
};

/*
 * A flush waits for what was put before it, and not for what is put meanwhile. So each unfinished
 * put and each due block counts towards an epoch, and an epoch begins once the last but one is
 * empty.
 */
struct spw_epochs {
    uint64_t current;
    uint64_t open_counts[2];
};

struct spw_cache {
    spw_manager *manager;
    struct spw_settings settings;
    uint32_t space;

    pthread_mutex_t lock;
    pthread_cond_t changed; /* after each pump, while anybody is in a hurry */
    unsigned hurry_count;   /* of callers who wait for writes */
    bool is_closing;
    bool has_reordered; /* since the open, so that a store has its blocks' ages wrong */

    struct spw_index index;
    struct spw_ranking *ranking;
    struct spw_tree shadows;                       /* by the blocks that replaced them */
    struct spw_cache_memory memory[SPW_TIER_DISK]; /* by tier */
    struct spw_sectors sectors;
    struct spw_writes writes;
    struct spw_commits commits;
    struct spw_epochs epochs;

    struct spw_requests requests;
    struct spw_tree leases;
    uint64_t leased_disk_bytes; /* at least: a block counts if it was on disk when it was leased */
    struct spw_queue waiting_puts, waiting_prefetches, waiting_reads;
    struct spw_tree readings; /* the jobs that read from disk, by block */
    unsigned filling_count;   /* of puts into memory and moves to the host, under way */
    unsigned fetching_count;  /* of gets and prefetches that hold a block */
    struct spw_load reads, prefetches;
    uint64_t patience_ns; /* until when those in line wait for gets to end */

    struct spw_road road;
    struct spw_flights flights;
    struct spw_crew crews[SPW_CREWS];
    struct spw_bounce windows;

    /* One of these two holds the sectors. */
    struct spw_reservation scratch;
    struct spw_store *store;
    struct spw_lent_file store_file;

    struct spw_cache_counts counts;
};

static inline bool spw_cache_has_disk(const struct spw_cache *cache)
{
    return cache->sectors.capacity.disk_bytes;
}

static inline struct spw_block *spw_cache_find(const struct spw_cache *cache, struct spw_key key)
{
    return spw_index_find(&cache->index, cache->space, key);
}

/* Checks a caller's cache, and takes its lock. */
int spw_cache_enter(struct spw_cache *cache);

/* Pumps, and lets go of the lock. */
void spw_cache_leave(struct spw_cache *cache);

/* Starts all that can be started. It must follow whatever may have made room or work. */
void spw_cache_pump(struct spw_cache *cache);

/* Gives those in line for room their full patience, if it was empty. Call it before joining. */
void spw_cache_join_line(struct spw_cache *cache);

/* Has no write linger, and `changed` signalled, until the caller counts `hurry_count` down again.
 */
void spw_cache_hurry(struct spw_cache *cache);

/* As spw_cache_flush(), for a caller in a hurry. */
int spw_cache_flush_locked(struct spw_cache *cache, uint64_t deadline_ns);

int spw_check_keys(const struct spw_key *keys, uint64_t count);

void spw_cache_end_leases(struct spw_cache *cache);

/* A borrower's `recall`. It takes the lock. */
void spw_cache_yield(struct spw_borrower *borrower, const char *start, uint64_t size_bytes,
                     uint64_t deadline_ns);

#endif
