/* Tries each place of disk.path as a manager would. A raw device is only read. */
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "disk/raw.h"
#include "disk/ring_setup.h"
#include "doctor/place_fixes.h"
#include "host/mounts.h"
#include "interrupt.h"
#include "time_text.h"

struct trial {
    struct place *place;
    bool has_rings;
    struct spw_fallbacks fallbacks;
};

static void name_file_system(struct place *place)
{
    struct spw_kernel_file mounts = spw_mounts_open();
    struct spw_mount mount;
    char number[32];

    snprintf(number, sizeof number, "%u:%u", major(place->device), minor(place->device));
    while (spw_mounts_next(&mounts, &mount))
        if (!strcmp(mount.device, number))
            snprintf(place->file_system, sizeof place->file_system, "%s", mount.file_system);
    spw_kernel_file_close(&mounts);
}

static enum probe try_iopoll(const struct place *place, const struct spw_spill_file *file)
{
    struct spw_engine_request request = {
        .fd = file->fd, .depth = 1, .node = SPW_NO_NODE, .iopoll = true};
    struct io_uring ring;

    /* Some kernels accept polling without such queues, and then wait for interrupts. */
    if (!place->hardware.has_poll_queues || !place->hardware.command_bytes)
        return PROBE_FAILS;

    struct spw_ring_grant grant = spw_ring_set_up(&request, &ring);
    if (!grant.refused.ring)
        spw_ring_tear_down(&ring);
    return probe_of(!grant.refused.ring && !grant.refused.iopoll);
}

static void *try_place(void *argument)
{
    struct trial *trial = argument;
    struct place *place = trial->place;
    struct spw_spill_file file;
    struct stat status;

    place->hardware.node = SPW_NO_NODE;
    if (!stat(place->path, &status)) {
        place->is_raw = S_ISBLK(status.st_mode);
        place->device = place->is_raw ? status.st_rdev : status.st_dev;
        place->hardware = spw_hardware_of(place->device);
        name_file_system(place);
    }
    place->error = place->is_raw ? spw_raw_open(place->path, &file)
                                 : spw_spill_file_open(place->path, &trial->fallbacks, &file);
    if (place->error) {
        snprintf(place->error_message, sizeof place->error_message, "%s", spw_last_error());
        return NULL;
    }
    place->direct = probe_of(file.direct);
    place->preallocates = place->is_raw ? PROBE_UNTRIED : probe_of(file.preallocates);
    place->free_bytes = place->is_raw ? file.raw_bytes : spw_spill_file_room(&file);
    if (trial->has_rings)
        place->iopoll = try_iopoll(place, &file);
    spw_spill_file_close(&file);
    return NULL;
}

/* A call on a stalled drive cannot be taken back, so the command has to end there. */
static int try_in_time(struct trial *trial, uint64_t limit_ns)
{
    struct timespec deadline;
    pthread_t thread;

    int error = pthread_create(&thread, NULL, try_place, trial);
    if (error)
        return spw_fail(-error, "cannot start a thread: %s", spw_errno_text(error));
    clock_gettime(CLOCK_REALTIME, &deadline);

    uint64_t fraction_ns = (uint64_t)deadline.tv_nsec + limit_ns % SPW_NS_PER_S;
    deadline.tv_sec += (time_t)(limit_ns / SPW_NS_PER_S + fraction_ns / SPW_NS_PER_S);
    deadline.tv_nsec = (long)(fraction_ns % SPW_NS_PER_S);
    if (limit_ns ? pthread_timedjoin_np(thread, NULL, &deadline) : pthread_join(thread, NULL)) {
        spw_set_error(
            "the drive of '%s' has not answered for more than %s (--stall-timeout); see dmesg",
            trial->place->path, format_time(limit_ns, true).text);
        interrupt_fail();
    }
    return 0;
}

static void judge(struct checkup *checkup, const struct trial *trial)
{
    const struct spw_settings *settings = &checkup->settings;
    const struct place *place = trial->place;
    struct findings *findings = &checkup->findings;

    if (place->error) {
        diagnose(findings, SEVERITY_PROBLEM, "disk.path", "%s", place->error_message);
        prescribe_access(checkup, place);
        return;
    }
    for (size_t i = 0; i < trial->fallbacks.count; i++) {
        diagnose(findings, SEVERITY_PROBLEM, trial->fallbacks.entries[i].topic, "%s",
                 trial->fallbacks.entries[i].message);
        prescribe_another_place(checkup, place);
    }
    if (settings->disk_iopoll && settings->disk_engine != SPW_ENGINE_THREADS &&
        place->iopoll == PROBE_FAILS) {
        diagnose(findings, SEVERITY_PROBLEM, "disk.iopoll", "'%s' cannot be polled, because %s",
                 place->path,
                 place->hardware.has_poll_queues ? "a polled read failed"
                                                 : "its drive has no poll queues");
        prescribe_poll_queues(checkup, place);
    }
}

int examine_places(struct checkup *checkup)
{
    for (size_t i = 0; i < checkup->paths.count; i++) {
        struct trial trial = {.place = &checkup->places[i], .has_rings = !checkup->rings.error};

        trial.place->path = checkup->paths.items[i];
        int status = try_in_time(&trial, checkup->stall_limit_ns);
        if (status)
            return status;
        if (checkup->uses_disk)
            judge(checkup, &trial);
    }
    return 0;
}
