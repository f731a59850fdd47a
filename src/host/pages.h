/* Mappings of each kind of page. No function here takes SPW_PAGES_AUTO. */
#ifndef SPW_HOST_PAGES_H
#define SPW_HOST_PAGES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/choices.h"

#define SPW_THP_DIRECTORY "/sys/kernel/mm/transparent_hugepage"

static inline bool spw_pages_are_hugetlb(enum spw_pages pages)
{
    return pages == SPW_PAGES_1G || pages == SPW_PAGES_2M;
}

uint64_t spw_page_bytes(enum spw_pages pages);

/* Maps a whole number of pages, aligned to one, that a fork does not inherit. Touches none. */
int spw_pages_map(enum spw_pages pages, uint64_t size_bytes, char **base);

/* How much of the mapping at `base` the kernel shows in huge pages, or `otherwise`. */
uint64_t spw_pages_huge_bytes(const char *base, uint64_t otherwise);

#endif
