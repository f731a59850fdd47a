/* What a manager's settings ask of the host and the disk. */
#include "manager/manager.h"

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
