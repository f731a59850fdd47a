#include "run/tiers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/choices.h"
#include "base/error.h"
#include "command.h"
#include "config/settings.h"
#include "run/demo.h"
#include "stat.h"

/* Without a device, steps compute from the host tier, so it must hold one and prefetch more. */
static int size_host_for_steps(spw_options *options, spw_program *program)
{
    spw_stats *stats;
    char size[24];
    int status = spw_program_stats(program, &stats);
    if (status)
        return status;

    uint64_t size_bytes = stat_number(stats, "program", "largest_step_bytes") / 2 * 3;
    spw_stats_destroy(stats);
    snprintf(size, sizeof size, "%" PRIu64, spw_round_up(size_bytes, 64 * SPW_MIB));
    return size_bytes > SPW_GIB ? spw_options_set(options, "host.size", size) : 0;
}

static int set_defaults(spw_options *options, const struct spw_settings *given,
                        spw_program *program, bool is_demo)
{
    bool has_device = given->device_kind != SPW_DEVICE_NONE && given->device_size;
    int status = 0;

    /* So that one flag can turn off the device of a config file or of an earlier command line. */
    if (!has_device && given->device_size && given->device_size != SPW_AUTO) {
        command_notice(NULL, "device.size is not used, because device.kind is none");
        status = spw_options_set(options, "device.size", "0");
    }
    if (!status && !given->disk_path[0] && given->disk_size == SPW_AUTO && given->host_size)
        status = spw_options_set(options, "disk.path", SPW_DEFAULT_DISK_PATH);
    if (!status && is_demo && has_device && given->device_size == SPW_AUTO)
        status = spw_options_set(options, "device.size", DEMO_TIER_SIZE);
    if (status || given->host_size != SPW_AUTO)
        return status;
    if (is_demo)
        return spw_options_set(options, "host.size", DEMO_TIER_SIZE);
    return has_device ? 0 : size_host_for_steps(options, program);
}

/* The library takes no device where CUDA is unusable. The command is there to try all three. */
static int open_cuda_or_emulated(spw_options *options, spw_manager **manager)
{
    int status = spw_options_set(options, "device.kind", "cuda");

    if (!status)
        status = spw_manager_open(options, manager);
    if (status != -ENODEV)
        return status;
    spw_set_error("the device is emulated in host memory, because %s", spw_last_error());
    command_notice(NULL, spw_last_error());
    status = spw_options_set(options, "device.kind", "emulated");
    return status ? status : spw_manager_open(options, manager);
}

int tiers_open_manager(spw_options *options, spw_manager **manager)
{
    struct spw_settings given;

    spw_settings_from(options, &given);
    return given.device_kind == SPW_DEVICE_AUTO ? open_cuda_or_emulated(options, manager)
                                                : spw_manager_open(options, manager);
}

static int open_compute(spw_manager *manager, int device_index, struct compute **compute)
{
    spw_stats *stats;
    int status = spw_manager_stats(manager, &stats);
    if (status)
        return status;

    bool on_gpu = strcmp(stat_text(stats, "device", "kind"), "cuda") == 0;
    spw_stats_destroy(stats);
    if (SPW_WITH_CUDA && on_gpu)
        return compute_open_cuda(device_index, compute);
    *compute = compute_on_cpu();
    return 0;
}

int tiers_open(spw_options *options, spw_program *program, bool is_demo, spw_manager **manager,
               struct compute **compute)
{
    struct spw_settings given;

    spw_settings_from(options, &given);
    spw_options_set_log(options, command_notice, NULL);
    int status = set_defaults(options, &given, program, is_demo);
    if (!status)
        status = tiers_open_manager(options, manager);
    return status ? status : open_compute(*manager, (int)given.device_index, compute);
}
