/*
 * All that doctor learns about a machine. Each examine_ function has a file of its own, fills in
 * its part and adds its findings. It may read the parts above its own.
 */
#ifndef TOOLS_DOCTOR_CHECKUP_H
#define TOOLS_DOCTOR_CHECKUP_H

#include "config/settings.h"
#include "device/pci.h"
#include "disk/hardware.h"
#include "doctor/findings.h"
#include "host/arena.h"
#include "host/cgroup.h"
#include "host/hugetlb.h"

#define NO_LIMIT UINT64_MAX

/* What came of trying something for real. */
enum probe { PROBE_UNTRIED, PROBE_WORKS, PROBE_FAILS };

static inline enum probe probe_of(bool works)
{
    return works ? PROBE_WORKS : PROBE_FAILS;
}

/* 0 is unknown. */
struct pcie_link {
    unsigned width, max_width;
    double speed, max_speed; /* in GT/s */
};

struct gpu {
    char name[256], pci_id[SPW_PCI_ID_BYTES];
    uint64_t total_bytes, free_bytes; /* the latter only if it opens */
    int node;
    struct pcie_link link;
    enum probe opens, registers;
};

struct gpus {
    SPW_ARRAY(struct gpu) list;
    char cuda_error[SPW_MESSAGE_BYTES]; /* or "" if CUDA is usable */
    const struct gpu *chosen;           /* that the settings would use, or NULL */
};

enum { POOL_2M, POOL_1G, POOL_SIZES };

struct node {
    int id;
    char cpus[128];
    uint64_t total_bytes, available_bytes;
    struct spw_hugetlb_pool pools[POOL_SIZES];
    int bind_error; /* a negative errno, or 0 */
};

struct memory {
    uint64_t available_bytes;
    struct spw_cgroup cgroup;
    char thp_enabled[32], thp_defrag[32]; /* "" if the kernel has none */
    enum probe thp;
    uint64_t mapped_bytes; /* the arena, rounded up to the pages that it is to have */
};

/* Version 1 writes no cap as a number just short of 2^63. */
static inline bool has_cap(const struct spw_cgroup *cgroup)
{
    return cgroup->cap_bytes < UINT64_C(1) << 62;
}

struct drive_mount {
    char *point;
    bool suits_spills;
};

struct drive {
    struct spw_hardware hardware;
    uint64_t size_bytes;
    SPW_ARRAY(struct drive_mount) mounts;
};

enum ring_denial { DENIED_BY_SYSCTL = 1, DENIED_BY_SECCOMP = 2, DENIED_BY_KERNEL = 4 };

struct rings {
    int error;        /* a negative errno, or 0 */
    unsigned denials; /* of enum ring_denial */
    enum probe sqpoll;
};

/* One of disk.path. */
struct place {
    const char *path;
    bool is_raw;
    dev_t device;
    struct spw_hardware hardware;
    char file_system[32];
    int error; /* a negative errno, or 0 */
    char error_message[SPW_MESSAGE_BYTES];
    uint64_t free_bytes;
    enum probe direct, preallocates, iopoll;
};

struct limits {
    uint64_t memlock_bytes, file_size_bytes;
    bool is_exempt; /* from the memlock limit */
    enum probe locks, registers;
};

enum verdict { VERDICT_NONE, VERDICT_OPENS, VERDICT_REFUSED, VERDICT_BAD_CONFIG };

struct checkup {
    bool has_config;
    uint64_t stall_limit_ns; /* for each place, or 0 */

    struct spw_settings settings; /* without a config, the defaults and a disk */
    bool uses_disk;
    struct spw_list paths;

    struct gpus gpus;
    struct spw_arena_request arena; /* that a manager would ask for; its size may be 0 */
    SPW_ARRAY(struct node) nodes;
    struct memory memory;
    SPW_ARRAY(struct drive) drives;
    struct rings rings;
    struct place places[SPW_MAX_LIST_ITEMS]; /* by `paths` */
    struct limits limits;

    enum verdict verdict;
    char refusal[SPW_MESSAGE_BYTES];
    struct findings findings;
};

/* Takes a checkup that is zero but for its first two fields. Fails only if doctor itself does. */
int checkup_run(struct checkup *checkup, spw_options *options);
void checkup_free(struct checkup *checkup);

int examine_gpus(struct checkup *checkup);
int examine_nodes(struct checkup *checkup);
int examine_memory(struct checkup *checkup);
int examine_drives(struct checkup *checkup);
int examine_rings(struct checkup *checkup);
int examine_places(struct checkup *checkup);
int examine_space(struct checkup *checkup);
int examine_memlock(struct checkup *checkup);
int examine_locality(struct checkup *checkup);

/* Opens a manager in strict mode. It changes `options`. */
int reach_verdict(struct checkup *checkup, spw_options *options);

/* Fixes that more than one examination needs. Each adds to the latest finding. */
void prescribe_thp(struct checkup *checkup);
void prescribe_memlock(struct checkup *checkup, uint64_t limit_bytes);
void prescribe_ring_calls(struct checkup *checkup);
void prescribe_file_size(struct checkup *checkup);

#endif
