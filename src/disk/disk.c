#include "disk/disk.h"

#include <string.h>

#include "base/array.h"
#include "base/numbers.h"
#include "disk/checksum.h"
#include "spillway.h"

/* How often in a row an attempt may be told to try again. */
enum { MAX_RETRIES = 1000 };

static int start_engine(const struct spw_disk_request *request, struct spw_fallbacks *fallbacks,
                        struct spw_disk *disk)
{
    struct spw_engine_request wanted = {disk->file.fd, request->depth, request->arena,
                                        request->arena_bytes};

    if (request->engine != SPW_ENGINE_THREADS) {
        int status = spw_uring_start(&wanted, fallbacks, &disk->engine);

        disk->engine_kind = SPW_ENGINE_IO_URING;
        if (status != -ENOSYS)
            return status;
        if (request->engine == SPW_ENGINE_IO_URING)
            return spw_fail(status, "%s, or set disk.engine to auto", spw_last_error());
        status = spw_fallback(fallbacks, "disk.engine", "disk I/O runs on threads, because %s",
                              spw_last_error());
        if (status)
            return status;
    }
    disk->engine_kind = SPW_ENGINE_THREADS;
    return spw_threads_start(&wanted, &disk->engine);
}

int spw_disk_open(const struct spw_disk_request *request, struct spw_fallbacks *fallbacks,
                  struct spw_disk *disk)
{
    disk->engine = NULL;

    int status = spw_spill_file_open(request->directory, fallbacks, &disk->file);
    if (status)
        return status;
    status = start_engine(request, fallbacks, disk);
    if (status)
        spw_spill_file_close(&disk->file);
    return status;
}

int spw_disk_start_bare_engine(const struct spw_disk_request *request,
                               struct spw_fallbacks *fallbacks, struct spw_engine **engine)
{
    struct spw_disk bare = {.file.fd = -1};
    int status = start_engine(request, fallbacks, &bare);

    *engine = status ? NULL : bare.engine;
    return status;
}

void spw_disk_close(struct spw_disk *disk)
{
    if (!disk->engine)
        return;
    disk->engine->stop(disk->engine);
    disk->engine = NULL;
    spw_spill_file_close(&disk->file);
}

/* Where the engine finds or leaves the byte at `offset`. */
static char *landing(const struct spw_disk_io *io)
{
    return io->lent.bounce ? io->lent.bounce + io->offset % SPW_SECTOR_BYTES : io->memory;
}

/* Both directions hash here, when the I/O has ended, so that submitting costs its caller little. */
static int settle(struct spw_disk_io *io)
{
    const char *data = landing(io);

    io->moved_bytes = io->size_bytes;
    if (io->checksums && io->writes)
        spw_checksums_record(data, io->size_bytes, io->checksums);
    else if (io->checksums)
        io->moved_bytes = io->lent.file
                              ? spw_checksums_learn(data, io->size_bytes, io->checksums)
                              : spw_checksums_compare(data, io->size_bytes, io->checksums);
    if (io->moved_bytes < io->size_bytes)
        return -EBADMSG;
    if (io->lent.bounce && !io->writes)
        memcpy(io->memory, data, io->size_bytes);
    return 0;
}

static void attempt_rest(struct spw_disk_io *io);

static void attempt_ended(struct spw_attempt *attempt, int64_t result)
{
    struct spw_disk_io *io = SPW_CONTAINER(attempt, struct spw_disk_io, attempt);

    if ((result == -EAGAIN || result == -EINTR) && io->retries++ < MAX_RETRIES) {
        attempt_rest(io);
    } else if (result <= 0) {
        /* A removed drive reads as empty. The API gives the other three their own meanings. */
        bool plain = result && result != -EAGAIN && result != -ETIMEDOUT && result != -ENODATA;

        io->moved_bytes = spw_excess(io->position, io->offset);
        io->done(io, plain ? (int)result : -EIO);
    } else {
        io->position += (uint64_t)result;
        io->retries = 0;
        if (io->position < io->end)
            attempt_rest(io);
        else
            io->done(io, settle(io));
    }
}

/* A write to a lent file is up to three: part of a sector, whole ones, and part of another. */
static void trim_write(const struct spw_disk_io *io, struct spw_attempt *attempt)
{
    uint64_t head_bytes = -io->position % SPW_SECTOR_BYTES, left_bytes = io->end - io->position;
    bool is_edge = head_bytes || left_bytes < SPW_SECTOR_BYTES;

    attempt->fd = is_edge ? io->lent.file->edge_fd : io->fd;
    attempt->size_bytes = is_edge ? spw_min(left_bytes, head_bytes ? head_bytes : left_bytes)
                                  : spw_round_down(left_bytes, SPW_SECTOR_BYTES);
}

static void attempt_rest(struct spw_disk_io *io)
{
    io->attempt = (struct spw_attempt){
        .fd = io->fd,
        .writes = io->writes,
        .memory = landing(io) + (int64_t)(io->position - io->offset),
        .offset = io->position,
        .size_bytes = spw_round_up(io->end, SPW_SECTOR_BYTES) - io->position,
        .ended = attempt_ended,
    };
    if (io->writes && io->lent.file)
        trim_write(io, &io->attempt);
    io->engine->submit(io->engine, &io->attempt);
}

/* Writing to a file that was cut short would grow it again, with zeros where tensors were. */
static void begin_lent_write(struct spw_attempt *attempt, int64_t result)
{
    struct spw_disk_io *io = SPW_CONTAINER(attempt, struct spw_disk_io, attempt);

    (void)result;
    if (spw_lent_file_is_cut(io->lent.file)) {
        io->done(io, -EIO);
        return;
    }
    if (io->lent.bounce)
        memcpy(landing(io), io->memory, io->size_bytes + io->lent.extra_bytes);
    attempt_rest(io);
}

void spw_disk_submit(struct spw_disk *disk, struct spw_disk_io *io)
{
    const struct spw_lent_file *lent = io->lent.file;

    io->moved_bytes = 0;
    io->retries = 0;
    io->fd = lent ? lent->fd : disk->file.fd;
    io->engine = lent ? lent->engine : disk->engine;
    if (lent && io->writes) {
        io->position = io->offset + io->lent.ceded_bytes;
        io->end = io->offset + io->size_bytes + io->lent.extra_bytes;
        /* An empty read takes the work to the engine's thread, since this one may hold locks. */
        io->attempt =
            (struct spw_attempt){io->fd, .memory = landing(io), .ended = begin_lent_write};
        io->engine->submit(io->engine, &io->attempt);
        return;
    }
    /* A lent file may end within its last sector. */
    io->position = spw_round_down(io->offset, SPW_SECTOR_BYTES);
    io->end = spw_round_up(io->offset + io->size_bytes, lent ? 1 : SPW_SECTOR_BYTES);
    attempt_rest(io);
}
