#include "tune/findings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

struct value_text shares_text(const struct spw_number_list *shares)
{
    struct value_text value = {"auto"};

    for (size_t i = 0, length = 0; i < shares->count; i++, length = strlen(value.text))
        snprintf(value.text + length, sizeof value.text - length, "%s%" PRIu64, i ? "," : "",
                 shares->items[i]);
    return value;
}

struct value_text bandwidth_text(uint64_t bytes_per_s)
{
    struct value_text value;
    double speed = (double)bytes_per_s;

    if (speed >= 1e9)
        snprintf(value.text, sizeof value.text, "%.2fGB/s", speed / 1e9);
    else if (speed >= 1e7)
        snprintf(value.text, sizeof value.text, "%.0fMB/s", speed / 1e6);
    else
        snprintf(value.text, sizeof value.text, "%" PRIu64 "kB/s", spw_max(bytes_per_s / 1000, 1));
    return value;
}

static struct value_text latency_text(uint64_t latency_ns)
{
    const uint64_t most_ns = 10 * SPW_NS_PER_S; /* that the options take */
    struct value_text value;

    snprintf(value.text, sizeof value.text, "%" PRIu64 "us",
             spw_divide_up(spw_min(latency_ns, most_ns), SPW_NS_PER_US));
    return value;
}

double duplex_factor(const struct disk_findings *disk)
{
    return (double)disk->both_read_bytes_per_s / (double)spw_max(disk->read_bytes_per_s, 1) +
           (double)disk->both_write_bytes_per_s / (double)spw_max(disk->write_bytes_per_s, 1);
}

static struct finding finding_if(bool is_known, const char *key, struct value_text value,
                                 const char *meaning)
{
    return (struct finding){key, is_known ? value : (struct value_text){"auto"}, meaning,
                            !is_known};
}

static struct finding *list_disk(const struct findings *findings, struct finding *next)
{
    static const char *const meanings[KNOBS] = {
        "the most that one request moves", "requests in flight for each drive and direction",
        "I/O threads for each drive", "a kernel thread polls for requests",
        "the drives are polled for completions"};
    const struct disk_findings *disk = &findings->disk;
    struct value_text full = {"full"}, half = {"half"};

    *next++ = finding_if(findings->shares.count, "disk.shares", shares_text(&findings->shares),
                         "each drive's part of the stripes");
    for (enum knob knob = 0; knob < KNOBS; knob++)
        *next++ = finding_if(true, knob_keys[knob], tuning_value(&findings->outcome.chosen, knob),
                             meanings[knob]);
    *next++ = finding_if(true, "disk.read_bandwidth", bandwidth_text(disk->read_bytes_per_s),
                         "from all drives to the host");
    *next++ = finding_if(true, "disk.write_bandwidth", bandwidth_text(disk->write_bytes_per_s),
                         "from the host to all drives");
    *next++ = finding_if(true, "disk.latency", latency_text(disk->latency_ns),
                         "what a lone read takes beyond that");
    *next++ = finding_if(true, "disk.duplex", duplex_factor(disk) >= 1.5 ? full : half,
                         "half, if reads and writes slow each other");
    return next;
}

size_t findings_list(const struct findings *findings, struct finding list[MOST_FINDINGS])
{
    const struct device_findings *device = &findings->device;
    bool has_device = device->kind != SPW_DEVICE_NONE;
    struct finding *next = findings->drives.count ? list_disk(findings, list) : list;

    if (device->is_wanted) {
        *next++ =
            finding_if(has_device, "device.bandwidth",
                       bandwidth_text(spw_min(device->to_bytes_per_s, device->from_bytes_per_s)),
                       "between host and device, the slower way");
        *next++ = finding_if(has_device, "device.latency", latency_text(device->latency_ns),
                             "what a lone small copy takes");
    }
    return (size_t)(next - list);
}
