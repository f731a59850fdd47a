/* A pool, and the calls that the rest of the library makes on one. */
#ifndef SPW_POOL_POOL_H
#define SPW_POOL_POOL_H

#include "base/latch.h"
#include "base/thread.h"
#include "manager/manager.h"
#include "pool/backlog.h"
#include "pool/caches.h"
#include "pool/regions.h"

enum { SPW_MAX_HOLDER_NAME_BYTES = 128 };

/* Number 0 is for blocks that name none. A few of the rest are the library's own. */
enum { SPW_MAX_HOLDERS = 1024 };

struct spw_holder {
    char *name;
    bool is_ours; /* its blocks go with a program or an output, so they are no leak */
};

struct spw_tally {
    uint64_t allocations, frees;
};

struct spw_pool {
    /* Fixed once it is open. */
    unsigned process_epoch;
    bool is_watched;          /* by the sanitizer */
    uint64_t small_bytes;     /* the largest block that comes from a slab; 0 in a tiny pool */
    uint64_t cacheable_bytes; /* the same, unless blocks have a redzone */
    uint64_t redzone_bytes;
    enum spw_tier tier;
    struct spw_manager *manager; /* NULL if there is no memory behind it */
    struct spw_device *device;

    /* The lock guards all that follows. These three can also be read without it. */
    _Atomic uint32_t holder_count;
    struct spw_caches caches;
    struct spw_slabs slabs;

    struct spw_latch lock;
    struct spw_ranges ranges; /* a live block's note is the size asked for; its tag, the holder */
    uint64_t slabless_count;  /* allocations to come for which no slab is cut */
    struct spw_tree line;     /* of those who wait, by arrival */
    struct spw_tally tallies[SPW_CLASSES]; /* apart from those of the caches */
    struct spw_backlog backlog;
    struct spw_regions regions;
    SPW_ARRAY(void *) shares; /* every one that was made */
    struct spw_share *spare_shares;
    uint64_t arrivals, waits, exhaustions, next_report_ns;
    struct spw_holder holders[SPW_MAX_HOLDERS];

    struct spw_tenant tenant;
    atomic_uint references; /* the caller's, and each program's and output's */
};

/* Gives -ECHILD in a forked child. */
int spw_pool_check_process(const struct spw_pool *pool);

void spw_pool_retain(struct spw_pool *pool);
void spw_pool_release(struct spw_pool *pool);

int spw_pool_find_holder(struct spw_pool *pool, const char *name, bool is_ours, uint32_t *holder);

struct spw_need {
    uint64_t size_bytes;      /* more than 0 */
    uint64_t alignment_bytes; /* a power of two, and at least SPW_UNIT_BYTES */
    uint64_t timeout_ns;
    struct spw_lane lane; /* that all use of the block is ordered in, if it is a stream */
    uint32_t holder;
    bool overtakes;             /* those in line may be waiting for what this caller holds */
    bool is_quiet;              /* the caller has another way, so failing is no exhaustion */
    bool is_luxury;             /* it is not even worth reclaiming for */
    uint64_t recall_timeout_ns; /* if it is longer: for caches to yield, but not for others */
};

int spw_pool_serve(struct spw_pool *pool, const struct spw_need *need, void **block);

/* Frees a block behind the lane's work. It cannot fail: if need be it waits for that work. */
void spw_pool_retire(struct spw_pool *pool, void *block, struct spw_lane lane);

struct spw_pressure {
    uint64_t backlog_bytes; /* freed, but still in use on streams */
    uint64_t room_bytes;    /* all that is not live, that included, however it is scattered */
    bool has_line;
};

struct spw_pressure spw_pool_pressure(struct spw_pool *pool);

struct spw_remedy {
    char text[160];
};

/* For a pool that can never have this much: which options to raise, and to what at least. */
struct spw_remedy spw_pool_remedy(const struct spw_pool *pool, uint64_t size_bytes);

/* A block with several owners, each in a lane of its own. The last to leave frees it. */
struct spw_share {
    atomic_uint owners; /* one that has left counts until its lane's work is done */
    void *block;
    struct spw_share *next_spare;
};

/* The caller, who had the block, becomes the first owner. */
int spw_pool_share(struct spw_pool *pool, void *block, struct spw_share **share);

/* Like spw_pool_retire(). Does nothing to NULL. */
void spw_pool_leave_share(struct spw_pool *pool, struct spw_share *share, struct spw_lane lane);

#endif
