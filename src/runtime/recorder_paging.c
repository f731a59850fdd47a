/* Getting a recorder's tensors into its inventory, and from there to where steps compute. */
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

int spw_recorder_page_in(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    recorder->migration = (struct spw_migration){0};
    return spw_page_in(&recorder->inventory, spw_compute_tier(recorder->program->manager),
                       recorder->demands.items, recorder->demands.count, deadline_ns);
}
