#include "tune/stages.h"

#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/thread.h"
#include "base/units.h"
#include "command.h"
#include "config/options.h"
#include "disk/shares.h"
#include "host/memory.h"
#include "tune/links.h"

/* In percent of the limit: how long a stage may take, or when it must end. */
enum { DEVICE_TAKES = 4, DRIVES_TAKE = 12, MODEL_TAKES = 30, SEARCH_ENDS = 82, MODEL_ENDS = 95 };

#define SHORTEST_TRIAL_NS (20 * SPW_NS_PER_MS)
#define LONGEST_TRIAL_NS (3 * SPW_NS_PER_S)

#define PILOT_AREA_BYTES (4 * SPW_MIB)
#define MOST_AREA_BYTES_PER_DRIVE (256 * SPW_MIB)
#define MOST_DEVICE_AREA_BYTES (128 * SPW_MIB)

/* Roughly what it takes the CPU to fault in, fill and checksum a rig, by the size of one area. */
#define FILLING_NS_PER_BYTE 1.0

/* What a first small rig tells of the drives together. */
struct pilot {
    double ns_per_area_byte; /* what a rig costs besides its trials */
    bool has_rings;
};

/* Within the sizes that the user allows, though a tier is not opened at that size. */
static uint64_t fit_area(const struct gauge *gauge, uint64_t wanted_bytes)
{
    uint64_t most_bytes = spw_min(gauge->given.host_size / RIG_ROLES, spw_memory_available() / 8);

    if (gauge->given.disk_size)
        most_bytes = spw_min(most_bytes, gauge->given.disk_size / RIG_ROLES);
    uint64_t bytes = spw_min(spw_max(wanted_bytes, SPW_MIB), most_bytes);
    return spw_max(spw_round_down(bytes, bytes < SPW_MIB ? SPW_IO_UNIT_BYTES : SPW_MIB),
                   SPW_IO_UNIT_BYTES);
}

static int set_options(struct gauge *gauge, const char *const pairs[][2], size_t count)
{
    int status = 0;

    for (size_t i = 0; !status && i < count; i++)
        status = spw_options_set(gauge->options, pairs[i][0], pairs[i][1]);
    return status;
}

/* The speed of an emulated device says nothing of a GPU, so it is measured only on request. */
static int survey_device(struct gauge *gauge, struct device_findings *device)
{
    bool is_auto = gauge->given.device_kind == SPW_DEVICE_AUTO;
    const char *const options[][2] = {
        {"device.kind", gauge->given.device_kind == SPW_DEVICE_EMULATED ? "emulated" : "cuda"},
        {"disk.size", "0"}};
    uint64_t time_ns = gauge->limit_ns / 100 * DEVICE_TAKES;
    uint64_t area_bytes = (uint64_t)((double)time_ns / 4 / FILLING_NS_PER_BYTE);
    struct swap_rig rig;

    gauge_show(gauge, "the device");
    int status = set_options(gauge, options, SPW_COUNT(options));
    if (!status)
        status =
            gauge_open(gauge, fit_area(gauge, spw_min(area_bytes, MOST_DEVICE_AREA_BYTES)), &rig);
    if (status)
        return status == -ENODEV && is_auto ? 0 : status;

    const struct spw_device_info *info = spw_device_info(rig.manager->device);
    device->kind = info->kind;
    device->numa_node = info->numa_node;
    snprintf(device->name, sizeof device->name, "%s", info->name);
    status = links_measure_device(gauge, &rig, spw_deadline(time_ns), device);
    rig_close(&rig);
    return status;
}

