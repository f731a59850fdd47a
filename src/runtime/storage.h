/* What a schedule's places stand for: the reservations behind its segments, and the checksums. */
#ifndef SPW_RUNTIME_STORAGE_H
#define SPW_RUNTIME_STORAGE_H

#include "manager/manager.h"
#include "plan/schedule.h"

/* Each reservation holds the shared segment, then each frame's two segments in turn. */
struct spw_storage {
    struct spw_manager *manager;
    const struct spw_schedule *schedule;
    struct spw_reservation reservations[SPW_TIERS];
    /* A block has one version on disk at a time, so its checksum need not follow its place. */
    uint64_t *checksums;       /* the const tensors', then each frame's; NULL if they are off */
    uint64_t *first_checksums; /* by tensor, within those */
    uint64_t shared_checksum_count, frame_checksum_count;
};

int spw_storage_reserve(struct spw_storage *storage, struct spw_manager *manager,
                        const struct spw_schedule *schedule, uint32_t frame_count);

/* Does nothing to storage that is all zero. */
void spw_storage_release(struct spw_storage *storage);

/* Where a piece of `tensor` lies for this frame. It is not an input that the caller still has. */
struct spw_endpoint spw_storage_locate(const struct spw_storage *storage, uint32_t frame,
                                       uint32_t tensor, struct spw_piece piece);

#endif
