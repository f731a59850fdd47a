/* Saying why a transfer failed, or is late. */
#include <stdio.h>

#include "base/thread.h"
#include "spillway.h"
#include "transfer/chunk.h"

/* A request that has taken less is no news. */
#define STALL_NS (10 * SPW_NS_PER_MS)

int spw_mover_explain(struct spw_mover *mover, const struct spw_transfer *transfer,
                      const char *tensor)
{
    char quoted[SPW_MESSAGE_BYTES / 2];

    snprintf(quoted, sizeof quoted, "'%s'", tensor);
    if (spw_is_disk_link(transfer->failed_link))
        return spw_disk_explain(&transfer->fault, quoted);
    spw_device_status(mover->device);
    return spw_fail(transfer->status, "cannot copy %s: %s", quoted, spw_last_error());
}

struct spw_laggard spw_mover_find_laggard(struct spw_mover *mover)
{
    struct spw_laggard laggard = {0};

    pthread_mutex_lock(&mover->lock);
    uint64_t now_ns = spw_now_ns();
    for (int link = SPW_LINK_DISK_READ; link <= SPW_LINK_DISK_WRITE; link++)
        for (unsigned i = 0; i < mover->lines[link].chunk_count; i++) {
            const struct spw_chunk *chunk = &mover->lines[link].chunks[i];
            const struct spw_disk_io *io = &chunk->io;

            if (!chunk->transfer || !spw_is_disk_link(chunk->link) ||
                now_ns - chunk->leg_start_ns <= laggard.waited_ns)
                continue;
            laggard = (struct spw_laggard){now_ns - chunk->leg_start_ns, io->writes, ""};
            snprintf(laggard.path, sizeof laggard.path, "%.*s", (int)sizeof laggard.path - 1,
                     io->lent.file ? io->lent.file->path : io->drive->file.path);
        }
    for (const struct spw_blocking_call *call = mover->calls; call; call = call->next)
        if (now_ns - call->start_ns > laggard.waited_ns) {
            laggard = (struct spw_laggard){now_ns - call->start_ns, true, ""};
            snprintf(laggard.path, sizeof laggard.path, "%s", call->path);
        }
    pthread_mutex_unlock(&mover->lock);
    return laggard;
}

int spw_mover_blame_stall(struct spw_mover *mover, int status)
{
    struct spw_laggard laggard = spw_mover_find_laggard(mover);

    if (status != -ETIMEDOUT || laggard.waited_ns < STALL_NS)
        return status;
    return spw_fail(status, "%s; the drive of '%s' has left a %s unanswered for %.3g s",
                    spw_last_error(), laggard.path, laggard.writes ? "write" : "read",
                    (double)laggard.waited_ns / 1e9);
}
