#include "manager/manager.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "base/units.h"
#include "host/memory.h"

static int open_device_kind(struct spw_manager *manager)
{
    const struct spw_settings *settings = &manager->settings;
    enum spw_device_kind kind = (enum spw_device_kind)settings->device_kind;
    uint64_t size_bytes = settings->device_size;
    bool has_size = size_bytes && size_bytes != SPW_AUTO;
    int index = (int)settings->device_index;

    if (kind == SPW_DEVICE_NONE && has_size)
        return spw_fail(-EINVAL, "device.size is %s, but device.kind is none; drop one of them",
                        SPW_SIZE(size_bytes));
    if (kind != SPW_DEVICE_AUTO || !size_bytes)
        return spw_device_open(size_bytes ? kind : SPW_DEVICE_NONE, index, &manager->device);

    int status = spw_device_open(SPW_DEVICE_CUDA, index, &manager->device);
    if (status != -ENODEV)
        return status;
    if (has_size)
        return spw_fail(status,
                        "device.size is %s, but %s; unset it, or set device.kind to emulated",
                        SPW_SIZE(size_bytes), spw_last_error());
    spw_set_error("there is no device tier, because %s", spw_last_error());
    spw_fallback_note(&manager->fallbacks, "device.kind", spw_last_error());
    return spw_device_open(SPW_DEVICE_NONE, index, &manager->device);
}

static int open_device(struct spw_manager *manager)
{
    int status = open_device_kind(manager);
    if (status)
        return status;

    const struct spw_device_info *info = spw_device_info(manager->device);
    uint64_t size_bytes = manager->settings.device_size;
    if (info->kind == SPW_DEVICE_NONE)
        size_bytes = 0;
    else if (size_bytes == SPW_AUTO)
        size_bytes = spw_round_down(info->kind == SPW_DEVICE_CUDA ? info->free_bytes / 10 * 9
                                                                  : spw_memory_available() / 4,
                                    SPW_MIB);
    else if (info->kind == SPW_DEVICE_CUDA && size_bytes > info->free_bytes)
        return spw_fail(-ENOMEM, "device.size is %s, but %s has only %s free", SPW_SIZE(size_bytes),
                        info->name, SPW_SIZE(info->free_bytes));

    manager->tiers[SPW_TIER_DEVICE] = (struct spw_tier_owner){
        .tier = SPW_TIER_DEVICE, .size_bytes = size_bytes, .device = manager->device};
    return 0;
}

/* Settles the host's size and the staging within it, before anything is mapped. */
static int size_host(struct spw_manager *manager)
{
    const struct spw_settings *settings = &manager->settings;
    uint64_t size_bytes = spw_host_bytes(settings);

    int status = spw_divide_host(settings, size_bytes, manager->tiers[SPW_TIER_DEVICE].size_bytes,
                                 spw_wants_disk(settings), &manager->chunking);
    if (status)
        return status;
    manager->tiers[SPW_TIER_HOST] =
        (struct spw_tier_owner){.tier = SPW_TIER_HOST,
                                .size_bytes = spw_round_down(size_bytes, SPW_SECTOR_BYTES),
                                .device = manager->device};
    return 0;
}

static int open_host(struct spw_manager *manager)
{
    const struct spw_settings *settings = &manager->settings;
    struct spw_tier_owner *host = &manager->tiers[SPW_TIER_HOST];
    struct spw_arena_request request = {
        .size_bytes = host->size_bytes,
        .pages = (enum spw_pages)settings->host_pages,
        .node = spw_manager_home_node(manager),
        .lock = settings->host_lock,
    };

    if (!host->size_bytes)
        return 0;
    int status = spw_arena_open(&request, &manager->fallbacks, &manager->arena);
    if (status)
        return status;
    host->arena = manager->arena.base;

    uint64_t start_ns = spw_now_ns();
    status = spw_device_register(manager->device, manager->arena.base, manager->arena.mapped_bytes,
                                 &manager->fallbacks, &manager->registered_pieces);
    manager->register_ns = spw_now_ns() - start_ns;
    return status;
}

