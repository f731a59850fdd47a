#include "run/drives.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "json.h"

struct group {
    char name[32];
};

static struct group group_of(uint64_t index)
{
    struct group group;

    snprintf(group.name, sizeof group.name, "drive.%" PRIu64, index);
    return group;
}

static double share_of(const spw_stats *stats, const char *drive)
{
    uint64_t total = 0;

    for (uint64_t i = 0; i < stat_number(stats, "disk", "drives"); i++)
        total += stat_number(stats, group_of(i).name, "share");
    return total ? (double)stat_number(stats, drive, "share") / (double)total : 1;
}

static void print_drive(FILE *stream, const spw_stats *stats, const char *drive)
{
    fprintf(stream, "%-7s %7s %5.0f%% %11s %11s %7" PRIu64 "  %s\n",
            stat_text(stats, drive, "state"), stat_text(stats, drive, "numa_node"),
            100 * share_of(stats, drive), SPW_SIZE(stat_number(stats, drive, "read_bytes")),
            SPW_SIZE(stat_number(stats, drive, "written_bytes")),
            stat_number(stats, drive, "errors"), stat_text(stats, drive, "path"));
}

void drives_print_text(FILE *stream, const spw_stats *stats)
{
    uint64_t count = stat_number(stats, "disk", "drives");

    if (count < 2 && !stat_number(stats, "disk", "degraded_drives") &&
        !stat_number(stats, group_of(0).name, "errors"))
        return;
    fprintf(stream, "\n%-7s %7s %6s %11s %11s %7s  %s\n", "Drive", "node", "share", "read",
            "written", "errors", "path");
    for (uint64_t i = 0; i < count; i++)
        print_drive(stream, stats, group_of(i).name);
}

static json_t *drive_as_json(const spw_stats *stats, const char *drive)
{
    bool has_node = strcmp(stat_text(stats, drive, "numa_node"), "unknown") != 0;
    json_t *object = json_object();

    report_put(&object, "path", report_string(stat_text(stats, drive, "path")));
    report_put(&object, "state", report_string(stat_text(stats, drive, "state")));
    report_put(&object, "numa_node",
               has_node ? report_whole(stat_number(stats, drive, "numa_node")) : json_null());
    report_put(&object, "share", json_real(share_of(stats, drive)));
    report_put(&object, "read_bytes", report_whole(stat_number(stats, drive, "read_bytes")));
    report_put(&object, "written_bytes", report_whole(stat_number(stats, drive, "written_bytes")));
    report_put(&object, "errors", report_whole(stat_number(stats, drive, "errors")));
    return object;
}

json_t *drives_as_json(const spw_stats *stats)
{
    json_t *array = json_array();

    for (uint64_t i = 0; i < stat_number(stats, "disk", "drives"); i++)
        report_append(&array, drive_as_json(stats, group_of(i).name));
    return array;
}
