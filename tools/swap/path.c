#include "swap/path.h"

const char *const path_names[SWAP_PATHS + 1] = {"disk_to_host",   "host_to_disk",
                                                "host_to_device", "device_to_host",
                                                "disk_to_device", "device_to_disk"};

enum spw_tier path_source(enum swap_path path)
{
    static const enum spw_tier sources[SWAP_PATHS] = {SPW_TIER_DISK, SPW_TIER_HOST,
                                                      SPW_TIER_HOST, SPW_TIER_DEVICE,
                                                      SPW_TIER_DISK, SPW_TIER_DEVICE};

    return sources[path];
}
