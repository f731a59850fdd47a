#include "host/memory.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/units.h"
#include "host/cgroup.h"
#include "host/kernel_file.h"
#include "host/node.h"

uint64_t spw_machine_available_bytes(void)
{
    /* Free pages leave out the page cache, so they serve only where /proc is hidden. */
    uint64_t free_bytes = (uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

    return spw_kernel_number("/proc", "meminfo", "MemAvailable:", free_bytes);
}

uint64_t spw_memory_available(void)
{
    struct spw_cgroup cgroup;

    spw_cgroup_find_tightest(&cgroup);
    return spw_min(spw_machine_available_bytes(), cgroup.room_bytes);
}

static int refuse_for_cgroup(const char *key, uint64_t size_bytes, const struct spw_cgroup *cgroup)
{
    return spw_fail(-ENOMEM,
                    "%s needs %s, but the cgroup %s has %s left of its cap of %s; lower %s or "
                    "raise the cap",
                    key, SPW_SIZE(size_bytes), cgroup->directory, SPW_SIZE(cgroup->room_bytes),
                    SPW_SIZE(cgroup->cap_bytes), key);
}

int spw_memory_check_node(const char *key, uint64_t size_bytes, int node)
{
    uint64_t machine_bytes = spw_machine_available_bytes();
    uint64_t node_bytes = node < 0 ? UINT64_MAX : spw_node_available_bytes(node);
    struct spw_cgroup cgroup;

    spw_cgroup_find_tightest(&cgroup);
    uint64_t least_bytes = spw_min(spw_min(machine_bytes, node_bytes), cgroup.room_bytes);
    if (size_bytes <= least_bytes)
        return 0;

    /* Blame the tightest limit, so that a size lowered to it passes. */
    if (least_bytes == cgroup.room_bytes)
        return refuse_for_cgroup(key, size_bytes, &cgroup);
    if (least_bytes == machine_bytes)
        return spw_fail(-ENOMEM,
                        "%s needs %s, but the machine has %s available; lower %s or free some "
                        "memory",
                        key, SPW_SIZE(size_bytes), SPW_SIZE(machine_bytes), key);
    return spw_fail(-ENOMEM,
                    "%s needs %s, but node %d has %s available; lower %s or choose another "
                    "host.numa_node",
                    key, SPW_SIZE(size_bytes), node, SPW_SIZE(node_bytes), key);
}

int spw_memory_check(const char *key, uint64_t size_bytes)
{
    return spw_memory_check_node(key, size_bytes, -1);
}

int spw_memory_check_hugetlb(const char *key, uint64_t size_bytes)
{
    struct spw_cgroup cgroup;

    spw_cgroup_find_tightest(&cgroup);
    if (cgroup.counts_hugetlb && size_bytes > cgroup.room_bytes)
        return refuse_for_cgroup(key, size_bytes, &cgroup);
    return 0;
}

struct spw_size_text spw_memlock_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_MEMLOCK, &limit);
    return limit.rlim_cur == RLIM_INFINITY ? (struct spw_size_text){"unlimited"}
                                           : spw_format_size(limit.rlim_cur);
}
