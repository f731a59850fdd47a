#include "disk/disk_rig.h"

#include <sys/mman.h>

static void io_done(struct spw_disk_io *io, int status)
{
    struct watched_io *watched = SPW_CONTAINER(io, struct watched_io, io);

    watched->status = status;
    sem_post(&watched->done);
}

void start_io(struct spw_disk *disk, struct watched_io *watched, struct spw_disk_io io)
{
    watched->io = io;
    watched->io.done = io_done;
    sem_init(&watched->done, 0, 0);
    spw_disk_submit(disk, &watched->io);
}

int finish_io(struct watched_io *watched)
{
    sem_wait(&watched->done);
    return watched->status;
}

char *map_memory(uint64_t size_bytes)
{
    char *memory =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}
