/* The six ways from one tier to another. */
#ifndef TOOLS_SWAP_PATH_H
#define TOOLS_SWAP_PATH_H

#include "base/tiers.h"

/* Each is next to its opposite. */
enum swap_path {
    DISK_TO_HOST,
    HOST_TO_DISK,
    HOST_TO_DEVICE,
    DEVICE_TO_HOST,
    DISK_TO_DEVICE,
    DEVICE_TO_DISK,
    SWAP_PATHS
};

/* Such as "disk_to_host". It ends with NULL. */
extern const char *const path_names[SWAP_PATHS + 1];

static inline enum swap_path path_opposite(enum swap_path path)
{
    return path ^ 1;
}

enum spw_tier path_source(enum swap_path path);

static inline enum spw_tier path_target(enum swap_path path)
{
    return path_source(path_opposite(path));
}

static inline bool path_touches(enum swap_path path, enum spw_tier tier)
{
    return path_source(path) == tier || path_target(path) == tier;
}

#endif
