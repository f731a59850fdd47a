#include "device/device_rig.h"

#include <sys/mman.h>
#include <time.h>

#include "base/array.h"
#include "base/thread.h"

enum { PATIENCE_S = 20 };

int device_rig_open(struct device_rig *rig, enum spw_device_kind kind, int index)
{
    rig->arena =
        mmap(NULL, DEVICE_RIG_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(rig->arena, MAP_FAILED);

    int status = spw_device_open(kind, index, &rig->device);
    if (!status)
        status = spw_device_allocate(rig->device, DEVICE_RIG_BYTES, (void **)&rig->memory);
    if (!status)
        status = spw_device_register(rig->device, rig->arena, DEVICE_RIG_BYTES, &rig->fallbacks,
                                     &rig->piece_count);
    return status;
}

void device_rig_close(struct device_rig *rig)
{
    if (rig->memory)
        spw_device_free(rig->device, rig->memory);
    spw_device_close(rig->device);
    if (rig->arena)
        munmap(rig->arena, DEVICE_RIG_BYTES);
}

int device_rig_upload(struct device_rig *rig, uint64_t offset, const void *from, uint64_t bytes)
{
    struct watched_copy watched;

    watched_copy_submit(&watched, rig->device, SPW_TO_DEVICE, rig->memory + offset, from, bytes);
    return watched_copy_finish(&watched);
}

int device_rig_download(struct device_rig *rig, void *to, uint64_t offset, uint64_t bytes)
{
    struct watched_copy watched;

    watched_copy_submit(&watched, rig->device, SPW_FROM_DEVICE, to, rig->memory + offset, bytes);
    return watched_copy_finish(&watched);
}

uint64_t device_rig_patience(void)
{
    return spw_deadline(PATIENCE_S * SPW_NS_PER_S);
}

static bool take_patiently(sem_t *semaphore)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_S;
    while (sem_timedwait(semaphore, &deadline))
        if (errno != EINTR)
            return false;
    return true;
}

void device_rig_take(sem_t *semaphore)
{
    if (!take_patiently(semaphore))
        fail_now("nothing happened for %d seconds", PATIENCE_S);
}

void hold_stream(void *semaphore)
{
    take_patiently(semaphore);
}

void device_pattern_fill(void *data, uint64_t size_bytes, uint64_t seed)
{
    for (uint64_t offset = 0; offset < size_bytes; offset += sizeof(uint64_t)) {
        uint64_t word = random_next(&seed);

        memcpy((char *)data + offset, &word, spw_min(sizeof word, size_bytes - offset));
    }
}

bool device_pattern_matches(const void *data, uint64_t size_bytes, uint64_t seed)
{
    for (uint64_t offset = 0; offset < size_bytes; offset += sizeof(uint64_t)) {
        uint64_t word = random_next(&seed);
        uint64_t word_bytes = spw_min(sizeof word, size_bytes - offset);

        if (memcmp((const char *)data + offset, &word, word_bytes) != 0)
            return false;
    }
    return true;
}

static void note_enqueued(struct spw_device_copy *copy, uint64_t ticket)
{
    struct watched_copy *watched = SPW_CONTAINER(copy, struct watched_copy, copy);

    watched->ticket = ticket;
    sem_post(&watched->enqueued_or_done);
}

static void note_done(struct spw_device_copy *copy, int status)
{
    struct watched_copy *watched = SPW_CONTAINER(copy, struct watched_copy, copy);

    watched->status = status;
    sem_post(&watched->enqueued_or_done);
    sem_post(&watched->done);
}

void watched_copy_submit(struct watched_copy *watched, struct spw_device *device,
                         enum spw_direction direction, void *to, const void *from,
                         uint64_t size_bytes)
{
    *watched = (struct watched_copy){
        .copy = {direction, to, from, size_bytes, .enqueued = note_enqueued, .done = note_done}};
    sem_init(&watched->enqueued_or_done, 0, 0);
    sem_init(&watched->done, 0, 0);
    spw_device_submit(device, &watched->copy);
}

uint64_t watched_copy_ticket(struct watched_copy *watched)
{
    device_rig_take(&watched->enqueued_or_done);
    return watched->ticket;
}

int watched_copy_finish(struct watched_copy *watched)
{
    device_rig_take(&watched->done);
    return watched->status;
}

void mark_log_add(void *context, uint64_t mark, int status)
{
    struct mark_log *log = context;

    log->out_of_order_count += mark != log->count;
    log->failed_count += status != 0;
    log->count++;
}