/* The drives are measured without the device, but from the node where it would put the arena. */
static int turn_to_disk(struct gauge *gauge)
{
    const struct findings *findings = gauge->findings;
    struct spw_number_list shares = {.count = findings->drives.count};
    char node[16] = "auto";

    for (size_t i = 0; i < shares.count; i++)
        shares.items[i] = 1; /* spares each rig the library's own race */
    if (findings->device.numa_node >= 0)
        snprintf(node, sizeof node, "%d", findings->device.numa_node);

    const char *const options[][2] = {
        {"device.kind", "none"}, {"device.size", "0"}, {"disk.size", "auto"}};
    int status = set_options(gauge, options, SPW_COUNT(options));
    if (!status && gauge->given.host_numa_node == SPW_AUTO)
        status = spw_options_set(gauge->options, "host.numa_node", node);
    if (!status && !gauge->given.disk_shares.count)
        status = spw_options_set(gauge->options, "disk.shares", shares_text(&shares).text);
    return status;
}

static int fly_pilot(struct gauge *gauge, struct pilot *pilot, dev_t *devices)
{
    uint64_t time_ns = spw_min(gauge->limit_ns / 200, 100 * SPW_NS_PER_MS);
    struct trial_result read, write;
    struct swap_rig rig;

    gauge_show(gauge, "a first look");
    int status = gauge_open(gauge, fit_area(gauge, PILOT_AREA_BYTES), &rig);
    if (status)
        return status;
    for (size_t i = 0; i < rig.manager->disk.stripes.drive_count; i++) {
        devices[i] = rig.manager->disk.stripes.drives[i].device;
        pilot->has_rings = rig.manager->disk.stripes.drives[i].engine_kind == SPW_ENGINE_IO_URING;
    }
    status = gauge_run(&rig, (struct trial){HOST_TO_DISK, .time_ns = time_ns}, &write);
    if (!status)
        status = gauge_run(&rig, (struct trial){DISK_TO_HOST, .time_ns = time_ns}, &read);
    rig_close(&rig);
    if (status)
        return status;

    /* Both areas are written, and up to one more drains at the end of a trial each way. */
    pilot->ns_per_area_byte = FILLING_NS_PER_BYTE +
                              (RIG_ROLES + 1) * 1e9 / (double)spw_max(write.forth.bytes_per_s, 1) +
                              1e9 / (double)spw_max(read.forth.bytes_per_s, 1);
    return 0;
}

static uint64_t area_for(const struct pilot *pilot, uint64_t time_ns)
{
    return (uint64_t)((double)time_ns / pilot->ns_per_area_byte);
}

/* Places on one device differ only by chance, so each gets the share of the best of them. */
static void choose_shares(struct findings *findings, const dev_t *devices)
{
    const uint64_t *speeds = findings->drive_bytes_per_s;
    struct spw_number_list *shares = &findings->shares;
    uint64_t fastest = 0, divisor = 0;

    shares->count = findings->drives.count;
    for (size_t i = 0; i < shares->count; i++)
        fastest = spw_max(fastest, speeds[i]);
    for (size_t i = 0; i < shares->count; i++) {
        uint64_t speed = 0;

        for (size_t j = 0; j < shares->count; j++)
            speed = devices[j] == devices[i] ? spw_max(speed, speeds[j]) : speed;
        shares->items[i] = spw_share_for((double)speed, (double)fastest);
        divisor = spw_gcd(divisor, shares->items[i]);
    }
    for (size_t i = 0; i < shares->count; i++)
        shares->items[i] /= spw_max(divisor, 1);
}

/* If time runs out before the last, the shares are left to the library. */
static int survey_drives(struct gauge *gauge, const struct pilot *pilot, const dev_t *devices)
{
    struct findings *findings = gauge->findings;
    size_t count = findings->drives.count, done = 0;
    uint64_t each_ns = gauge->limit_ns / 100 * DRIVES_TAKE / count;
    uint64_t area_bytes =
        fit_area(gauge, spw_min(area_for(pilot, each_ns / 2) / count, MOST_AREA_BYTES_PER_DRIVE));
    uint64_t last_start_ns = spw_deadline(2 * count * each_ns);

    int status = spw_options_set(gauge->options, "disk.shares", "auto");
    for (; !status && done < count && spw_time_left(last_start_ns); done++) {
        uint64_t deadline_ns = spw_deadline(each_ns);
        struct swap_rig rig = {0};

        status = spw_options_set(gauge->options, "disk.path", findings->drives.items[done]);
        if (!status)
            status = gauge_open(gauge, area_bytes, &rig);
        if (!status)
            status =
                links_measure_reads(gauge, &rig, deadline_ns, &findings->drive_bytes_per_s[done]);
        rig_close(&rig);
    }
    if (status)
        return status;
    if (done == count)
        choose_shares(findings, devices);

    const struct spw_number_list *given = &gauge->given.disk_shares;
    struct value_text shares = shares_text(given->count ? given : &findings->shares);
    const char *const options[][2] = {{"disk.path", gauge->given.disk_path},
                                      {"disk.shares", shares.text}};
    return set_options(gauge, options, SPW_COUNT(options));
}

