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

struct spw_hugetlb_pool spw_hugetlb_pool(uint64_t page_bytes, int node)
{
    struct spw_hugetlb_pool pool;
    char *directory = pool.directory;

    snprintf(directory, sizeof pool.directory, "/sys/kernel/mm/" POOL_FORMAT, page_bytes / SPW_KIB);
    /* Pages promised to other mappings still show as free, and belong to no node yet. */
    pool.free_count = spw_excess(pool_count(directory, "free_hugepages"),
                                 pool_count(directory, "resv_hugepages"));
    pool.growth_count = spw_excess(pool_count(directory, "nr_overcommit_hugepages"),
                                   pool_count(directory, "surplus_hugepages"));
    if (node >= 0) {
        snprintf(directory, sizeof pool.directory, SPW_NODES_DIRECTORY "/node%d/" POOL_FORMAT, node,
                 page_bytes / SPW_KIB);
        pool.free_count = spw_min(pool.free_count, pool_count(directory, "free_hugepages"));
    }
    pool.exists = spw_kernel_number(directory, "free_hugepages", NULL, UINT64_MAX) != UINT64_MAX;
    pool.total_count = pool_count(directory, "nr_hugepages");
    return pool;
}

int spw_hugetlb_check(uint64_t page_bytes, uint64_t page_count, int node)
{
    struct spw_hugetlb_pool pool = spw_hugetlb_pool(page_bytes, node);
    char owner[32] = "the machine";

    if (spw_excess(page_count, pool.free_count) <= pool.growth_count)
        return 0;
    if (!pool.exists)
        return spw_fail(-ENOMEM, "this kernel has no hugetlb pages of %s; boot one that has",
                        SPW_SIZE(page_bytes));
    if (node >= 0)
        snprintf(owner, sizeof owner, "node %d", node);
    return spw_fail(-ENOMEM,
                    "it needs %" PRIu64 " hugetlb page%s of %s and %s has %" PRIu64
                    " free; add %" PRIu64 " to %s/nr_hugepages",
                    page_count, page_count == 1 ? "" : "s", SPW_SIZE(page_bytes), owner,
                    pool.free_count, page_count - pool.free_count, pool.directory);
}
