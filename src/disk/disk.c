#include "disk/disk.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/units.h"
#include "disk/shares.h"
#include "spillway.h"

/* Few chunks cross from one stripe to the next, and a full queue still spans every drive. */
enum { CHUNKS_PER_STRIPE = 4, LEAST_STRIPES_PER_DRIVE = 8 };

static int check_paths(const struct spw_list *paths, const struct spw_number_list *shares)
{
    struct stat places[SPW_MAX_LIST_ITEMS] = {0};

    if (!paths->count)
        return spw_fail(-EINVAL, "disk.path names no directory or device");
    if (shares->count && shares->count != paths->count)
        return spw_fail(-EINVAL,
                        "disk.shares is for %zu drives, but disk.path has %zu; give a number for "
                        "each, or set disk.shares to auto",
                        shares->count, paths->count);
    for (size_t i = 0; i < paths->count && !stat(paths->items[i], &places[i]); i++)
        for (size_t j = 0; j < i; j++)
            if (places[i].st_dev == places[j].st_dev && places[i].st_ino == places[j].st_ino)
                return spw_fail(-EINVAL, "disk.path names one place twice: '%s' and '%s'",
                                paths->items[j], paths->items[i]);
    return 0;
}

static int open_drives(const struct spw_disk_request *request, struct spw_fallbacks *fallbacks,
                       struct spw_stripes *stripes)
{
    enum spw_disk_engine_kind kind = request->engine_kind;
    struct spw_engine_request engine = request->engine;
    struct spw_list paths;

    int status = spw_list_split(request->paths, &paths);
    if (!status)
        status = check_paths(&paths, &request->shares);
    if (status)
        return status;
    stripes->drives = spw_allocate(paths.count, sizeof *stripes->drives);
    if (!stripes->drives)
        return -ENOMEM;

    for (size_t i = 0; i < paths.count; i++) {
        struct spw_drive *drive = &stripes->drives[i];

        status = spw_drive_open(paths.items[i], kind, engine, fallbacks, drive);
        if (status)
            return status;
        stripes->drive_count++;
        /* What one drive has fallen back from, the others do not report again. */
        if (drive->engine_kind == SPW_ENGINE_THREADS && kind != SPW_ENGINE_THREADS) {
            kind = SPW_ENGINE_THREADS;
            engine.thread_count = 0;
        }
        engine.arena_bytes = drive->engine->traits.registered_bytes;
    }
    return 0;
}

/* Left to itself, a file never takes the last twentieth of what is free. */
static uint64_t modest_bytes(const struct spw_stripes *stripes, const struct spw_drive *drive)
{
    uint64_t sharer_count = 1;

    if (drive->file.raw_bytes)
        return drive->file.raw_bytes;
    for (size_t i = 0; i < stripes->drive_count; i++)
        sharer_count += &stripes->drives[i] != drive && stripes->drives[i].device == drive->device;
    return spw_spill_file_room(&drive->file) / 20 * 19 / sharer_count;
}

static void choose_sizes(const struct spw_disk_request *request, struct spw_stripes *stripes)
{
    uint64_t modest[SPW_MAX_LIST_ITEMS], total_bytes = 0;

    for (size_t i = 0; i < stripes->drive_count; i++)
        total_bytes += modest[i] = modest_bytes(stripes, &stripes->drives[i]);

    uint64_t most_bytes = (request->size_bytes ? request->size_bytes : total_bytes) /
                          (LEAST_STRIPES_PER_DRIVE * spw_max(stripes->drive_count, 1));
    stripes->stripe_bytes = spw_max(spw_min(CHUNKS_PER_STRIPE * request->chunk_bytes,
                                            spw_round_down(most_bytes, SPW_SECTOR_BYTES)),
                                    SPW_SECTOR_BYTES);
    stripes->size_bytes = spw_round_down(request->size_bytes, SPW_SECTOR_BYTES);

    uint64_t unit_bytes = stripes->drive_count > 1 ? stripes->stripe_bytes : SPW_SECTOR_BYTES;
    for (size_t i = 0; !request->size_bytes && i < stripes->drive_count; i++)
        stripes->size_bytes += stripes->drives[i].most_bytes =
            spw_round_down(modest[i], unit_bytes);
    stripes->size_bytes = spw_max(stripes->size_bytes, SPW_SECTOR_BYTES);
}

int spw_disk_open(const struct spw_disk_request *request, struct spw_fallbacks *fallbacks,
                  struct spw_disk *disk)
{
    struct spw_stripes *stripes = &disk->stripes;

    *disk = (struct spw_disk){
        {.deal_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER}, fallbacks};
    int status = open_drives(request, fallbacks, stripes);
    if (!status)
        choose_sizes(request, stripes);
    for (size_t i = 0; !status && i < request->shares.count; i++)
        stripes->drives[i].share = request->shares.items[i];
    if (!status && !request->shares.count)
        status = spw_measure_shares(disk);
    if (!status && request->size_bytes)
        status = spw_disk_grow(disk, stripes->size_bytes);
    if (status)
        spw_disk_close(disk);
    return status;
}

void spw_disk_close(struct spw_disk *disk)
{
    for (size_t i = 0; i < disk->stripes.drive_count; i++)
        spw_drive_close(&disk->stripes.drives[i]);
    spw_stripes_free(&disk->stripes);
    free(disk->stripes.drives);
    *disk = (struct spw_disk){0};
}

int spw_disk_grow(struct spw_disk *disk, uint64_t size_bytes)
{
    int status = spw_stripes_grow(&disk->stripes, size_bytes);

    if (status && status != -ENOMEM && disk->stripes.drive_count > 1)
        return spw_fail(status, "the %zu drives of disk.path cannot hold %s together: %s",
                        disk->stripes.drive_count, SPW_SIZE(size_bytes), spw_last_error());
    return status;
}

struct spw_engine *spw_disk_engine_for(const struct spw_disk *disk, int fd)
{
    struct spw_engine *engine = NULL;
    struct stat file = {0};

    fstat(fd, &file);
    for (size_t i = 0; i < disk->stripes.drive_count; i++) {
        const struct spw_drive *drive = &disk->stripes.drives[i];

        if (!drive->engine->traits.iopoll && (!engine || drive->device == file.st_dev))
            engine = drive->engine;
    }
    return engine;
}