/* A ring takes a core, and counts the server's whole arena against the memlock limit. */
static uint64_t most_rings(uint64_t host_bytes, size_t drive_count)
{
    struct rlimit memlock = {RLIM_INFINITY, RLIM_INFINITY};
    cpu_set_t cpus;
    uint64_t cpu_count =
        sched_getaffinity(0, sizeof cpus, &cpus) ? CPU_SETSIZE : (uint64_t)CPU_COUNT(&cpus);

    getrlimit(RLIMIT_MEMLOCK, &memlock);
    uint64_t arena_count = memlock.rlim_cur / host_bytes;
    return (arena_count ? spw_min(arena_count, cpu_count) : cpu_count) / drive_count;
}

static void limit_space(const struct gauge *gauge, const struct pilot *pilot, struct space *space)
{
    const struct findings *findings = gauge->findings;
    uint64_t host_bytes = gauge->given.host_size == SPW_AUTO ? SPW_GIB : gauge->given.host_size;
    uint64_t flight_bytes = gauge->area_bytes;

    /* The library would scale more staging than this down. */
    if (findings->device.kind != SPW_DEVICE_NONE)
        flight_bytes = spw_min(flight_bytes, host_bytes / 4 / 2);
    space->most_flight_bytes = flight_bytes / findings->drives.count;
    space->has_rings = pilot->has_rings;
    if (pilot->has_rings)
        space->most_threads = most_rings(host_bytes, findings->drives.count);
    else /* where threads are a fallback, the library ignores disk.threads */
        space->most_threads = gauge->given.disk_engine == SPW_ENGINE_THREADS ? UINT64_MAX : 0;
}

/* Plans will take the bandwidths as facts. */
static void mention_short_queue(struct gauge *gauge, uint64_t queue_bytes)
{
    progress_clear(&gauge->progress);
    spw_set_error("trials have room for %s in flight, and not the %s of a full queue, so the "
                  "drives may seem slower than they are; give host.size and disk.size at least %s",
                  SPW_SIZE(gauge->area_bytes), SPW_SIZE(queue_bytes),
                  SPW_SIZE(RIG_ROLES * spw_round_up(queue_bytes, SPW_MIB)));
    command_notice(NULL, spw_last_error());
}

/* Every tuning gets the same areas, since their size bears on caches. They hold a full queue. */
static int search_tunings(struct gauge *gauge, const struct pilot *pilot)
{
    struct findings *findings = gauge->findings;
    uint64_t queue_bytes = tuning_flight_bytes(&findings->space.defaults) * findings->drives.count;
    uint64_t area_bytes = spw_min(area_for(pilot, gauge->limit_ns / 150),
                                  MOST_AREA_BYTES_PER_DRIVE * findings->drives.count);

    /* With many drives, that alone would leave no room to try a longer queue. */
    if (area_for(pilot, gauge->limit_ns / 50) >= 2 * queue_bytes)
        area_bytes = spw_max(area_bytes, 2 * queue_bytes);
    gauge->area_bytes = fit_area(gauge, spw_max(area_bytes, spw_round_up(queue_bytes, SPW_MIB)));
    if (gauge->area_bytes < queue_bytes)
        mention_short_queue(gauge, queue_bytes);
    limit_space(gauge, pilot, &findings->space);

    /* Trials much shorter than their set-up would save little time, and add much noise. */
    uint64_t rig_ns = (uint64_t)(pilot->ns_per_area_byte * (double)gauge->area_bytes);
    gauge->trial_ns = spw_max(spw_min(gauge->limit_ns / 250, LONGEST_TRIAL_NS),
                              spw_max(rig_ns / 2, SHORTEST_TRIAL_NS));
    struct instruments instruments = gauge_instruments(gauge, rig_ns + gauge->trial_ns);
    return search_run(&findings->space, &instruments, gauge_time_at(gauge, SEARCH_ENDS),
                      &findings->outcome);
}

