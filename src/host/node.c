/* Uses only libnuma's system call wrappers: its numa_* functions print, and may exit. */
#include "host/node.h"

#include <numaif.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/numbers.h"
#include "host/kernel_file.h"

enum {
    MAX_NODES = 1024, /* the most that Linux can be built for */
    MASK_WORD_BITS = 8 * sizeof(unsigned long),
    SAMPLED_PAGES = 256,
};

static uint64_t meminfo_bytes(int node, const char *label, uint64_t otherwise)
{
    char name[32];

    snprintf(name, sizeof name, "node%d/meminfo", node);
    return spw_kernel_number(SPW_NODES_DIRECTORY, name, label, otherwise);
}

int spw_node_check(int node)
{
    struct spw_kernel_file online = spw_kernel_file_open(SPW_NODES_DIRECTORY, "online");
    bool has_numa = spw_kernel_file_next(&online);
    bool exists = has_numa ? meminfo_bytes(node, "MemTotal:", UINT64_MAX) != UINT64_MAX : node == 0;
    int status = 0;

    if (!exists || node >= MAX_NODES)
        status = spw_fail(-EINVAL, "host.numa_node: there is no node %d; the nodes are numbered %s",
                          node, has_numa ? online.line : "0");
    spw_kernel_file_close(&online);
    return status;
}

uint64_t spw_node_available_bytes(int node)
{
    uint64_t free_bytes = meminfo_bytes(node, "MemFree:", UINT64_MAX);

    if (free_bytes == UINT64_MAX)
        return UINT64_MAX;
    return free_bytes + meminfo_bytes(node, "Active(file):", 0) +
           meminfo_bytes(node, "Inactive(file):", 0) + meminfo_bytes(node, "SReclaimable:", 0);
}

static const char *binding_remedy(int error)
{
    switch (error) {
    case EPERM:
        return "allow mbind, which in a container takes CAP_SYS_NICE";
    case EINVAL:
        return "choose a host.numa_node that has memory and is in this process's cpuset";
    default:
        return "use a kernel and a sandbox that support NUMA";
    }
}

int spw_node_bind(int node, void *base, uint64_t size_bytes)
{
    unsigned long mask[MAX_NODES / MASK_WORD_BITS] = {0};

    mask[node / MASK_WORD_BITS] = 1UL << (node % MASK_WORD_BITS);
    /* The kernel reads one bit fewer than it is told to. */
    if (mbind(base, size_bytes, MPOL_BIND, mask, MAX_NODES + 1, 0) == 0)
        return 0;

    int error = errno;
    return spw_fail(-error, "the host arena cannot be bound to node %d (mbind: %s); %s", node,
                    spw_errno_text(error), binding_remedy(error));
}

int spw_node_try_binding(int node)
{
    /* An empty range would not do: the kernel accepts one before it looks at the cpuset. */
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return spw_fail(-ENOMEM, "cannot map a page: %s", spw_errno_text(errno));

    int status = spw_node_bind(node, page, 1);
    munmap(page, 1);
    return status;
}

int spw_node_locate(char *base, uint64_t size_bytes, uint64_t page_bytes)
{
    uint64_t page_count = size_bytes / page_bytes;
    uint64_t sample_count = spw_min(page_count, SAMPLED_PAGES);
    void *pages[SAMPLED_PAGES];
    int nodes[SAMPLED_PAGES];

    /* Evenly spread, from the first page to the last. */
    for (uint64_t i = 0; i < sample_count; i++)
        pages[i] = base + i * (page_count - 1) / spw_max(sample_count - 1, 1) * page_bytes;
    if (move_pages(0, sample_count, pages, NULL, nodes, 0) < 0)
        return -errno;

    int node = -ENOENT;
    for (uint64_t i = 0; i < sample_count; i++) {
        if (nodes[i] < 0) /* being migrated just now, or swapped out */
            continue;
        if (node >= 0 && nodes[i] != node)
            return -EXDEV;
        node = nodes[i];
    }
    return node;
}

/* From a list such as "0-15,32-47". */
static void parse_cpus(char *list, cpu_set_t *cpus)
{
    for (char *next = list; *next >= '0' && *next <= '9'; next += *next == ',') {
        unsigned long first = strtoul(next, &next, 10);
        unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : first;

        for (unsigned long cpu = first; cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, cpus);
    }
}

void spw_node_run_on(int node)
{
    cpu_set_t allowed, near;
    char name[32];

    if (node == SPW_NO_NODE || sched_getaffinity(0, sizeof allowed, &allowed))
        return;
    snprintf(name, sizeof name, "node%d/cpulist", node);

    struct spw_kernel_file list = spw_kernel_file_open(SPW_NODES_DIRECTORY, name);
    CPU_ZERO(&near);
    if (spw_kernel_file_next(&list))
        parse_cpus(list.line, &near);
    spw_kernel_file_close(&list);
    CPU_AND(&near, &near, &allowed);
    if (CPU_COUNT(&near))
        sched_setaffinity(0, sizeof near, &near);
}
