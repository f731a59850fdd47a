/* Copying a recorder's tensors out, from wherever they lie. */
#include <stdlib.h>
#include <string.h>

#include "page/shifting.h"
#include "runtime/piece.h"
#include "runtime/recorder.h"

static struct spw_site find_unit(const struct spw_recorder *recorder, uint32_t origin,
                                 uint64_t offset_bytes)
{
    struct spw_site site;

    if (recorder->has_stock) {
        spw_stock_find(spw_journal_body(&recorder->journal, origin)->stock, offset_bytes, &site);
        return site;
    }
    struct spw_standstill standstill = spw_recorder_standstill(recorder);
    return spw_standstill_find(&standstill, spw_script_tensor(recorder->script, origin),
                               offset_bytes);
}

/* A view, or a tensor that is smaller than its room, may have only part of a checked unit. */
static int read_body(struct spw_recorder *recorder, uint32_t origin, uint64_t offset_bytes,
                     char *data, struct spw_errand whole)
{
    char *unit = spw_allocate(SPW_IO_UNIT_BYTES, 1);
    int status = unit ? 0 : -ENOMEM;

    while (!status && whole.size_bytes) {
        uint64_t skipped_bytes = offset_bytes % SPW_IO_UNIT_BYTES;
        struct spw_site site = find_unit(recorder, origin, offset_bytes - skipped_bytes);
        bool is_partial = skipped_bytes || whole.size_bytes < SPW_IO_UNIT_BYTES;
        uint64_t most_bytes =
            is_partial ? SPW_IO_UNIT_BYTES : spw_round_down(whole.size_bytes, SPW_IO_UNIT_BYTES);
        struct spw_errand errand = {whole.tensor, site.start, spw_min(site.size_bytes, most_bytes),
                                    .deadline_ns = whole.deadline_ns};
        uint64_t read_bytes = spw_min(errand.size_bytes - skipped_bytes, whole.size_bytes);

        status =
            spw_porter_read(recorder->program->manager->porter, &errand, is_partial ? unit : data);
        if (!status && is_partial)
            memcpy(data, unit + skipped_bytes, read_bytes);
        data += read_bytes;
        offset_bytes += read_bytes;
        whole.size_bytes -= read_bytes;
    }
    recorder->inventory.has_stray_reads |= status != 0;
    free(unit);
    return status;
}

int spw_recorder_read(struct spw_recorder *recorder, spw_tensor tensor, uint64_t offset_bytes,
                      char *data, uint64_t size_bytes, uint64_t deadline_ns)
{
    struct spw_journal *journal = &recorder->journal;
    uint32_t key;
    int status = spw_journal_find(journal, tensor, &key);
    if (status)
        return status;

    const char *name = spw_journal_key(journal, key)->name;
    const struct spw_meaning *meaning = &journal->meanings.items[key];
    const struct spw_body *body = spw_journal_body(journal, meaning->origin);
    status = spw_piece_check(name, meaning->size_bytes, offset_bytes, size_bytes);
    if (status || !size_bytes)
        return status;

    /* What is read while it is being recorded will be again. */
    if (body->is_lost ||
        (recorder->has_stock && !body->outlasts && !(meaning->origin & SPW_LASTING)))
        status = spw_journal_read_late(journal, body);
    if (!status)
        status = recorder->has_stock ? spw_inventory_await_lane(&recorder->inventory, deadline_ns)
                                     : spw_executor_come_to_rest(recorder->executor, deadline_ns);
    if (status)
        return status;
    return read_body(
        recorder, meaning->origin, meaning->offset_bytes + offset_bytes, data,
        (struct spw_errand){name, .size_bytes = size_bytes, .deadline_ns = deadline_ns});
}
