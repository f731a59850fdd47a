#include "host/hugetlb.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/units.h"
#include "host/kernel_file.h"
#include "host/node.h"

#define POOL_FORMAT "hugepages/hugepages-%" PRIu64 "kB"

static uint64_t pool_count(const char *pool, const char *name)
{
    return spw_kernel_number(pool, name, NULL, 0);
}

int spw_hugetlb_check(uint64_t page_bytes, uint64_t page_count, int node)
{
    char pool[128], owner[32] = "the machine";

    snprintf(pool, sizeof pool, "/sys/kernel/mm/" POOL_FORMAT, page_bytes / SPW_KIB);
    /* Pages promised to other mappings still show as free, and belong to no node yet. */
    uint64_t free_count =
        spw_excess(pool_count(pool, "free_hugepages"), pool_count(pool, "resv_hugepages"));
    uint64_t growth_count = spw_excess(pool_count(pool, "nr_overcommit_hugepages"),
                                       pool_count(pool, "surplus_hugepages"));

    if (node >= 0) {
        snprintf(owner, sizeof owner, "node %d", node);
        snprintf(pool, sizeof pool, SPW_NODES_DIRECTORY "/node%d/" POOL_FORMAT, node,
                 page_bytes / SPW_KIB);
        free_count = spw_min(free_count, pool_count(pool, "free_hugepages"));
    }
    if (spw_excess(page_count, free_count) <= growth_count)
        return 0;
    return spw_fail(-ENOMEM,
                    "it needs %" PRIu64 " hugetlb page%s of %s and %s has %" PRIu64
                    " free; add %" PRIu64 " to %s/nr_hugepages",
                    page_count, page_count == 1 ? "" : "s", SPW_SIZE(page_bytes), owner, free_count,
                    page_count - free_count, pool);
}
