/* Taking tensors over from a schedule into an inventory, and handing them to a schedule again. */
#ifndef SPW_RUNTIME_MIGRATION_H
#define SPW_RUNTIME_MIGRATION_H

#include "page/inventory.h"
#include "runtime/executor.h"

/* One frame's run of a schedule, at rest after `steps_run` steps of its latest iteration. */
struct spw_standstill {
    const struct spw_storage *storage;
    struct spw_executor *executor; /* NULL if everything is at home */
    uint32_t frame, steps_run;
};

/* Where the latest bytes of a tensor are from `offset_bytes` on, as far as they lie end to end. */
struct spw_site spw_standstill_find(const struct spw_standstill *standstill, uint32_t tensor,
                                    uint64_t offset_bytes);

/* Notes in the stock where the tensor's bytes [start, end) lie. */
int spw_take_stock(const struct spw_standstill *standstill, uint32_t tensor, uint64_t start,
                   uint64_t end, struct spw_inventory *inventory, struct spw_stock *stock);

/* How far a migration has come. All zero is its start. */
struct spw_migration {
    unsigned tiers_done;
    size_t stocks_done;
    uint64_t bytes_done;
};

/*
 * Takes every stock to its homes, in the room that the program has. `stocks` is by frame and then
 * by tensor, with const tensors in frame 0 and NULL where there are no bytes. The inventory has no
 * others. After a failure or a timeout it still has every byte, and the call goes on from there.
 */
int spw_migrate(struct spw_migration *migration, struct spw_inventory *inventory,
                struct spw_stock *const *stocks, const struct spw_storage *storage,
                uint64_t deadline_ns);

#endif
