/* The manager opens the tiers, and owns them and the mover between them. */
#ifndef SPW_MANAGER_MANAGER_H
#define SPW_MANAGER_MANAGER_H

#include <stdatomic.h>

#include "config/settings.h"
#include "host/arena.h"
#include "manager/files.h"
#include "manager/tier.h"
#include "plan/machine.h"
#include "transfer/porter.h"

/* How fast the links have been of late. */
struct spw_speedometer {
    pthread_mutex_t lock;
    struct spw_link_usage read_at[SPW_LINKS]; /* the mover's totals at the latest reading */
    uint64_t last_bytes[SPW_LINKS];
    double ns_per_byte[SPW_LINKS]; /* 0 before the first */
};

struct spw_manager {
    atomic_uint references; /* the caller's, and each program's, pool's and output's */
    unsigned process_epoch;
    struct spw_settings settings;
    struct spw_fallbacks fallbacks;

    struct spw_device *device;
    struct spw_arena arena;
    uint64_t registered_pieces, register_ns;
    struct spw_disk disk;
    struct spw_file_access files;
    struct spw_tier_owner tiers[SPW_TIERS];

    struct spw_chunking chunking;
    struct spw_reservation staging;
    struct spw_mover *mover;
    struct spw_porter *porter;
    struct spw_speedometer speedometer;
};

/* Where steps find their tensors. */
enum spw_tier spw_compute_tier(const struct spw_manager *manager);

/* Gives -ECHILD in a forked child, which has none of the manager's threads or memory. */
int spw_manager_check_process(const struct spw_manager *manager);

/* The NUMA node of its arena and I/O threads, or a negative number for any. */
int spw_manager_home_node(const struct spw_manager *manager);

/* What its disk engine is started with, whether or not there is a disk tier. */
struct spw_disk_request spw_manager_disk_request(const struct spw_manager *manager);

/* Those of `options`, or the manager's own if that is NULL. */
struct spw_settings spw_manager_settings(const struct spw_manager *manager,
                                         const spw_options *options);

bool spw_wants_disk(const struct spw_settings *settings);

/* Only a cache can do without memory. */
int spw_check_can_compute(uint64_t device_bytes, uint64_t host_bytes);

/* host.size, with `auto` worked out from the memory that is available now. */
uint64_t spw_host_bytes(const struct spw_settings *settings);

/* Chooses chunks whose staging fits a host of this size. Fails if the host is too small. */
int spw_divide_host(const struct spw_settings *settings, uint64_t size_bytes, bool has_device,
                    bool has_disk, struct spw_chunking *chunking);

/* A machine with links only: as configured, else as known, else typical. 0 is unknown. */
struct spw_machine spw_model_links(const struct spw_settings *settings,
                                   struct spw_chunking chunking,
                                   const uint64_t known_bytes_per_s[SPW_LINKS]);

/* Adds what the "program." keys ask of the planner, but for the budgets. */
void spw_model_wishes(const struct spw_settings *settings, struct spw_machine *machine);

/* The machine with budgets of 0: its tiers, and its links as configured, recent or typical. */
struct spw_machine spw_manager_model(struct spw_manager *manager);

#endif
