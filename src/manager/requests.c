/* What a manager's settings ask of the host and the disk. */
#include "base/units.h"
#include "host/memory.h"
#include "manager/manager.h"

#define DEFAULT_HOST_BYTES SPW_GIB

bool spw_wants_disk(const struct spw_settings *settings)
{
    return settings->disk_size == SPW_AUTO ? settings->disk_path[0] != '\0'
                                           : settings->disk_size != 0;
}

int spw_divide_host(const struct spw_settings *settings, uint64_t size_bytes, bool has_device,
                    bool has_disk, struct spw_chunking *chunking)
{
    uint64_t least_bytes = has_device || !size_bytes ? 0 : SPW_SECTOR_BYTES;
    struct spw_list paths;

    spw_list_split(settings->disk_path, &paths); /* it was checked when it was set */
    *chunking =
        (struct spw_chunking){settings->disk_chunk_size,
                              (unsigned)(settings->disk_queue_depth * spw_max(paths.count, 1))};
    if (has_device && has_disk) {
        *chunking = spw_fit_staging(*chunking, size_bytes);
        least_bytes = spw_staging_bytes(*chunking);
    }
    if (size_bytes < least_bytes)
        return spw_fail(-EINVAL, "host.size is %s, but it must be at least %s, because %s",
                        SPW_SIZE(size_bytes), SPW_SIZE(least_bytes),
                        has_device ? "copies between disk and device pass through it"
                                   : "steps compute from it when there is no device");
    return 0;
}

int spw_check_can_compute(uint64_t device_bytes, uint64_t host_bytes)
{
    if (device_bytes || host_bytes)
        return 0;
    return spw_fail(-EINVAL, "a program needs a device or a host tier for its steps to compute "
                             "from, and there is neither; set device.size or host.size");
}

uint64_t spw_host_bytes(const struct spw_settings *settings)
{
    if (settings->host_size != SPW_AUTO)
        return settings->host_size;
    return spw_min(DEFAULT_HOST_BYTES, spw_round_down(spw_memory_available() / 4, 2 * SPW_MIB));
}

int spw_manager_home_node(const struct spw_manager *manager)
{
    uint64_t node = manager->settings.host_numa_node;

    return node == SPW_AUTO ? spw_device_info(manager->device)->numa_node : (int)node;
}

struct spw_disk_request spw_manager_disk_request(const struct spw_manager *manager)
{
    const struct spw_settings *settings = &manager->settings;

    return (struct spw_disk_request){
        .paths = settings->disk_path[0] ? settings->disk_path : SPW_DEFAULT_DISK_PATH,
        .engine_kind = (enum spw_disk_engine_kind)settings->disk_engine,
        .engine = {.fd = -1,
                   .depth = 2 * spw_most_requests(settings->disk_queue_depth),
                   .thread_count =
                       settings->disk_threads == SPW_AUTO ? 0 : (unsigned)settings->disk_threads,
                   .node = spw_manager_home_node(manager),
                   .arena = manager->arena.base,
                   .arena_bytes = manager->arena.mapped_bytes,
                   .sqpoll = settings->disk_sqpoll,
                   .iopoll = settings->disk_iopoll},
        .size_bytes = settings->disk_size == SPW_AUTO ? 0 : settings->disk_size,
        .chunk_bytes = manager->chunking.chunk_bytes,
        .shares = settings->disk_shares,
    };
}
