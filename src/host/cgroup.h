/* The memory caps of this process's control groups, in versions 1 and 2. */
#ifndef SPW_HOST_CGROUP_H
#define SPW_HOST_CGROUP_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct spw_cgroup {
    uint64_t cap_bytes;
    uint64_t room_bytes; /* the cap, less what is in use and cannot be reclaimed */
    bool counts_hugetlb;
    const char *cap_file; /* in `directory` */
    char directory[PATH_MAX];
};

/* Of our cgroup and its ancestors, the one with least room. That is UINT64_MAX if none has a cap.
 */
void spw_cgroup_find_tightest(struct spw_cgroup *tightest);

/* The same for the caps on hugetlb pages of 2 MiB or 1 GiB. */
void spw_cgroup_find_tightest_hugetlb(uint64_t page_bytes, struct spw_cgroup *tightest);

#endif
