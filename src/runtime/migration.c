/*
 * Homes are filled a load at a time. Whatever is in the way of a load is put in any free room
 * first, so no byte needs room twice over, and at most two are moved for each that changes place.
 */
#include "runtime/migration.h"

#include <string.h>

#include "base/error.h"
#include "base/thread.h"
#include "page/shifting.h"

#define LOAD_BYTES (32 * SPW_MIB)

static struct spw_site site_of(const struct spw_storage *storage, uint32_t frame, uint32_t tensor,
                               struct spw_piece piece)
{
    return (struct spw_site){piece.offset_bytes, piece.size_bytes,
                             spw_storage_locate(storage, frame, tensor, piece),
                             piece.place.segment == SPW_SEGMENT_LENT};
}

struct spw_site spw_standstill_find(const struct spw_standstill *standstill, uint32_t tensor,
                                    uint64_t offset_bytes)
{
    struct spw_piece latest =
        standstill->executor
            ? spw_executor_find(standstill->executor, standstill->steps_run, tensor, offset_bytes)
            : spw_schedule_home(standstill->storage->schedule, tensor, offset_bytes);

    return site_of(standstill->storage, standstill->frame, tensor, latest);
}

int spw_take_stock(const struct spw_standstill *standstill, uint32_t tensor, uint64_t start,
                   uint64_t end, struct spw_inventory *inventory, struct spw_stock *stock)
{
    int status = 0;

    while (!status && start < end) {
        struct spw_site site =
            spw_site_from(spw_standstill_find(standstill, tensor, start), start, end - start);

        status = spw_stock_note(inventory, stock, site);
        start += site.size_bytes;
    }
    return status;
}

static int move_in(struct spw_inventory *inventory, struct spw_stock *stock, struct spw_site home,
                   bool is_const, uint64_t deadline_ns)
{
    int status = 0;

    /* The caller's own copy of a const tensor is always good, and is never written. */
    if (!home.is_lent || !is_const) {
        status = spw_clear_site(inventory, stock, home, spw_site_stretch(home), SPW_SHUFFLE,
                                deadline_ns);
        if (!status)
            status = spw_fill_site(inventory, stock, home, deadline_ns);
    }
    if (!status)
        status = spw_stock_keep_only(inventory, stock, home);
    if (!status && home.is_lent && is_const)
        status = spw_stock_note(inventory, stock, home);
    if (!status && home.start.checksums && !home.is_lent)
        memcpy(home.start.checksums, spw_stock_site(stock, home).start.checksums,
               spw_divide_up(home.size_bytes, SPW_IO_UNIT_BYTES) * sizeof(uint64_t));
    return status;
}

static int move_stock(struct spw_migration *migration, struct spw_inventory *inventory,
                      struct spw_stock *stock, const struct spw_storage *storage,
                      uint64_t deadline_ns)
{
    const struct spw_graph *graph = storage->schedule->graph;
    uint32_t tensor = (uint32_t)(migration->stocks_done % graph->tensors.count);
    struct spw_standstill at_home = {
        storage, .frame = (uint32_t)(migration->stocks_done / graph->tensors.count)};

    while (stock && migration->bytes_done < stock->size_bytes) {
        struct spw_site home = spw_standstill_find(&at_home, tensor, migration->bytes_done);
        uint64_t moved_bytes = inventory->moved_bytes;

        home.size_bytes = spw_min(home.size_bytes, LOAD_BYTES);
        /* From the lowest tier up, which frees the fast ones to put things aside in. */
        if (home.start.tier == SPW_TIER_CALLER - migration->tiers_done) {
            int status =
                move_in(inventory, stock, home,
                        graph->tensors.items[tensor].kind == SPW_TENSOR_CONST, deadline_ns);
            if (status)
                return status;
        }
        migration->bytes_done += home.size_bytes;
        /* Copies within the host wait for nothing, so they would never notice the time. */
        if (inventory->moved_bytes > moved_bytes && spw_now_ns() >= deadline_ns)
            return spw_fail(-ETIMEDOUT, "timed out after moving '%s'", stock->name);
    }
    migration->bytes_done = 0;
    migration->stocks_done++;
    return 0;
}

int spw_migrate(struct spw_migration *migration, struct spw_inventory *inventory,
                struct spw_stock *const *stocks, const struct spw_storage *storage,
                uint64_t deadline_ns)
{
    size_t count = storage->frame_count * storage->schedule->graph->tensors.count;
    int status = spw_inventory_settle(inventory, deadline_ns);

    if (!status)
        status = spw_inventory_await_lane(inventory, deadline_ns);
    while (!status && migration->tiers_done <= SPW_TIERS) {
        if (migration->stocks_done < count)
            status = move_stock(migration, inventory, stocks[migration->stocks_done], storage,
                                deadline_ns);
        else
            *migration = (struct spw_migration){.tiers_done = migration->tiers_done + 1};
    }
    return status;
}
