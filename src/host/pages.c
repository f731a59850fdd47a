#include "host/pages.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/units.h"
#include "host/kernel_file.h"

uint64_t spw_page_bytes(enum spw_pages pages)
{
    switch (pages) {
    case SPW_PAGES_1G:
        return SPW_GIB;
    case SPW_PAGES_2M:
        return 2 * SPW_MIB;
    case SPW_PAGES_THP:
        return spw_kernel_number(SPW_THP_DIRECTORY, "hpage_pmd_size", NULL, 2 * SPW_MIB);
    default:
        return (uint64_t)sysconf(_SC_PAGESIZE);
    }
}

static char *map_anonymous(uint64_t size_bytes, int flags)
{
    return mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1,
                0);
}

static char *map_hugetlb(uint64_t size_bytes, uint64_t page_bytes)
{
    return map_anonymous(size_bytes, MAP_HUGETLB | __builtin_ctzll(page_bytes) << MAP_HUGE_SHIFT);
}

/*
 * Maps too much and trims it. That always leaves a gap at both ends, since the kernel would merge
 * two arenas that touch, and smaps would then give only the sum of their huge pages.
 */
static char *map_aligned(uint64_t size_bytes, uint64_t alignment_bytes)
{
    uint64_t spare_bytes = alignment_bytes + spw_page_bytes(SPW_PAGES_4K);
    char *start = map_anonymous(size_bytes + spare_bytes, 0);
    if (start == MAP_FAILED)
        return MAP_FAILED;

    uint64_t head_bytes = alignment_bytes - (uintptr_t)start % alignment_bytes;
    munmap(start, head_bytes);
    munmap(start + head_bytes + size_bytes, spare_bytes - head_bytes);
    return start + head_bytes;
}

int spw_pages_map(enum spw_pages pages, uint64_t size_bytes, char **base)
{
    bool hugetlb = spw_pages_are_hugetlb(pages);
    uint64_t page_bytes = spw_page_bytes(pages);
    char *start =
        hugetlb ? map_hugetlb(size_bytes, page_bytes) : map_aligned(size_bytes, page_bytes);
    if (start == MAP_FAILED)
        return spw_fail(-ENOMEM, "cannot map %s (%s)", SPW_SIZE(size_bytes), spw_errno_text(errno));

    /* Sharing pages with a child would copy them on write, away from under a transfer. */
    if (madvise(start, size_bytes, MADV_DONTFORK) != 0) {
        int error = errno;

        munmap(start, size_bytes);
        return spw_fail(-error, "cannot keep %s from forked children (%s)", SPW_SIZE(size_bytes),
                        spw_errno_text(error));
    }
    /* Only a kernel without transparent huge pages refuses, which counting them reveals. */
    if (!hugetlb)
        madvise(start, size_bytes, pages == SPW_PAGES_THP ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    *base = start;
    return 0;
}

/* A mapping's entry in smaps starts with its range, such as "7f0000000000-7f0000200000". */
static bool parse_range(const char *line, uintptr_t *start, uintptr_t *end)
{
    char *dash;

    *start = strtoul(line, &dash, 16);
    if (*dash != '-')
        return false;
    *end = strtoul(dash + 1, NULL, 16);
    return true;
}

uint64_t spw_pages_huge_bytes(const char *base, uint64_t otherwise)
{
    static const char *const labels[] = {"AnonHugePages:", "Private_Hugetlb:", "Shared_Hugetlb:"};
    struct spw_kernel_file smaps = spw_kernel_file_open("/proc/self", "smaps");
    uint64_t huge_bytes = 0, bytes;
    uintptr_t start, end;
    bool found = false;

    while (spw_kernel_file_next(&smaps)) {
        if (parse_range(smaps.line, &start, &end)) {
            if (found)
                break;
            found = start <= (uintptr_t)base && (uintptr_t)base < end;
        }
        for (size_t i = 0; found && i < SPW_COUNT(labels); i++)
            if (spw_kernel_parse(smaps.line, labels[i], &bytes))
                huge_bytes += bytes;
    }
    spw_kernel_file_close(&smaps);
    return found ? huge_bytes : otherwise;
}
