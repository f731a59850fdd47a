/*
 * A manager that is set up for measuring. Each tier has two areas of one size: a source that holds
 * a known pattern, and a target. So opposite paths can run at once, and all can be checked.
 *
 *     struct swap_rig rig;
 *     struct trial_result result;
 *
 *     rig_open(options, (struct rig_request){128 * SPW_MIB, SPW_GIB, stall_timeout_ns}, &rig);
 *     trial_run(&rig, &(struct trial){DISK_TO_HOST, SPW_MIB, .time_ns = SPW_NS_PER_S}, &result);
 *     rig_close(&rig);
 */
#ifndef TOOLS_SWAP_RIG_H
#define TOOLS_SWAP_RIG_H

#include "manager/manager.h"
#include "swap/path.h"
#include "watchdog.h"

/* An area is whole sectors, and less than this if its tier has no room for two. */
struct rig_request {
    uint64_t memory_bytes;      /* of an area on the host, and on the device */
    uint64_t disk_bytes;        /* of one on disk */
    uint64_t stall_timeout_ns;  /* for the watchdog; 0 is no limit */
    bool insists_on_disk_bytes; /* unless disk.size says how much of the drives may be taken */
};

enum rig_role { RIG_SOURCE, RIG_TARGET, RIG_ROLES };

/* All zero is a rig that is not open. One that is must not move. */
struct swap_rig {
    spw_manager *manager;
    struct watchdog watchdog;
    uint64_t area_bytes[SPW_TIERS];                     /* 0 for a tier that is absent */
    struct spw_reservation areas[SPW_TIERS][RIG_ROLES]; /* empty until a trial needs them */
    uint64_t trial_count;

    uint64_t *source_checksums; /* of the disk's source, for blocks of this size: */
    uint64_t checksummed_block_bytes;
};

/*
 * Opens a manager as the options say. Where they leave it open, the device is emulated if there is
 * no GPU, disk.path is /var/tmp, and the host is as large as the areas and full staging need. The
 * first two choices stay in `options`.
 */
int rig_open(spw_options *options, struct rig_request request, struct swap_rig *rig);
void rig_close(struct swap_rig *rig);

/* What the settings ask for. A manager has less if its host has too little room for staging. */
struct spw_chunking rig_full_chunking(const struct spw_settings *settings);

static inline bool rig_has_path(const struct swap_rig *rig, enum swap_path path)
{
    return rig->area_bytes[path_source(path)] && rig->area_bytes[path_target(path)];
}

/* The rest is for trials. A block has a slot of whole sectors in an area. */

static inline uint64_t rig_slot_bytes(uint64_t block_bytes)
{
    return spw_round_up(block_bytes, SPW_SECTOR_BYTES);
}

/* Reserves and writes the path's two areas if they are new, so that no trial meets fresh space. */
int rig_prepare(struct swap_rig *rig, enum swap_path path, uint64_t block_bytes);

/*
 * Checks `count` slots of the path's target from `first` on, of which slot `i` must hold the
 * source's slot `origins[i]`. Gives -EBADMSG for wrong bytes. Overwrites the host's target.
 */
int rig_check(struct swap_rig *rig, enum swap_path path, uint64_t block_bytes, uint64_t first,
              uint64_t count, const uint32_t *origins);

#endif
