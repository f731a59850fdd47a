/* Whether the places together hold disk.size, within the file size limit. */
#include <inttypes.h>
#include <sys/resource.h>

#include "base/units.h"
#include "disk/file.h"
#include "doctor/checkup.h"

void prescribe_file_size(struct checkup *checkup)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_FSIZE, &limit);
    prescribe(&checkup->findings, FIX_NOW,
              limit.rlim_max == RLIM_INFINITY ? "ulimit -f unlimited"
                                              : "sudo prlimit --pid $$ --fsize=unlimited");
    prescribe(&checkup->findings, FIX_SERVICE, "LimitFSIZE=infinity");
    prescribe(&checkup->findings, FIX_CONTAINER, "--ulimit fsize=-1");
}

/* Places on one file system share its room. */
static uint64_t capacity_bytes(const struct checkup *checkup, uint64_t file_limit_bytes)
{
    uint64_t total_bytes = 0;

    for (size_t i = 0; i < checkup->paths.count; i++) {
        const struct place *place = &checkup->places[i];
        uint64_t sharer_count = 1;

        for (size_t j = 0; j < checkup->paths.count; j++)
            sharer_count += j != i && checkup->places[j].device == place->device;
        total_bytes +=
            spw_min(place->free_bytes / sharer_count, place->is_raw ? NO_LIMIT : file_limit_bytes);
    }
    return total_bytes;
}

int examine_space(struct checkup *checkup)
{
    struct findings *findings = &checkup->findings;
    uint64_t limit_bytes = checkup->limits.file_size_bytes = spw_file_size_limit();
    uint64_t free_bytes = capacity_bytes(checkup, NO_LIMIT);
    uint64_t allowed_bytes = capacity_bytes(checkup, limit_bytes);
    uint64_t size_bytes = checkup->settings.disk_size;
    bool is_sized = size_bytes != SPW_AUTO;

    /* A place that did not open may yet bring the room. */
    if (!checkup->uses_disk || findings_count(findings, SEVERITY_PROBLEM, "disk.path"))
        return 0;
    if (is_sized && size_bytes > free_bytes) {
        diagnose(findings, SEVERITY_PROBLEM, "disk.size",
                 "disk.size is %s, but disk.path has %s free", SPW_SIZE(size_bytes),
                 SPW_SIZE(free_bytes));
        prescribe(findings, FIX_SETTING, "disk.size = %" PRIu64 "M",
                  free_bytes / 20 * 19 / SPW_MIB);
    }
    if (allowed_bytes < spw_min(size_bytes, free_bytes)) {
        diagnose(findings, is_sized ? SEVERITY_PROBLEM : SEVERITY_WARNING, "disk.size",
                 "the file size limit of %s holds the disk tier to %s, where %s is %s",
                 SPW_SIZE(limit_bytes), SPW_SIZE(allowed_bytes),
                 SPW_SIZE(is_sized ? size_bytes : free_bytes), is_sized ? "needed" : "free");
        prescribe_file_size(checkup);
    }
    return 0;
}
