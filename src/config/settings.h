/* Every option's parsed value. */
#ifndef SPW_CONFIG_SETTINGS_H
#define SPW_CONFIG_SETTINGS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"
#include "spillway.h"

/* The value of a size, bandwidth, duration or number that is set to "auto". */
#define SPW_AUTO UINT64_MAX

#define SPW_DEFAULT_DISK_PATH "/var/tmp"

/* Plain data, so it can be copied. Choices are the enums of the part that they configure. */
struct spw_settings {
    int device_kind; /* enum spw_device_kind */
    uint64_t device_index;
    uint64_t device_size;
    uint64_t device_headroom;
    uint64_t device_bandwidth;
    uint64_t device_latency;

    uint64_t host_size;
    uint64_t host_headroom;
    int host_pages; /* enum spw_pages */
    uint64_t host_numa_node;
    bool host_lock;

    char disk_path[PATH_MAX];
    uint64_t disk_size;
    struct spw_number_list disk_shares; /* none for auto */
    int disk_engine;                    /* enum spw_disk_engine_kind */
    uint64_t disk_threads;
    bool disk_sqpoll;
    bool disk_iopoll;
    bool disk_checksums;
    uint64_t disk_chunk_size;
    uint64_t disk_queue_depth;
    uint64_t disk_read_bandwidth;
    uint64_t disk_write_bandwidth;
    uint64_t disk_latency;
    int disk_duplex; /* enum spw_duplex */

    uint64_t pool_size;
    uint64_t pool_region_size;
    uint64_t pool_redzone;

    uint64_t program_max_frames;
    uint64_t program_device_size;
    uint64_t program_host_size;
    uint64_t program_disk_size;
    int program_layout; /* enum spw_layout_algorithm */
    int program_policy; /* enum spw_policy */
    uint64_t program_plan_time;
    uint64_t program_drift;
    uint64_t program_shrink_after;
    bool program_keep_buffer;
    bool program_manage_outputs;
    bool program_zero;
    bool program_check;

    char cache_path[PATH_MAX];
    uint64_t cache_device_size;
    uint64_t cache_host_size;
    uint64_t cache_disk_size;
    uint64_t cache_max_blocks;
    int cache_policy; /* enum spw_eviction */
    uint64_t cache_write_budget;
    uint64_t cache_write_period;
    int cache_zero_copy; /* enum spw_zero_copy */

    bool strict;

    void (*log)(void *context, const char *message);
    void *log_context;
};

/* NULL options give the defaults. */
void spw_settings_from(const spw_options *options, struct spw_settings *settings);

#endif