static int open_disk(struct spw_manager *manager)
{
    const struct spw_settings *settings = &manager->settings;
    struct spw_tier_owner *disk = &manager->tiers[SPW_TIER_DISK];
    struct spw_disk_request request = spw_manager_disk_request(manager);

    *disk = (struct spw_tier_owner){
        .tier = SPW_TIER_DISK, .disk = &manager->disk, .path = request.paths};
    if (!spw_wants_disk(settings))
        return 0;
    if (settings->disk_size < SPW_SECTOR_BYTES)
        return spw_fail(-EINVAL, "disk.size is %s, but it must be 0 or at least 4 KiB",
                        SPW_SIZE(settings->disk_size));
    int status = spw_disk_open(&request, &manager->fallbacks, &manager->disk);
    disk->size_bytes = manager->disk.stripes.size_bytes;
    disk->grown_bytes = request.size_bytes ? disk->size_bytes : 0;
    return status;
}

static int open_mover(struct spw_manager *manager)
{
    struct spw_disk *disk = manager->tiers[SPW_TIER_DISK].size_bytes ? &manager->disk : NULL;
    int status = 0;

    for (int tier = 0; !status && tier < SPW_TIERS; tier++)
        status = spw_tier_open(&manager->tiers[tier]);
    if (!status && disk && manager->tiers[SPW_TIER_DEVICE].size_bytes)
        status = spw_tier_reserve(&manager->tiers[SPW_TIER_HOST],
                                  spw_staging_bytes(manager->chunking), &manager->staging);
    manager->tiers[SPW_TIER_HOST].staging_bytes = manager->staging.size_bytes;
    if (!status)
        status = spw_mover_open(manager->device, disk, manager->chunking,
                                manager->staging.start.memory, &manager->mover);
    manager->tiers[SPW_TIER_DISK].mover = manager->mover;
    return status ? status : spw_porter_open(manager->mover, &manager->porter);
}

int spw_manager_open(const spw_options *options, spw_manager **manager)
{
    static int (*const stages[])(struct spw_manager *) = {open_device, size_host, open_host,
                                                          open_disk, open_mover};
    if (!manager)
        return spw_fail_null();
    spw_manager *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;

    atomic_init(&opened->references, 1);
    pthread_mutex_init(&opened->speedometer.lock, NULL);
    pthread_mutex_init(&opened->files.lock, NULL);
    opened->process_epoch = spw_process_epoch();
    spw_settings_from(options, &opened->settings);
    pthread_mutex_init(&opened->fallbacks.lock, NULL);
    opened->fallbacks.strict = opened->settings.strict;
    opened->fallbacks.log = opened->settings.log;
    opened->fallbacks.log_context = opened->settings.log_context;
    for (size_t i = 0; i < SPW_COUNT(stages); i++) {
        int status = stages[i](opened);

        if (status) {
            spw_manager_close(opened);
            return status;
        }
    }
    *manager = opened;
    return 0;
}

int spw_manager_check_process(const struct spw_manager *manager)
{
    if (manager->process_epoch == spw_process_epoch())
        return 0;
    return spw_fail(-ECHILD, "the manager was opened before a fork; a child must open its own");
}

struct spw_settings spw_manager_settings(const struct spw_manager *manager,
                                         const spw_options *options)
{
    struct spw_settings settings = manager->settings;

    if (options)
        spw_settings_from(options, &settings);
    return settings;
}

int spw_manager_drain(spw_manager *manager, uint64_t timeout_ns)
{
    int status = manager ? spw_manager_check_process(manager) : spw_fail_null();

    return status ? status : spw_mover_await_idle(manager->mover, spw_deadline(timeout_ns));
}

void spw_manager_close(spw_manager *manager)
{
    if (!manager || spw_manager_check_process(manager) ||
        atomic_fetch_sub(&manager->references, 1) > 1)
        return;

    spw_porter_close(manager->porter);
    spw_chore_end(&manager->tiers[SPW_TIER_DISK].growth);
    /* The disk and the device both pin the arena, and their threads call into the mover. */
    spw_disk_close(&manager->disk);
    spw_manager_end_file_access(manager);
    if (manager->device)
        spw_device_close(manager->device);
    spw_mover_close(manager->mover);
    spw_arena_close(&manager->arena);
    for (int tier = 0; tier < SPW_TIERS; tier++)
        spw_tier_close(&manager->tiers[tier]);
    free(manager);
}
