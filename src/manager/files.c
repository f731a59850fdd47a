#include "manager/files.h"

#include "disk/landing.h"
#include "manager/manager.h"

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

    struct spw_bounce_request request = {chunking.slot_bytes * chunking.depth, .contents = "files",
                                         .topic = "file.register"};
    int status = spw_bounce_map(manager, request, bounce);
    if (!status)
        spw_mover_admit_files(manager->mover, link, chunking, bounce->slots);
    return status;
}

static int provide_engine(struct spw_manager *manager, struct spw_lent_file *file)
{
    struct spw_file_access *access = &manager->files;
    struct spw_disk_request request = spw_manager_disk_request(manager);
    struct spw_hardware hardware = spw_hardware_under(file->fd);
    uint64_t horizon_bytes = spw_reuse_horizon(&hardware);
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

void spw_manager_end_file_access(struct spw_manager *manager)
{
    struct spw_file_access *access = &manager->files;

    if (access->engine)
        access->engine->stop(access->engine);
    spw_bounce_unmap(manager, &access->reading);
    spw_bounce_unmap(manager, &access->writing);
}
