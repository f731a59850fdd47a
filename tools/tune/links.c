#include "tune/links.h"

#include "base/thread.h"

enum { MOST_ROUNDS = 5, MOST_PROBES = 5 };

#define LONGEST_TRIAL_NS (2 * SPW_NS_PER_S)

/* A trial that is repeated, and the medians of its figures. */
struct probe {
    struct trial trial;
    uint64_t weight; /* its part of a round's time */
    uint64_t bytes_per_s, back_bytes_per_s, p50_ns;
};

/* In turns, so that a slow spell hits all of them alike. */
static int run_probes(struct gauge *gauge, const char *stage, struct swap_rig *rig,
                      struct probe *probes, size_t count, uint64_t deadline_ns)
{
    uint64_t speeds[MOST_PROBES][MOST_ROUNDS], back_speeds[MOST_PROBES][MOST_ROUNDS];
    uint64_t times_ns[MOST_PROBES][MOST_ROUNDS], weights = 0, round_ns = 0;
    size_t rounds = 0;

    for (size_t i = 0; i < count; i++)
        weights += probes[i].weight;
    /* One round's time is left for setting up, draining and checking. */
    uint64_t unit_ns = spw_time_left(deadline_ns) / (MOST_ROUNDS + 1) / weights;
    for (; rounds < MOST_ROUNDS && spw_time_left(deadline_ns) >= round_ns; rounds++) {
        uint64_t start_ns = spw_now_ns();

        for (size_t i = 0; i < count; i++) {
            struct trial_result result;

            gauge_show(gauge, stage);
            probes[i].trial.time_ns = spw_min(unit_ns * probes[i].weight, LONGEST_TRIAL_NS);
            int status = gauge_run(rig, probes[i].trial, &result);
            if (status)
                return status;
            speeds[i][rounds] = result.forth.bytes_per_s;
            back_speeds[i][rounds] = result.back.bytes_per_s;
            times_ns[i][rounds] = result.forth.p50_ns;
        }
        round_ns = spw_now_ns() - start_ns;
    }
    for (size_t i = 0; i < count; i++) {
        probes[i].bytes_per_s = spw_max(spw_median(speeds[i], rounds), 1);
        probes[i].back_bytes_per_s = spw_median(back_speeds[i], rounds);
        probes[i].p50_ns = spw_median(times_ns[i], rounds);
    }
    return 0;
}

int links_measure_disk(struct gauge *gauge, struct swap_rig *rig, uint64_t deadline_ns,
                       struct disk_findings *disk)
{
    enum { READ, WRITE, BOTH, SMALL, CHUNK };
    uint64_t chunk_bytes =
        spw_min(rig->manager->chunking.chunk_bytes,
                spw_min(rig->area_bytes[SPW_TIER_HOST], rig->area_bytes[SPW_TIER_DISK]));
    struct probe probes[MOST_PROBES] = {
        [READ] = {{.path = DISK_TO_HOST}, .weight = 6},
        [WRITE] = {{.path = HOST_TO_DISK}, .weight = 6},
        [BOTH] = {{.path = DISK_TO_HOST, .both_ways = true}, .weight = 6},
        [SMALL] = {{.path = DISK_TO_HOST, .block_bytes = SPW_IO_UNIT_BYTES, .in_flight = 1},
                   .weight = 1},
        [CHUNK] = {{.path = DISK_TO_HOST, .block_bytes = chunk_bytes, .in_flight = 1}, .weight = 1},
    };

    int status = run_probes(gauge, "the machine model", rig, probes, MOST_PROBES, deadline_ns);
    if (status)
        return status;
    disk->read_bytes_per_s = probes[READ].bytes_per_s;
    disk->write_bytes_per_s = probes[WRITE].bytes_per_s;
    disk->both_read_bytes_per_s = probes[BOTH].bytes_per_s;
    disk->both_write_bytes_per_s = probes[BOTH].back_bytes_per_s;

    /* The planner adds the latency to a copy's time at full speed, so that time is left out. */
    disk->latency_ns = 0;
    for (size_t i = SMALL; i <= CHUNK; i++) {
        uint64_t link_ns = spw_min(probes[i].trial.block_bytes, chunk_bytes) * SPW_NS_PER_S /
                           disk->read_bytes_per_s;

        disk->latency_ns = spw_max(disk->latency_ns, spw_excess(probes[i].p50_ns, link_ns));
    }
    return 0;
}

int links_measure_device(struct gauge *gauge, struct swap_rig *rig, uint64_t deadline_ns,
                         struct device_findings *device)
{
    enum { TO, FROM, SMALL };
    uint64_t block_bytes = spw_max(rig->area_bytes[SPW_TIER_DEVICE] / 4, 1);
    struct probe probes[] = {
        [TO] = {{.path = HOST_TO_DEVICE, .block_bytes = block_bytes}, .weight = 3},
        [FROM] = {{.path = DEVICE_TO_HOST, .block_bytes = block_bytes}, .weight = 3},
        [SMALL] = {{.path = HOST_TO_DEVICE, .block_bytes = SPW_SECTOR_BYTES, .in_flight = 1},
                   .weight = 1},
    };

    int status = run_probes(gauge, "the device", rig, probes, SPW_COUNT(probes), deadline_ns);
    device->to_bytes_per_s = probes[TO].bytes_per_s;
    device->from_bytes_per_s = probes[FROM].bytes_per_s;
    device->latency_ns = probes[SMALL].p50_ns;
    return status;
}

int links_measure_reads(struct gauge *gauge, struct swap_rig *rig, uint64_t deadline_ns,
                        uint64_t *bytes_per_s)
{
    struct probe probe = {{.path = DISK_TO_HOST}, .weight = 1};

    /* Writing the areas is not to be taken for the length of a round. */
    int status = rig_prepare(rig, DISK_TO_HOST, SPW_SECTOR_BYTES);
    if (!status)
        status = run_probes(gauge, "each drive", rig, &probe, 1, deadline_ns);
    *bytes_per_s = probe.bytes_per_s;
    return status;
}
