#include "tune/gauge.h"

#include <stdio.h>
#include <string.h>

#include "base/thread.h"
#include "command.h"

#define CHECKED_BYTES (4 * SPW_MIB)

/* Weights are written once and read often, so a sample counts two reads for each write. */
#define READ_SHARE (2.0 / 3)

void gauge_show(struct gauge *gauge, const char *stage)
{
    char line[96];

    snprintf(line, sizeof line, "%.0f s of %.0f: %s",
             (double)(spw_now_ns() - gauge->start_ns) / 1e9, (double)gauge->limit_ns / 1e9, stage);
    progress_show(&gauge->progress, 0, line, 0, 0);
}

static bool is_usual(const struct gauge *gauge, const char *topic)
{
    for (size_t i = 0; i < gauge->usual.count; i++)
        if (!strcmp(gauge->usual.entries[i].topic, topic))
            return true;
    return false;
}

static int open_rig(const struct gauge *gauge, uint64_t area_bytes, struct swap_rig *rig)
{
    return rig_open(
        gauge->options,
        (struct rig_request){area_bytes, area_bytes, .stall_timeout_ns = gauge->stall_timeout_ns},
        rig);
}

int gauge_open(struct gauge *gauge, uint64_t area_bytes, struct swap_rig *rig)
{
    int status = open_rig(gauge, area_bytes, rig);

    for (size_t i = 0; !status && i < rig->manager->fallbacks.count; i++) {
        const struct spw_fallbacks *met = &rig->manager->fallbacks;

        if (is_usual(gauge, met->entries[i].topic))
            continue;
        progress_clear(&gauge->progress);
        command_notice(NULL, met->entries[i].message);
        spw_fallback_note(&gauge->usual, met->entries[i].topic, met->entries[i].message);
    }
    return status;
}

/* Keeps this thread's message as the reason. What is not a matter of polling is one of rings. */
static int refuse(struct gauge *gauge)
{
    enum knob knob = KNOB_IOPOLL;

    while (knob != KNOB_THREADS && !strstr(spw_last_error(), knob_keys[knob]))
        knob--;
    snprintf(gauge->findings->refusals[knob], SPW_MESSAGE_BYTES, "%s", spw_last_error());
    return -ENOTSUP;
}

int gauge_open_tuned(struct gauge *gauge, const struct tuning *tuning, uint64_t area_bytes,
                     struct swap_rig *rig)
{
    bool is_rival = !tunings_equal(tuning, &gauge->findings->space.defaults);

    /* A rival's fallbacks are looked at below, and do not end the command. */
    int status = spw_options_set(gauge->options, "strict",
                                 gauge->given.strict && !is_rival ? "true" : "false");
    for (enum knob knob = 0; !status && knob < KNOBS; knob++)
        status = spw_options_set(gauge->options, knob_keys[knob], tuning_value(tuning, knob).text);
    if (status || !is_rival)
        return status ? status : gauge_open(gauge, area_bytes, rig);

    status = open_rig(gauge, area_bytes, rig);
    if (status) /* out of threads or descriptors, say */
        return status == -EAGAIN || status == -EMFILE || status == -ENOMEM ? refuse(gauge) : status;
    for (size_t i = 0; i < rig->manager->fallbacks.count; i++) {
        const struct spw_fallbacks *met = &rig->manager->fallbacks;

        if (strncmp(met->entries[i].topic, "disk.", 5) != 0 ||
            is_usual(gauge, met->entries[i].topic))
            continue;
        spw_set_error("%s", met->entries[i].message);
        status = refuse(gauge);
    }
    if (status)
        rig_close(rig);
    return status;
}

int gauge_run(struct swap_rig *rig, struct trial trial, struct trial_result *result)
{
    const struct spw_stripes *stripes = &rig->manager->disk.stripes;
    uint64_t room_bytes =
        spw_min(rig->area_bytes[path_source(trial.path)], rig->area_bytes[path_target(trial.path)]);

    if (!trial.block_bytes)
        trial.block_bytes = spw_max(rig->manager->chunking.chunk_bytes, SPW_MIB);
    trial.block_bytes = spw_min(trial.block_bytes, spw_max(room_bytes, 1));
    trial.checked_bytes = spw_min(CHECKED_BYTES, 64 * trial.block_bytes);
    trial.time_ns = spw_max(trial.time_ns, 1);

    int status = trial_run(rig, &trial, result);
    for (size_t i = 0; !status && i < stripes->drive_count; i++)
        if (stripes->drives[i].state != SPW_DRIVE_OK)
            return spw_fail(-EIO,
                            "a write to '%s' failed, so the figures would be those of the other "
                            "drives; see dmesg, or take it out of disk.path",
                            stripes->drives[i].file.path);
    return status;
}

static int measure(void *context, const char *stage, const struct tuning *tuning,
                   struct sample *sample)
{
    struct gauge *gauge = context;
    uint64_t read_ns = (uint64_t)(READ_SHARE * (double)gauge->trial_ns);
    struct trial_result read, write;
    struct swap_rig rig;

    gauge_show(gauge, stage);
    int status = gauge_open_tuned(gauge, tuning, gauge->area_bytes, &rig);
    if (status)
        return status;
    status = gauge_run(&rig, (struct trial){DISK_TO_HOST, .time_ns = read_ns}, &read);
    if (!status)
        status = gauge_run(&rig, (struct trial){HOST_TO_DISK, .time_ns = gauge->trial_ns - read_ns},
                           &write);
    rig_close(&rig);
    if (status)
        return status;
    sample->bytes_per_s = 1 / (READ_SHARE / (double)spw_max(read.forth.bytes_per_s, 1) +
                               (1 - READ_SHARE) / (double)spw_max(write.forth.bytes_per_s, 1));
    sample->cpu_s_per_gb = READ_SHARE * read.cpu_s_per_gb + (1 - READ_SHARE) * write.cpu_s_per_gb;
    return 0;
}

static uint64_t read_clock(void *context)
{
    (void)context;
    return spw_now_ns();
}

struct instruments gauge_instruments(struct gauge *gauge, uint64_t expected_ns)
{
    return (struct instruments){gauge, read_clock, measure, expected_ns};
}
