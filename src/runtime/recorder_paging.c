/* Getting a recorder's tensors into its inventory, and from there to where steps compute. */
#include "base/units.h"
#include "plan/roster.h"
#include "runtime/loans.h"
#include "runtime/recorder.h"

int spw_recorder_create_stock(struct spw_recorder *recorder, struct spw_body *body,
                              uint64_t size_bytes)
{
    const struct spw_graph_tensor *key = spw_journal_key(&recorder->journal, body->key);

    int status = spw_stock_create(&recorder->inventory, key->name, size_bytes, &body->stock);
    if (status || key->lender == SPW_LENDER_NONE)
        return status;
    return spw_stock_back(&recorder->inventory, body->stock, spw_loan_locate(key, 0));
}

int spw_recorder_demand(struct spw_recorder *recorder, struct spw_body *body, uint64_t size_bytes,
                        bool writes)
{
    if (!body->stock && spw_recorder_create_stock(recorder, body, size_bytes))
        return -ENOMEM;
    struct spw_demand demand = {body->stock, size_bytes, body->alignment_bytes, .writes = writes};
    return SPW_ARRAY_PUSH(&recorder->demands, demand);
}

/* Gives -E2BIG. If it is the lower tiers that are full, the message already says so. */
static int refuse(struct spw_recorder *recorder, enum spw_tier tier)
{
    uint64_t held_bytes = recorder->program->estate.grounds[tier].size_bytes;
    uint64_t needed_bytes = spw_demanded_bytes(&recorder->inventory, tier, recorder->demands.items,
                                               recorder->demands.count);
    struct spw_roster roster = {0};

    if (needed_bytes <= held_bytes)
        return -E2BIG;
    for (size_t i = 0; i < recorder->demands.count; i++) {
        const struct spw_demand *demand = &recorder->demands.items[i];

        spw_roster_add(&roster, demand->stock->name,
                       spw_max(demand->size_bytes, demand->stock->size_bytes));
    }
    spw_set_error("its tensors take %s at once (%s)", SPW_SIZE(needed_bytes),
                  spw_roster_text(&roster).text);
    if (needed_bytes <= recorder->budgets[tier].ever_bytes)
        return spw_fail(-E2BIG,
                        "%s, but other programs, pools and leases left only %s of the %s tier when "
                        "recording started; close them, and record again",
                        spw_last_error(), SPW_SIZE(held_bytes), spw_tier_names[tier]);
    if (tier == SPW_TIER_HOST)
        needed_bytes = spw_round_up(needed_bytes, SPW_SECTOR_BYTES);
    return spw_refuse_for_good(recorder->budgets, (struct spw_shortage){tier, needed_bytes});
}

int spw_recorder_page_in(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    enum spw_tier tier = spw_compute_tier(recorder->program->manager);

    recorder->migration = (struct spw_migration){0};

    int status = spw_page_in(&recorder->inventory, tier, recorder->demands.items,
                             recorder->demands.count, deadline_ns);
    return status == -E2BIG ? refuse(recorder, tier) : status;
}
