#include "swap/opening.h"

#include "base/thread.h"

struct parts {
    struct spw_fallbacks fallbacks;
    struct spw_device *device;
    struct spw_arena arena;
    struct spw_engine *engine;
};

static int open_arena(const struct spw_settings *settings, int node, struct parts *parts,
                      struct opening *opening)
{
    struct spw_arena_request request = {settings->host_size, (enum spw_pages)settings->host_pages,
                                        node, settings->host_lock};
    int status = spw_arena_open(&request, &parts->fallbacks, &parts->arena);
    if (status)
        return status;

    const char *cause = fallback_on(&parts->fallbacks, axes[AXIS_PAGES].key);
    if (request.pages == SPW_PAGES_AUTO)
        cause = NULL;
    if (!cause && settings->host_numa_node != SPW_AUTO)
        cause = fallback_on(&parts->fallbacks, axes[AXIS_NODE].key);
    if (cause)
        return spw_fail(-ENOTSUP, "%s", cause);
    opening->pages = parts->arena.pages;
    opening->node = parts->arena.node == SPW_NO_NODE ? NO_VALUE : (uint64_t)parts->arena.node;
    opening->mapped_bytes = parts->arena.mapped_bytes;
    opening->phase_ns[PHASE_POPULATE] = parts->arena.populate_ns;
    opening->phase_ns[PHASE_LOCK] = parts->arena.locked ? parts->arena.lock_ns : NO_VALUE;
    return 0;
}

static int register_arena(const struct spw_settings *settings, int node, struct parts *parts,
                          struct opening *opening)
{
    struct spw_engine_request request = {.fd = -1,
                                         .path = "",
                                         .depth = (unsigned)settings->disk_queue_depth,
                                         .node = node,
                                         .arena = parts->arena.base,
                                         .arena_bytes = parts->arena.mapped_bytes};
    uint64_t start_ns = spw_now_ns(), piece_count = 0;
    int status = spw_device_register(parts->device, request.arena, request.arena_bytes,
                                     &parts->fallbacks, &piece_count);

    opening->phase_ns[PHASE_GPU] = piece_count ? spw_now_ns() - start_ns : NO_VALUE;
    opening->phase_ns[PHASE_RING] = NO_VALUE;
    if (status || !settings->disk_size || settings->disk_engine == SPW_ENGINE_THREADS)
        return status;
    start_ns = spw_now_ns();
    status = spw_uring_start(&request, &parts->fallbacks, &parts->engine);
    if (status)
        parts->engine = NULL;
    else if (parts->engine->traits.registered_bytes)
        opening->phase_ns[PHASE_RING] = spw_now_ns() - start_ns;
    return status == -ENOSYS ? 0 : status;
}

int opening_time(const struct spw_settings *settings, struct opening *opening)
{
    struct parts parts = {0};
    int status = spw_device_open((enum spw_device_kind)settings->device_kind,
                                 (int)settings->device_index, &parts.device);
    if (status)
        return status;

    int node = settings->host_numa_node == SPW_AUTO ? spw_device_info(parts.device)->numa_node
                                                    : (int)settings->host_numa_node;
    uint64_t start_ns = spw_now_ns();
    status = open_arena(settings, node, &parts, opening);
    if (!status)
        status = register_arena(settings, node, &parts, opening);
    uint64_t opened_ns = spw_now_ns();

    if (parts.engine)
        parts.engine->stop(parts.engine);
    spw_device_close(parts.device);
    spw_arena_close(&parts.arena);
    opening->phase_ns[PHASE_OPEN] = opened_ns - start_ns;
    opening->phase_ns[PHASE_CLOSE] = spw_now_ns() - opened_ns;
    return status;
}