static int survey_disk(struct gauge *gauge)
{
    struct findings *findings = gauge->findings;
    dev_t devices[SPW_MAX_LIST_ITEMS] = {0};
    struct pilot pilot = {0};
    struct swap_rig rig = {0};

    int status = turn_to_disk(gauge);
    if (!status)
        status = fly_pilot(gauge, &pilot, devices);
    if (!status && findings->drives.count > 1)
        status = survey_drives(gauge, &pilot, devices);
    if (!status)
        status = search_tunings(gauge, &pilot);
    if (status)
        return status;

    /* This also proves that the chosen settings open. */
    uint64_t time_ns = spw_min(spw_time_left(gauge_time_at(gauge, MODEL_ENDS)),
                               gauge->limit_ns / 100 * MODEL_TAKES);
    uint64_t deadline_ns = spw_deadline(time_ns);
    uint64_t area_bytes = spw_min(area_for(&pilot, time_ns / 3), gauge->area_bytes);
    status = gauge_open_tuned(gauge, &findings->outcome.chosen, fit_area(gauge, area_bytes), &rig);
    for (enum swap_path path = DISK_TO_HOST; !status && path <= HOST_TO_DISK; path++)
        status = rig_prepare(&rig, path, SPW_IO_UNIT_BYTES);
    if (!status)
        status = links_measure_disk(gauge, &rig, deadline_ns, &findings->disk);
    rig_close(&rig);
    return status;
}

static struct space space_of(const spw_options *options, const struct spw_settings *given)
{
    struct space space = {.defaults = {given->disk_chunk_size, given->disk_queue_depth,
                                       given->disk_threads == SPW_AUTO ? 0 : given->disk_threads,
                                       given->disk_sqpoll, given->disk_iopoll}};

    for (enum knob knob = 0; knob < KNOBS; knob++)
        space.is_held[knob] = options->values[spw_option_find(knob_keys[knob]) - spw_option_table];
    return space;
}

int stages_run(const struct tune_request *request, struct findings *findings)
{
    spw_options options = {0};
    struct gauge gauge = {.options = &options,
                          .start_ns = request->start_ns,
                          .limit_ns = request->limit_ns,
                          .stall_timeout_ns = request->stall_timeout_ns,
                          .progress = progress_start(0),
                          .findings = findings};
    const struct spw_settings *given = &gauge.given;
    int status = 0;

    spw_settings_from(request->options, &gauge.given);
    *findings =
        (struct findings){.device = {given->device_kind != SPW_DEVICE_NONE && given->device_size,
                                     SPW_DEVICE_NONE, .numa_node = -1},
                          .space = space_of(request->options, given)};
    for (size_t i = 0; !status && i < SPW_OPTION_COUNT; i++)
        if (request->options->values[i])
            status =
                spw_options_assign(&options, &spw_option_table[i], request->options->values[i]);
    if (!status)
        status = spw_options_set(&options, "host.size", "auto");
    if (!status && given->disk_size)
        status = spw_list_split(given->disk_path, &findings->drives);

    if (!status && findings->device.is_wanted)
        status = survey_device(&gauge, &findings->device);
    if (!status && findings->drives.count)
        status = survey_disk(&gauge);
    else if (!status && findings->device.kind == SPW_DEVICE_NONE)
        status = spw_fail(-EINVAL, "there is nothing to tune: disk.size is 0, and there is no GPU");
    progress_clear(&gauge.progress);
    spw_options_clear(&options);
    findings->elapsed_ns = spw_now_ns() - request->start_ns;
    return status;
}
