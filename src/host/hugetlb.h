/* The kernel's pools of hugetlb pages. */
#ifndef SPW_HOST_HUGETLB_H
#define SPW_HOST_HUGETLB_H

#include <stdbool.h>
#include <stdint.h>

struct spw_hugetlb_pool {
    bool exists; /* the processor and the kernel have pages of this size */
    uint64_t total_count, free_count;
    uint64_t growth_count; /* that the kernel may add on demand */
    char directory[128];
};

/* That of `node`, or of the whole machine if that is negative. */
struct spw_hugetlb_pool spw_hugetlb_pool(uint64_t page_bytes, int node);

/*
 * Fails with -ENOMEM, giving both counts and the remedy, if fewer than `page_count` are free on
 * `node`, or anywhere if that is negative. Passing is no promise: others draw on the pool too.
 */
int spw_hugetlb_check(uint64_t page_bytes, uint64_t page_count, int node);

#endif
