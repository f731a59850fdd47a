#include "disk/disk.h"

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

void spw_disk_close(struct spw_disk *disk)
{
    if (!disk->engine)
        return;
    disk->engine->stop(disk->engine);
    disk->engine = NULL;
    spw_spill_file_close(&disk->file);
}

/* Both directions hash here, when the I/O has ended, so that submitting costs its caller little. */
static int settle_checksums(struct spw_disk_io *io)
{
    if (!io->checksums)
        return 0;
    if (io->writes) {
        spw_checksums_record(io->memory, io->size_bytes, io->checksums);
        return 0;
    }
    io->moved_bytes = spw_checksums_compare(io->memory, io->size_bytes, io->checksums);
    return io->moved_bytes == io->size_bytes ? 0 : -EBADMSG;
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

        io->done(io, plain ? (int)result : -EIO);
    } else {
        io->moved_bytes += (uint64_t)result;
        io->retries = 0;
        if (io->moved_bytes < spw_round_up(io->size_bytes, SPW_SECTOR_BYTES))
            attempt_rest(io);
        else
            io->done(io, settle_checksums(io));
    }
}

static void attempt_rest(struct spw_disk_io *io)
{
    io->attempt = (struct spw_attempt){
        .writes = io->writes,
        .memory = io->memory + io->moved_bytes,
        .offset = io->offset + io->moved_bytes,
        .size_bytes = spw_round_up(io->size_bytes, SPW_SECTOR_BYTES) - io->moved_bytes,
        .ended = attempt_ended,
    };
    io->engine->submit(io->engine, &io->attempt);
}

void spw_disk_submit(struct spw_disk *disk, struct spw_disk_io *io)
{
    io->moved_bytes = 0;
    io->retries = 0;
    io->engine = disk->engine;
    attempt_rest(io);
}
