/*
 * The one owner of a tier, which grants every reservation in it. Thread-safe. Unless a call says
 * otherwise, it recalls the loans that are in its way, so its caller holds no pool's latch.
 */
#ifndef SPW_MANAGER_TIER_H
#define SPW_MANAGER_TIER_H

#include <pthread.h>

#include "base/ranges.h"
#include "transfer/chore.h"

/* One that holds room which it may not be using, such as a pool. */
struct spw_tenant {
    void (*give_back)(struct spw_tenant *tenant);
    struct spw_tenant *next;
};

/* What caches have borrowed; see loans.h. Guarded by the owner's `lock`. */
struct spw_loan_book {
    struct spw_borrower *borrowers;
    struct spw_tier_loan *loans;
    uint64_t borrowed_bytes;
    unsigned pause_count; /* nothing is lent unless it is 0 */

    /* Recalls take turns. The turn is taken before a borrower's lock, and that before `lock`. */
    const struct spw_tier_claim *turn_holder;
    pthread_cond_t turn_ended;
    uint64_t turn_count;
};

struct spw_tier_owner {
    enum spw_tier tier;
    uint64_t size_bytes; /* 0 if the tier is absent */
    /* What backs it, by tier. Device memory and disk space are only taken as they are reserved. */
    struct spw_device *device; /* on the host too, which it has registered in pieces */
    char *arena;
    struct spw_disk *disk;
    /* On disk. The mover is set before the first reservation. */
    const char *path;
    struct spw_mover *mover;
    uint64_t grown_bytes; /* that the files have; guarded by `lock` */

    pthread_mutex_t lock;
    struct spw_ranges ranges; /* on host and disk; each device reservation is an allocation */
    struct spw_range *lowest; /* of those */
    uint64_t reserved_bytes, peak_bytes; /* loans apart */
    uint64_t staging_bytes; /* at its start, for good; set before the manager is shared */
    struct spw_loan_book lending;

    struct spw_chore growth; /* which never runs under `lock`, as a drive may stall it */

    pthread_mutex_t tenants_lock; /* taken before any tenant's own, and those before `lock` */
    struct spw_tenant *tenants;
};

struct spw_reservation {
    struct spw_endpoint start; /* sector-aligned */
    uint64_t size_bytes;
};

struct spw_tier_usage {
    uint64_t reserved_bytes, peak_bytes;
    uint64_t available_bytes; /* the most that one reservation could take */
    uint64_t borrowed_bytes;
};

/* The fields above `lock` are set, and the rest are zero. */
int spw_tier_open(struct spw_tier_owner *owner);
void spw_tier_close(struct spw_tier_owner *owner);

/* On host and disk, sizes are whole sectors. Gives -EAGAIN if that much is not available. */
int spw_tier_reserve(struct spw_tier_owner *owner, uint64_t size_bytes,
                     struct spw_reservation *reservation);

/* Likewise, but waits no longer for loans. Gives -ETIMEDOUT if the disk has not grown by then. */
int spw_tier_reserve_by(struct spw_tier_owner *owner, uint64_t size_bytes, uint64_t deadline_ns,
                        struct spw_reservation *reservation);

/* Lengthens one on the host. Gives -EAGAIN unless that much is free right after it. */
int spw_tier_extend(struct spw_tier_owner *owner, struct spw_reservation *reservation,
                    uint64_t extra_bytes, uint64_t deadline_ns);

/* Memory for blocks that callers use, so it never straddles two registered pieces. */
struct spw_region_request {
    uint64_t block_bytes, alignment_bytes; /* it holds such a block; the size is whole sectors */
    uint64_t wanted_bytes;                 /* and is this large, as far as there is room */
    uint64_t most_bytes;
};

/* It recalls nothing. Gives -EAGAIN if there is no room for the block. */
int spw_tier_reserve_region(struct spw_tier_owner *owner, const struct spw_region_request *request,
                            struct spw_reservation *reservation);

/* Likewise, but it recalls as much as the block needs. */
int spw_tier_claim_region(struct spw_tier_owner *owner, const struct spw_region_request *request,
                          uint64_t deadline_ns, struct spw_reservation *reservation);

/* Brackets a wait for room, so that what comes free meanwhile is not lent. They nest. */
void spw_tier_pause_lending(struct spw_tier_owner *owner);
void spw_tier_resume_lending(struct spw_tier_owner *owner);

/* The largest block that a region of up to `most_bytes` could hold, were the tier empty. */
uint64_t spw_tier_largest_block(const struct spw_tier_owner *owner, uint64_t alignment_bytes,
                                uint64_t most_bytes);

/* Does nothing to an empty reservation, and leaves any other empty. */
void spw_tier_release(struct spw_tier_owner *owner, struct spw_reservation *reservation);

struct spw_tier_usage spw_tier_usage(struct spw_tier_owner *owner);

void spw_tier_add_tenant(struct spw_tier_owner *owner, struct spw_tenant *tenant);
void spw_tier_remove_tenant(struct spw_tier_owner *owner, struct spw_tenant *tenant);

/* Has every tenant but `asker`, which may be NULL, give back what it does not use. */
void spw_tier_reclaim(struct spw_tier_owner *owner, const struct spw_tenant *asker);

#endif
