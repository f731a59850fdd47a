/* The memlock limit, against which locking counts the arena once, and io_uring once per ring. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/units.h"
#include "disk/ring_setup.h"
#include "doctor/checkup.h"
#include "host/memory.h"
#include "host/pages.h"

/* Newer kernels count a ring's own queues too. */
#define RING_SPARE_BYTES (2 * SPW_MIB)
#define MOST_REGISTERED_BYTES (16 * SPW_MIB)

static uint64_t read_limit_bytes(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur;
}

/* Locking on fault is held to the same limit, and touches no page. */
static enum probe try_locking(uint64_t size_bytes)
{
    void *base =
        mmap(NULL, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED)
        return PROBE_UNTRIED;

    enum probe result = probe_of(!mlock2(base, size_bytes, MLOCK_ONFAULT));
    munmap(base, size_bytes);
    return result;
}

/* Gives the negative errno of a refusal. */
static int try_registering(uint64_t size_bytes, enum probe *result)
{
    struct spw_engine_request request = {
        .fd = -1, .depth = 1, .node = SPW_NO_NODE, .arena_bytes = size_bytes};
    struct io_uring ring;

    if (spw_pages_map(SPW_PAGES_4K, size_bytes, &request.arena))
        return 0;
    struct spw_ring_grant grant = spw_ring_set_up(&request, &ring);
    if (!grant.refused.ring) {
        *result = probe_of(!grant.refused.buffers);
        spw_ring_tear_down(&ring);
    }
    munmap(request.arena, size_bytes);
    return grant.refused.buffers;
}

static uint64_t count_rings(const struct checkup *checkup)
{
    const struct spw_settings *settings = &checkup->settings;

    if (!checkup->uses_disk || settings->disk_engine == SPW_ENGINE_THREADS)
        return 0;
    return checkup->paths.count * (settings->disk_threads == SPW_AUTO ? 1 : settings->disk_threads);
}

static void judge(struct checkup *checkup, uint64_t arena_bytes, int register_error)
{
    struct limits *limits = &checkup->limits;
    struct findings *findings = &checkup->findings;
    uint64_t ring_count = count_rings(checkup), registered_bytes = ring_count * arena_bytes;
    uint64_t enough_bytes = spw_round_up(
        spw_max(arena_bytes, registered_bytes + ring_count * RING_SPARE_BYTES), SPW_MIB);

    /* Without a config, the arena's size is only a default. */
    if (!checkup->has_config)
        enough_bytes = NO_LIMIT;
    if (checkup->arena.lock && limits->locks == PROBE_FAILS) {
        diagnose(findings, SEVERITY_PROBLEM, "host.lock",
                 "the arena's %s cannot be locked, and the memlock limit is %s",
                 SPW_SIZE(arena_bytes), spw_memlock_limit().text);
        prescribe_memlock(checkup, enough_bytes);
        prescribe(findings, FIX_ALTERNATIVE, "host.lock = false");
    }
    if (!limits->is_exempt && registered_bytes > limits->memlock_bytes) {
        diagnose(findings, SEVERITY_PROBLEM, "disk.buffers",
                 "io_uring counts the arena once for each ring, which is %" PRIu64
                 " x %s, and the memlock limit is %s",
                 ring_count, SPW_SIZE(arena_bytes), spw_memlock_limit().text);
        prescribe_memlock(checkup, enough_bytes);
    } else if (ring_count && register_error == -ENOMEM) {
        diagnose(findings, SEVERITY_PROBLEM, "disk.buffers",
                 "io_uring cannot register the arena: the memlock limit is %s, and against it "
                 "count the rings and buffers of all this user's processes",
                 spw_memlock_limit().text);
        prescribe_memlock(checkup, NO_LIMIT);
    } else if (ring_count && register_error) {
        diagnose(findings, SEVERITY_PROBLEM, "disk.buffers",
                 "io_uring may not register buffers (%s)", spw_errno_text(register_error));
        prescribe_ring_calls(checkup);
    } else {
        return;
    }
    prescribe(findings, FIX_ALTERNATIVE, "disk.engine = threads");
}

int examine_memlock(struct checkup *checkup)
{
    struct limits *limits = &checkup->limits;
    uint64_t page_bytes = spw_page_bytes(SPW_PAGES_4K);
    uint64_t arena_bytes = checkup->memory.mapped_bytes;
    uint64_t probe_bytes = spw_max(arena_bytes, page_bytes);
    int register_error = 0;

    limits->memlock_bytes = read_limit_bytes();
    limits->is_exempt = limits->memlock_bytes != NO_LIMIT &&
                        try_locking(limits->memlock_bytes + page_bytes) == PROBE_WORKS;
    limits->locks = try_locking(probe_bytes);
    if (!checkup->rings.error)
        register_error =
            try_registering(spw_min(probe_bytes, MOST_REGISTERED_BYTES), &limits->registers);
    if (arena_bytes)
        judge(checkup, arena_bytes, register_error);
    return 0;
}
