#include "soak/weather.h"

#include <unistd.h>

#include "base/thread.h"
#include "support/faulty_disk.h"

enum { MOST_SPELL_US = 20000, MOST_FIRST_HIT_MS = 200 };

const char *const fault_names[FAULTS] = {"short transfers", "read errors",   "write errors",
                                         "full disks",      "flipped bits",  "stalls",
                                         "vanished drives", "retired drives"};

/* What a caller must be told of each. */
static const struct symptom {
    int status;
    const char *action, *cause;
} symptoms[FAULTS] = {
    [FAULT_READ_ERROR] = {-EIO, "cannot read", "Input/output error"},
    [FAULT_WRITE_ERROR] = {-EIO, "cannot write", "Input/output error"},
    [FAULT_FULL_DISK] = {-ENOSPC, "cannot write", "No space left"},
    [FAULT_FLIPPED_BIT] = {-EBADMSG, "checksum differs", "gave wrong bytes"},
    [FAULT_STALL] = {-ETIMEDOUT, "timed out", "unanswered"},
    [FAULT_VANISHED_DRIVE] = {-EIO, "cannot", "was removed"},
    [FAULT_RETIREMENT] = {-EIO, "cannot write", "Input/output error"},
};

static const unsigned write_faults = 1u << FAULT_WRITE_ERROR | 1u << FAULT_FULL_DISK |
                                     1u << FAULT_VANISHED_DRIVE | 1u << FAULT_RETIREMENT;

static atomic_uint forecast; /* a bit for each fault */
static atomic_ulong hits[FAULTS];

uint64_t weather_hits(enum fault fault)
{
    return fault == FAULT_SHORT_TRANSFER ? disk_faults.stutter_count : hits[fault];
}

bool weather_has_hit_all(void)
{
    for (enum fault fault = 0; fault < FAULTS; fault++)
        if (!weather_hits(fault))
            return false;
    return true;
}

/* One that has never hit is always among them, so that even a short run meets all. */
void weather_forecast(uint64_t *seed)
{
    unsigned faults = 0;

    for (uint64_t left = random_below(seed, 4); left; left--)
        faults |= 1u << random_below(seed, FAULTS);
    for (enum fault fault = 0; fault < FAULTS; fault++)
        if (!weather_hits(fault)) {
            faults |= 1u << fault;
            break;
        }
    forecast = soak.plant == PLANT_WRONG_BYTES ? 1u << FAULT_FLIPPED_BIT : faults;
}

static void switch_fault(enum fault fault, bool is_on)
{
    bool fails_writes = fault == FAULT_WRITE_ERROR || fault == FAULT_RETIREMENT;

    disk_faults.stutters = is_on && fault == FAULT_SHORT_TRANSFER;
    disk_faults.garbles = is_on && fault == FAULT_FLIPPED_BIT;
    disk_faults.vanished = is_on && fault == FAULT_VANISHED_DRIVE;
    disk_faults.read_error = is_on && fault == FAULT_READ_ERROR ? EIO : 0;
    disk_faults.write_error = !is_on                     ? 0
                              : fails_writes             ? EIO
                              : fault == FAULT_FULL_DISK ? ENOSPC
                                                         : 0;
    if (soak.plant == PLANT_UNEXPLAINED_ERROR && is_on)
        disk_faults.read_error = EPERM;
    disk_stall((is_on && fault == FAULT_STALL) || soak.plant == PLANT_HANG);
}

static void bring_spell(enum fault fault, uint64_t *seed)
{
    bool hits_all_drives = fault != FAULT_RETIREMENT && one_time_in(seed, 2);

    disk_faults.spared = hits_all_drives ? 0 : (unsigned)random_next(seed);
    switch_fault(fault, true);
    usleep(random_below(seed, MOST_SPELL_US));
    for (int waited_ms = 0; !weather_hits(fault) && waited_ms < MOST_FIRST_HIT_MS; waited_ms++) {
        if (waited_ms == MOST_FIRST_HIT_MS / 10 && fault != FAULT_RETIREMENT) {
            disk_faults.spared = 0;
            switch_fault(fault, true);
        }
        usleep(1000);
    }
    switch_fault(fault, false);
}

void weather_run(uint64_t *seed, uint64_t duration_ns)
{
    uint64_t end_ns = spw_deadline(duration_ns);

    do {
        for (enum fault fault = 0; fault < FAULTS; fault++) {
            if (forecast >> fault & 1)
                bring_spell(fault, seed);
            usleep(random_below(seed, forecast >> fault & 1 ? 2 * MOST_SPELL_US : 1000));
        }
    } while (spw_now_ns() < end_ns);
}

bool weather_explains(int status, const char *message)
{
    for (enum fault fault = 0; fault < FAULTS; fault++) {
        const struct symptom *symptom = &symptoms[fault];

        if (forecast >> fault & 1 && status == symptom->status &&
            strstr(message, symptom->action) && strstr(message, symptom->cause) &&
            (strstr(message, "spillway-soak-") || strstr(message, "'/proc/self/fd/"))) {
            hits[fault == FAULT_RETIREMENT ? FAULT_WRITE_ERROR : fault]++;
            return true;
        }
    }
    return false;
}

bool weather_may_give(int status)
{
    for (enum fault fault = 0; fault < FAULTS; fault++)
        if (forecast >> fault & 1 && status == symptoms[fault].status)
            return true;
    return false;
}

void weather_log(void *context, const char *message)
{
    if (!strstr(message, "is retired"))
        return;
    if (!(forecast & write_faults))
        soak_fail("no fault explains this: %s", message);
    hits[FAULT_RETIREMENT]++;
}
