#include "manager/files.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/units.h"
#include "disk/landing.h"
#include "host/pages.h"
#include "host/populate.h"
#include "manager/manager.h"

static int map_bounce(struct spw_manager *manager, uint64_t needed_bytes, struct spw_bounce *bounce)
{
    bool is_large = needed_bytes >= spw_page_bytes(SPW_PAGES_THP);
    enum spw_pages pages =
        is_large && manager->settings.host_pages != SPW_PAGES_4K ? SPW_PAGES_THP : SPW_PAGES_4K;
    char *slots;

    bounce->size_bytes = spw_round_up(needed_bytes, spw_page_bytes(pages));
    if (spw_pages_map(pages, bounce->size_bytes, &slots))
        return spw_fail(-ENOMEM, "%s, to pass files through", spw_last_error());

    int status = spw_populate(slots, bounce->size_bytes, spw_page_bytes(SPW_PAGES_4K));
    if (!status) {
        bounce->is_pinned = !spw_device_pin(manager->device, slots, bounce->size_bytes);
        if (!bounce->is_pinned)
            status = spw_fallback(&manager->fallbacks, "file.register",
                                  "cannot register the %s that files pass through with the GPU "
                                  "(%s), so their copies are pageable and slower; lower host.size",
                                  SPW_SIZE(bounce->size_bytes), spw_last_error());
    }
    if (status)
        munmap(slots, bounce->size_bytes);
    else
        bounce->slots = slots;
    return status;
}

/* Writes, and reads that are bound for a device, pass through their slots whole. */
static struct spw_lent_chunking chunking_for(const struct spw_manager *manager, enum spw_link link)
{
    if (link == SPW_LINK_DISK_WRITE || manager->tiers[SPW_TIER_DEVICE].size_bytes)
        return spw_fit_bounce(manager->chunking, manager->tiers[SPW_TIER_HOST].size_bytes);
    return (struct spw_lent_chunking){manager->chunking.chunk_bytes, SPW_LANDING_SLOT_BYTES,
                                      spw_lent_depth(manager->chunking.depth)};
}

static int provide_bounce(struct spw_manager *manager, enum spw_link link,
                          struct spw_bounce *bounce)
{
    struct spw_lent_chunking chunking = chunking_for(manager, link);

    if (bounce->slots)
        return 0;

    int status = map_bounce(manager, chunking.slot_bytes * chunking.depth, bounce);
    if (!status)
        spw_mover_admit_files(manager->mover, link, chunking, bounce->slots);
    return status;
}

static uint64_t reuse_horizon_bytes(int fd)
{
    struct stat place;

    if (fstat(fd, &place))
        return 0;

    struct spw_hardware hardware = spw_hardware_of(place.st_dev);
    return spw_reuse_horizon(&hardware);
}

static int provide_engine(struct spw_manager *manager, struct spw_lent_file *file)
{
    struct spw_file_access *access = &manager->files;
    struct spw_disk_request request = spw_manager_disk_request(manager);
    uint64_t horizon_bytes = reuse_horizon_bytes(file->fd);
    int status = 0;

    /* It is the same for every drive that has one, and engines read it without the lock. */
    if (!access->reuse.horizon_bytes)
        access->reuse.horizon_bytes = horizon_bytes;
    file->reuse = horizon_bytes ? &access->reuse : NULL;
    file->engine = spw_disk_engine_for(&manager->disk, file->fd);
    if (file->engine)
        return 0;
    request.engine.iopoll = false; /* the ends of a lent range go through the page cache */
    if (!access->engine)
        status = spw_engine_start(request.engine, &request.engine_kind, &manager->fallbacks,
                                  &access->engine);
    file->engine = access->engine;
    return status;
}

int spw_manager_open_file(struct spw_manager *manager, struct spw_lent_file *file)
{
    struct spw_file_access *access = &manager->files;

    pthread_mutex_lock(&access->lock);
    int status = spw_lent_file_open(file, &manager->fallbacks);
    if (!status)
        status = provide_engine(manager, file);
    if (!status)
        status = provide_bounce(manager, SPW_LINK_DISK_READ, &access->reading);
    if (!status && file->is_written)
        status = provide_bounce(manager, SPW_LINK_DISK_WRITE, &access->writing);
    pthread_mutex_unlock(&access->lock);
    return status;
}

int spw_manager_adopt_file(struct spw_manager *manager, struct spw_lent_file *file)
{
    struct spw_file_access *access = &manager->files;

    pthread_mutex_lock(&access->lock);
    int status = provide_engine(manager, file);
    pthread_mutex_unlock(&access->lock);
    return status;
}

static void unmap_bounce(struct spw_manager *manager, const struct spw_bounce *bounce)
{
    if (bounce->is_pinned)
        spw_device_unpin(manager->device, bounce->slots);
    if (bounce->slots)
        munmap(bounce->slots, bounce->size_bytes);
}

void spw_manager_end_file_access(struct spw_manager *manager)
{
    struct spw_file_access *access = &manager->files;

    if (access->engine)
        access->engine->stop(access->engine);
    unmap_bounce(manager, &access->reading);
    unmap_bounce(manager, &access->writing);
}
