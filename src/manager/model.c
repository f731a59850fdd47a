/* What the planner and the simulator are told about this machine's links. */
#include "manager/manager.h"

#include "base/numbers.h"

/* Below this, a link's time is mostly latency, and says little about its bandwidth. */
#define LEAST_MEASURED_BYTES (64 * SPW_MIB)

/* Until measured: a PCIe 4.0 x16 GPU and one NVMe drive, or a copy thread for a GPU. */
static const uint64_t typical_bytes_per_s[SPW_LINKS] = {24000000000, 24000000000, 5000000000,
                                                        2500000000};
static const uint64_t typical_copy_thread_bytes_per_s = 10000000000;

/* Waking the threads on the way and, for a drive, one request. */
static const uint64_t typical_latency_ns[SPW_LINKS] = {20000, 20000, 200000, 200000};

struct spw_machine spw_manager_model(struct spw_manager *manager)
{
    const struct spw_settings *settings = &manager->settings;
    const uint64_t configured[SPW_LINKS] = {settings->device_bandwidth, settings->device_bandwidth,
                                            settings->disk_read_bandwidth,
                                            settings->disk_write_bandwidth};
    bool has_gpu = spw_device_info(manager->device)->kind == SPW_DEVICE_CUDA;
    struct spw_machine machine = {.frame_count = 1};
    struct spw_link_usage usage[SPW_LINKS];

    for (int tier = 0; tier < SPW_TIERS; tier++)
        machine.has_tier[tier] = manager->tiers[tier].size_bytes != 0;
    machine.compute_tier = machine.has_tier[SPW_TIER_DEVICE] ? SPW_TIER_DEVICE : SPW_TIER_HOST;

    spw_mover_usage(manager->mover, usage);
    for (int link = 0; link < SPW_LINKS; link++) {
        uint64_t bytes_per_s = typical_bytes_per_s[link];

        if (configured[link] != SPW_AUTO)
            bytes_per_s = configured[link];
        else if (usage[link].bytes >= LEAST_MEASURED_BYTES && usage[link].busy_ns)
            bytes_per_s = (uint64_t)(1e9 * (double)usage[link].bytes / (double)usage[link].busy_ns);
        else if (!has_gpu && link <= SPW_LINK_FROM_DEVICE)
            bytes_per_s = typical_copy_thread_bytes_per_s;
        machine.bytes_per_s[link] = spw_max(bytes_per_s, 1);
        if (configured[link] != SPW_AUTO)
            continue;
        machine.latency_ns[link] = typical_latency_ns[link];
        /* A drive's queue ends in bursts, which are still to be checked and passed on. */
        if (link >= SPW_LINK_DISK_READ)
            machine.tail_bytes[link] = manager->chunking.chunk_bytes * manager->chunking.depth / 2;
    }
    return machine;
}
