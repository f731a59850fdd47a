#include "transfer/carry.h"

#include <semaphore.h>
#include <string.h>

#include "base/array.h"

struct awaited {
    struct spw_transfer transfer;
    sem_t done;
};

static void post(struct spw_transfer *transfer)
{
    sem_post(&SPW_CONTAINER(transfer, struct awaited, transfer)->done);
}

int spw_carry(struct spw_mover *mover, const char *tensor, struct spw_endpoint from,
              struct spw_endpoint to, uint64_t size_bytes)
{
    if (spw_is_host_memory(from) && spw_is_host_memory(to)) {
        memcpy(to.memory, from.memory, size_bytes);
        return 0;
    }

    struct awaited awaited = {
        .transfer = {from, to, size_bytes, spw_mover_take_turn(mover, 0), .done = post}};
    sem_init(&awaited.done, 0, 0);
    spw_mover_submit(mover, &awaited.transfer);
    while (sem_wait(&awaited.done))
        continue; /* a signal interrupted it */
    sem_destroy(&awaited.done);
    return awaited.transfer.status ? spw_mover_explain(mover, &awaited.transfer, tensor) : 0;
}
