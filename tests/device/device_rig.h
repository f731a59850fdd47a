/* What the device's tests share. Uses no CUDA call, so it links with either runtime. */
#ifndef TESTS_DEVICE_DEVICE_RIG_H
#define TESTS_DEVICE_DEVICE_RIG_H

#include <semaphore.h>
#include <stdatomic.h>

#include "device/device.h"
#include "device/follower.h"
#include "support/test.h"

#define DEVICE_RIG_BYTES (16 * SPW_MIB)

/* A device with DEVICE_RIG_BYTES of memory, and a registered arena of the same size. */
struct device_rig {
    struct spw_device *device;
    char *memory, *arena;
    uint64_t piece_count;
    struct spw_fallbacks fallbacks;
};

/* The rig starts all zero, but for `fallbacks.strict`. Close it even if this fails. */
int device_rig_open(struct device_rig *rig, enum spw_device_kind kind, int index);
void device_rig_close(struct device_rig *rig);

/* Copy between any host memory and the rig's device memory, and wait. Give the copy's status. */
int device_rig_upload(struct device_rig *rig, uint64_t offset, const void *from, uint64_t bytes);
int device_rig_download(struct device_rig *rig, void *to, uint64_t offset, uint64_t bytes);

/* A deadline that only a hang would miss. */
uint64_t device_rig_patience(void);

/* Takes one from the semaphore, or fails the test if that hangs. */
void device_rig_take(sem_t *semaphore);

void device_pattern_fill(void *data, uint64_t size_bytes, uint64_t seed);
bool device_pattern_matches(const void *data, uint64_t size_bytes, uint64_t seed);

/* A copy that the test can wait for. */
struct watched_copy {
    struct spw_device_copy copy;
    sem_t enqueued_or_done, done;
    uint64_t ticket; /* 0 if it was never enqueued */
    int status;
};

void watched_copy_submit(struct watched_copy *watched, struct spw_device *device,
                         enum spw_direction direction, void *to, const void *from,
                         uint64_t size_bytes);
uint64_t watched_copy_ticket(struct watched_copy *watched);
int watched_copy_finish(struct watched_copy *watched);

/* The context of mark_log_add(), for a follower whose marks count from 0. Starts all zero. */
struct mark_log {
    _Atomic uint64_t count, out_of_order_count, failed_count;
};

spw_mark_reached mark_log_add;

/* A kernel that holds up its stream until `semaphore` is posted, or for as long as a hang takes. */
void hold_stream(void *semaphore);

#endif
