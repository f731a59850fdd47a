/* The kernel's pools of hugetlb pages. */
#ifndef SPW_HOST_HUGETLB_H
#define SPW_HOST_HUGETLB_H

#include <stdint.h>

/*
 * Fails with -ENOMEM, giving both counts and the remedy, if fewer than `page_count` are free on
 * `node`, or anywhere if that is negative. Passing is no promise: others draw on the pool too.
 */
int spw_hugetlb_check(uint64_t page_bytes, uint64_t page_count, int node);

#endif
