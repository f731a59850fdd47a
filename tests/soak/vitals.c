#include "soak/vitals.h"

#include <dirent.h>
#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

enum { LEAST_TREND_POINTS = 40, NAME_BYTES = 32 };

/* The C library keeps some stacks of threads that have ended, and a sanitizer what was freed. */
#define UNLESS_SANITIZED(slack) (SANITIZED ? UINT64_MAX : (slack))

static const struct {
    const char *name;
    uint64_t slack, trend_slack;
} kinds[VITALS] = {
    {"heap bytes", 8 * SPW_KIB, 64 * SPW_KIB},
    {"resident bytes", UNLESS_SANITIZED(2 * SPW_MIB), UNLESS_SANITIZED(2 * SPW_MIB)},
    {"mappings", UNLESS_SANITIZED(8), UNLESS_SANITIZED(8)},
    {"threads", 0, 0},
    {"threads of caches", 0, UINT64_MAX}, /* which start as the work calls for them */
    {"descriptors", 0, 0},
};

void vitals_prepare(void)
{
    mallopt(M_ARENA_MAX, 1);
}

#if SANITIZED
size_t __sanitizer_get_current_allocated_bytes(void);
#endif

static uint64_t heap_bytes(void)
{
#if SANITIZED
    return __sanitizer_get_current_allocated_bytes();
#else
    malloc_trim(0);

    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#endif
}

static FILE *open_or_fail(const char *path)
{
    FILE *file = fopen(path, "re");

    if (!file)
        soak_fail("cannot read %s: %m", path);
    return file;
}

/* Pages of files are left out: code comes in as it first runs. */
static uint64_t resident_bytes(void)
{
    FILE *file = open_or_fail("/proc/self/statm");
    uint64_t pages, file_pages;

    if (fscanf(file, "%*u %" SCNu64 " %" SCNu64, &pages, &file_pages) != 2)
        soak_fail("cannot make sense of /proc/self/statm");
    fclose(file);
    return (pages - file_pages) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t mapping_count(void)
{
    FILE *file = open_or_fail("/proc/self/maps");
    uint64_t count = 0;

    for (int c; (c = getc(file)) != EOF;)
        count += c == '\n';
    fclose(file);
    return count;
}

/* One that was joined is listed until it has left. io_uring's workers come and go as they like. */
static bool is_our_thread(const char *id, char name[static NAME_BYTES])
{
    const unsigned exiting = 0x4; /* the kernel's PF_EXITING */
    char path[300];
    unsigned flags;

    snprintf(path, sizeof path, "/proc/self/task/%s/stat", id);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;

    int count = fscanf(file, "%*d (%31[^)]) %*c %*d %*d %*d %*d %*d %u", name, &flags);
    fclose(file);
    return count == 2 && strncmp(name, "iou-wrk", 7) != 0 && !(flags & exiting);
}

static bool is_of_crew(const char *name)
{
    return !strcmp(name, "spw-copy") || !strcmp(name, "spw-read") || !strcmp(name, "spw-write");
}

static bool is_crew_thread(const char *id)
{
    char name[NAME_BYTES];

    return is_our_thread(id, name) && is_of_crew(name);
}

static bool is_other_thread(const char *id)
{
    char name[NAME_BYTES];

    return is_our_thread(id, name) && !is_of_crew(name);
}

static uint64_t entry_count(const char *path, bool (*counts)(const char *name))
{
    DIR *folder = opendir(path);
    uint64_t count = 0;

    if (!folder)
        soak_fail("cannot read %s: %m", path);
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.' && (!counts || counts(entry->d_name));
    closedir(folder);
    return count;
}

struct vitals vitals_take(void)
{
    struct vitals vitals;

    vitals.values[VITAL_MAPPINGS] = mapping_count();
    vitals.values[VITAL_THREADS] = entry_count("/proc/self/task", is_other_thread);
    vitals.values[VITAL_CREW_THREADS] = entry_count("/proc/self/task", is_crew_thread);
    vitals.values[VITAL_DESCRIPTORS] = entry_count("/proc/self/fd", NULL);
    vitals.values[VITAL_HEAP] = heap_bytes();
    vitals.values[VITAL_RESIDENT] = resident_bytes();
    return vitals;
}

void vitals_print(FILE *stream, const struct vitals *vitals)
{
    for (int i = 0; i < VITALS; i++)
        fprintf(stream, "%" PRIu64 " %s%s", vitals->values[i], kinds[i].name,
                i + 1 < VITALS ? ", " : "\n");
}

struct vitals vitals_check_return(const struct vitals *before)
{
    struct vitals now = vitals_take();

    for (int i = 0; i < VITALS; i++)
        if (spw_excess(now.values[i], before->values[i]) > kinds[i].slack)
            soak_fail("%s grew from %" PRIu64 " to %" PRIu64 ", with everything closed",
                      kinds[i].name, before->values[i], now.values[i]);
    return now;
}

bool vitals_check_trend(const struct vitals *points, size_t count)
{
    if (count < LEAST_TREND_POINTS)
        return false;
    for (int i = 0; i < VITALS; i++) {
        uint64_t early = 0, late = UINT64_MAX;

        for (size_t point = 0; point < count / 2; point++)
            early = spw_max(early, points[point].values[i]);
        for (size_t point = count - count / 4; point < count; point++)
            late = spw_min(late, points[point].values[i]);
        if (spw_excess(late, early) > kinds[i].trend_slack)
            soak_fail("%s grew from at most %" PRIu64 " to at least %" PRIu64
                      ", with one manager open",
                      kinds[i].name, early, late);
    }
    return true;
}
