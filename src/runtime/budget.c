#include "runtime/budget.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/units.h"

struct spw_budget spw_find_budget(const struct spw_settings *of_manager,
                                  const struct spw_settings *of_program, enum spw_tier tier,
                                  uint64_t tier_bytes, uint64_t staging_bytes)
{
    const uint64_t asked[] = {of_program->program_device_size, of_program->program_host_size,
                              of_program->program_disk_size};
    const uint64_t headroom[] = {of_manager->device_headroom, of_manager->host_headroom, 0};
    uint64_t unit = tier == SPW_TIER_DEVICE ? 1 : SPW_SECTOR_BYTES;
    uint64_t headroom_bytes = asked[tier] == SPW_AUTO ? spw_round_up(headroom[tier], unit) : 0;
    uint64_t left_bytes = spw_excess(tier_bytes, staging_bytes + headroom_bytes);

    return (struct spw_budget){tier_bytes, asked[tier], staging_bytes, headroom_bytes,
                               spw_round_down(spw_min(asked[tier], left_bytes), unit)};
}

int spw_refuse_for_good(const struct spw_budget budgets[SPW_TIERS], struct spw_shortage shortage)
{
    const struct spw_budget *budget = &budgets[shortage.tier];
    const char *tier = spw_tier_names[shortage.tier];
    uint64_t has_bytes = budget->tier_bytes;
    uint64_t needs_bytes = shortage.needed_bytes + budget->staging_bytes + budget->headroom_bytes;
    char key[32], also[64] = "";

    snprintf(key, sizeof key, "%s.size", tier);
    if (budget->asked_bytes < shortage.needed_bytes) {
        if (has_bytes < needs_bytes)
            snprintf(also, sizeof also, ", with a %s.size of %" PRIu64, tier, needs_bytes);
        snprintf(key, sizeof key, "program.%s_size", tier);
        has_bytes = budget->asked_bytes;
        needs_bytes = shortage.needed_bytes;
    }
    return spw_fail(-E2BIG,
                    "%s is %s, which is too small: %s; the smallest %s that would do is %" PRIu64
                    " bytes (%s)%s",
                    key, SPW_SIZE(has_bytes), spw_last_error(), key, needs_bytes,
                    SPW_SIZE(needs_bytes), also);
}
