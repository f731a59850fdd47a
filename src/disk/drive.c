#include "disk/drive.h"

#include <sys/stat.h>

#include "disk/raw.h"
#include "host/node.h"
#include "spillway.h"

const char *const spw_drive_state_names[] = {"ok", "failing", "retired"};

static int forgo_polling(const struct spw_engine_request *request, struct spw_fallbacks *fallbacks)
{
    const char *key = request->sqpoll ? "disk.sqpoll" : "disk.iopoll";

    if (!request->sqpoll && !request->iopoll)
        return 0;
    return spw_fallback(
        fallbacks, key,
        "nothing polls, because disk I/O runs on threads; use io_uring, or unset %s", key);
}

int spw_engine_start(struct spw_engine_request request, enum spw_disk_engine_kind *kind,
                     struct spw_fallbacks *fallbacks, struct spw_engine **engine)
{
    int status;

    if (*kind != SPW_ENGINE_THREADS) {
        status = spw_uring_start(&request, fallbacks, engine);
        if (status != -ENOSYS) {
            *kind = SPW_ENGINE_IO_URING;
            return status;
        }
        if (*kind == SPW_ENGINE_IO_URING)
            return spw_fail(status, "%s, or set disk.engine to auto", spw_last_error());
        status = spw_fallback(fallbacks, "disk.engine", "disk I/O runs on threads, because %s",
                              spw_last_error());
        if (status)
            return status;
        request.thread_count = 0; /* a number that suits rings would leave the queue shallow */
    }
    *kind = SPW_ENGINE_THREADS;
    status = forgo_polling(&request, fallbacks);
    return status ? status : spw_threads_start(&request, engine);
}

static int open_file(const char *path, struct spw_fallbacks *fallbacks, struct spw_drive *drive)
{
    struct stat place = {0};
    bool is_raw = !stat(path, &place) && S_ISBLK(place.st_mode);

    drive->device = is_raw ? place.st_rdev : place.st_dev;
    return is_raw ? spw_raw_open(path, &drive->file)
                  : spw_spill_file_open(path, fallbacks, &drive->file);
}

static int start_engine(struct spw_drive *drive, struct spw_engine_request request,
                        struct spw_fallbacks *fallbacks)
{
    const struct spw_hardware *hardware = &drive->hardware;

    request.fd = drive->file.fd;
    request.path = drive->file.path;
    request.command_bytes = hardware->command_bytes;
    if (hardware->node != SPW_NO_NODE)
        request.node = hardware->node;
    /* Some kernels accept polling without such queues, and burn a core waiting for interrupts. */
    if (request.iopoll && !(hardware->has_poll_queues && hardware->command_bytes)) {
        int status = spw_fallback(fallbacks, "disk.iopoll",
                                  "I/O on '%s' ends by interrupts, because its drive has no poll "
                                  "queues; boot with nvme.poll_queues=4, or unset disk.iopoll",
                                  request.path);
        if (status)
            return status;
        request.iopoll = false;
    }
    return spw_engine_start(request, &drive->engine_kind, fallbacks, &drive->engine);
}

int spw_drive_open(const char *path, enum spw_disk_engine_kind kind,
                   struct spw_engine_request request, struct spw_fallbacks *fallbacks,
                   struct spw_drive *drive)
{
    *drive = (struct spw_drive){.engine_kind = kind, .share = 1, .most_bytes = UINT64_MAX};

    int status = open_file(path, fallbacks, drive);
    if (status)
        return status;
    drive->hardware = spw_hardware_of(drive->device);
    drive->reuse.horizon_bytes = spw_reuse_horizon(&drive->hardware);
    status = start_engine(drive, request, fallbacks);
    if (status)
        spw_spill_file_close(&drive->file);
    return status;
}

void spw_drive_close(struct spw_drive *drive)
{
    drive->engine->stop(drive->engine);
    spw_spill_file_close(&drive->file);
}

const char *spw_drive_noun(const struct spw_drive *drive)
{
    return drive->file.raw_bytes ? "the device" : "the spill file in";
}
