/* The tiers, and the links between them. */
#ifndef SPW_BASE_TIERS_H
#define SPW_BASE_TIERS_H

#include <stdbool.h>

#include "spillway.h"

#define SPW_TIERS 3

enum spw_link {
    SPW_LINK_TO_DEVICE,
    SPW_LINK_FROM_DEVICE,
    SPW_LINK_DISK_READ,
    SPW_LINK_DISK_WRITE,
    SPW_LINKS
};

extern const char *const spw_tier_names[SPW_TIER_CALLER + 1];
extern const char *const spw_link_names[SPW_LINKS];

/* The link that paces a copy. Without a device, inputs reach the host as if it were one. */
static inline enum spw_link spw_route_link(enum spw_tier from, enum spw_tier to)
{
    if (from == SPW_TIER_DISK)
        return SPW_LINK_DISK_READ;
    if (to == SPW_TIER_DISK)
        return SPW_LINK_DISK_WRITE;
    if (to == SPW_TIER_DEVICE)
        return SPW_LINK_TO_DEVICE;
    return from == SPW_TIER_DEVICE || to == SPW_TIER_CALLER ? SPW_LINK_FROM_DEVICE
                                                            : SPW_LINK_TO_DEVICE;
}

/* Whether a copy passes through the host, and so takes a device link as well as a disk link. */
static inline bool spw_route_is_staged(enum spw_tier from, enum spw_tier to)
{
    return (from == SPW_TIER_DISK && to == SPW_TIER_DEVICE) ||
           (from == SPW_TIER_DEVICE && to == SPW_TIER_DISK);
}

/* The device link of a staged copy. */
static inline enum spw_link spw_route_device_link(enum spw_tier to)
{
    return to == SPW_TIER_DEVICE ? SPW_LINK_TO_DEVICE : SPW_LINK_FROM_DEVICE;
}

#endif
