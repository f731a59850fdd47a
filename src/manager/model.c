/* What the planner and the simulator are told about this machine's links. */
#include "manager/manager.h"

#include "base/numbers.h"

/* Below this, a link's time is mostly latency, and says little about its bandwidth. */
#define LEAST_MEASURED_BYTES (64 * SPW_MIB)
#define LEAST_READING_NS (100 * SPW_NS_PER_MS)

/* Until measured: a PCIe 4.0 x16 GPU and one NVMe drive, or a copy thread for a GPU. */
static const uint64_t typical_bytes_per_s[SPW_LINKS] = {24000000000, 24000000000, 5000000000,
                                                        2500000000};
static const uint64_t typical_copy_thread_bytes_per_s = 10000000000;

/* Waking the threads on the way and, for a drive, one request. */
static const uint64_t typical_latency_ns[SPW_LINKS] = {20000, 20000, 200000, 200000};

/* A drive's queue ends in bursts, which are still to be checked and passed on. */
static uint64_t tail_bytes(struct spw_chunking chunking, enum spw_link link)
{
    return link >= SPW_LINK_DISK_READ ? chunking.chunk_bytes * chunking.depth / 4 : 0;
}

/* Settles what the options say of a link, and what is typical where they are silent. */
static void model_link(const struct spw_settings *settings, struct spw_chunking chunking,
                       enum spw_link link, uint64_t unconfigured_bytes_per_s,
                       struct spw_machine *machine)
{
    const uint64_t configured[SPW_LINKS] = {settings->device_bandwidth, settings->device_bandwidth,
                                            settings->disk_read_bandwidth,
                                            settings->disk_write_bandwidth};
    bool is_disk = link >= SPW_LINK_DISK_READ, is_configured = configured[link] != SPW_AUTO;
    uint64_t latency_ns = is_disk ? settings->disk_latency : settings->device_latency;

    machine->bytes_per_s[link] =
        spw_max(is_configured ? configured[link] : unconfigured_bytes_per_s, 1);
    if (latency_ns == SPW_AUTO)
        latency_ns = is_configured ? 0 : typical_latency_ns[link];
    machine->latency_ns[link] = latency_ns;
    machine->tail_bytes[link] = is_configured ? 0 : tail_bytes(chunking, link);
}

static bool is_half_duplex(const struct spw_settings *settings)
{
    if (settings->disk_duplex != SPW_DUPLEX_AUTO)
        return settings->disk_duplex == SPW_DUPLEX_HALF;
    return settings->disk_read_bandwidth == SPW_AUTO || settings->disk_write_bandwidth == SPW_AUTO;
}

struct spw_machine spw_model_links(const struct spw_settings *settings,
                                   struct spw_chunking chunking,
                                   const uint64_t known_bytes_per_s[SPW_LINKS])
{
    struct spw_machine machine = {.frame_count = 1, .is_half_duplex = is_half_duplex(settings)};

    for (enum spw_link link = 0; link < SPW_LINKS; link++)
        model_link(settings, chunking, link,
                   known_bytes_per_s[link] ? known_bytes_per_s[link] : typical_bytes_per_s[link],
                   &machine);
    return machine;
}

void spw_model_wishes(const struct spw_settings *settings, struct spw_machine *machine)
{
    machine->frame_count = (uint32_t)settings->program_max_frames;
    machine->layout = (enum spw_layout_algorithm)settings->program_layout;
    machine->policy = (enum spw_policy)settings->program_policy;
    machine->plan_time_ns = settings->program_plan_time;
}

/*
 * A reading counts by its bytes against those of the last, so for half if they are alike. It takes
 * enough bytes and time for one hiccup not to decide it.
 */
static uint64_t read_speed(struct spw_manager *manager, enum spw_link link,
                           struct spw_link_usage now)
{
    struct spw_link_usage *then = &manager->speedometer.read_at[link];
    double *ns_per_byte = &manager->speedometer.ns_per_byte[link];
    uint64_t *last_bytes = &manager->speedometer.last_bytes[link];
    uint64_t bytes = now.bytes - then->bytes;
    /* A half-duplex model makes reads and writes take turns: their speeds must not, too. */
    uint64_t time_ns = is_half_duplex(&manager->settings) ? now.share_ns - then->share_ns
                                                          : now.busy_ns - then->busy_ns;

    if (bytes >= LEAST_MEASURED_BYTES && time_ns >= (*ns_per_byte > 0 ? LEAST_READING_NS : 1)) {
        /* The simulator adds a tail wherever the queue runs dry, so the speed must not have it. */
        uint64_t tails_bytes = (now.bursts - then->bursts) * tail_bytes(manager->chunking, link);
        double reading = (double)time_ns / (double)(bytes + spw_min(bytes / 4, tails_bytes));

        *ns_per_byte += (reading - *ns_per_byte) * (double)bytes / (double)(bytes + *last_bytes);
        *last_bytes = bytes;
        *then = now;
    }
    return *ns_per_byte > 0 ? (uint64_t)(1e9 / *ns_per_byte) : 0;
}

enum spw_tier spw_compute_tier(const struct spw_manager *manager)
{
    return manager->tiers[SPW_TIER_DEVICE].size_bytes ? SPW_TIER_DEVICE : SPW_TIER_HOST;
}

struct spw_machine spw_manager_model(struct spw_manager *manager)
{
    bool has_gpu = spw_device_info(manager->device)->kind == SPW_DEVICE_CUDA;
    struct spw_link_usage usage[SPW_LINKS];
    uint64_t known_bytes_per_s[SPW_LINKS];

    pthread_mutex_lock(&manager->speedometer.lock);
    spw_mover_usage(manager->mover, usage);
    for (enum spw_link link = 0; link < SPW_LINKS; link++) {
        known_bytes_per_s[link] = read_speed(manager, link, usage[link]);
        if (!known_bytes_per_s[link] && !has_gpu && link <= SPW_LINK_FROM_DEVICE)
            known_bytes_per_s[link] = typical_copy_thread_bytes_per_s;
    }
    pthread_mutex_unlock(&manager->speedometer.lock);

    struct spw_machine machine =
        spw_model_links(&manager->settings, manager->chunking, known_bytes_per_s);
    for (int tier = 0; tier < SPW_TIERS; tier++)
        machine.has_tier[tier] = manager->tiers[tier].size_bytes != 0;
    machine.compute_tier = spw_compute_tier(manager);
    machine.staging_bytes = manager->staging.size_bytes;
    return machine;
}
