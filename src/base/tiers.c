#include "base/tiers.h"

const char *const spw_tier_names[SPW_TIER_CALLER + 1] = {"device", "host", "disk", "caller"};
const char *const spw_link_names[SPW_LINKS] = {"to_device", "from_device", "disk_read",
                                               "disk_write"};
