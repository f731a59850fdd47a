/* What a schedule's places stand for: the addresses of its segments, and the checksums. */
#ifndef SPW_RUNTIME_STORAGE_H
#define SPW_RUNTIME_STORAGE_H

#include "page/estate.h"
#include "plan/schedule.h"

/*
 * Each tier's grounds hold the shared segment, then each frame's two segments in turn. But state
 * and outputs that must always reside come before all that, where no other plan would move them.
 */
struct spw_storage {
    struct spw_manager *manager;
    const struct spw_estate *estate;
    const struct spw_schedule *schedule;
    uint32_t frame_count;
    enum spw_tier compute_tier;
    uint64_t fixed_bytes; /* of those, at the start of each kept segment in the compute tier */
    uint64_t disk_shared_address, disk_frames_address; /* a later plan has these apart */
    /* A unit has one version on disk at a time, so its checksum need not follow its place. */
    uint64_t *checksums;       /* the const tensors', then each frame's; NULL if they are off */
    uint64_t *first_checksums; /* by tensor, within those */
    uint64_t shared_checksum_count, frame_checksum_count;
};

/* Close it also after a failure; all zero can be. */
int spw_storage_open(struct spw_storage *storage, const struct spw_estate *estate,
                     const struct spw_schedule *schedule, uint32_t frame_count);
void spw_storage_close(struct spw_storage *storage);

/* As spw_address_of(), for a place that is not the caller's memory or file. */
uint64_t spw_storage_address(const struct spw_storage *storage, uint32_t frame,
                             struct spw_place place);

/* Where a piece of `tensor` lies for this frame. It is not an input that the caller still has. */
struct spw_endpoint spw_storage_locate(const struct spw_storage *storage, uint32_t frame,
                                       uint32_t tensor, struct spw_piece piece);

#endif
