#include "plan/verify_ledger.h"

#include <stdlib.h>

#include "plan/verify_stages.h"

/* Bytes with one history, up to where the next run starts. */
struct run {
    struct spw_node node; /* keyed by its address */
    struct run *next;
    uint64_t origin; /* where its tensor would start, modulo 2^64 */
    uint32_t tensor, version;
    uint32_t writer;
    uint32_t reading_step;   /* the latest, which stands for those before it */
    uint32_t reading_copies; /* a list in `readers`, whose tail other runs may share */
};

static const struct run untouched = {
    .tensor = SPW_NONE, .writer = SPW_NONE, .reading_step = SPW_NONE, .reading_copies = SPW_NONE};

static struct run *run_at(struct spw_ledger *ledger, unsigned space, uint64_t address)
{
    struct spw_node **finger = &ledger->fingers[space];
    struct run *run = *finger ? SPW_CONTAINER(*finger, struct run, node) : NULL;

    if (run && run->next && run->next->node.key <= address)
        run = run->next;
    if (run && run->node.key <= address && (!run->next || address < run->next->node.key))
        *finger = &run->node;
    else
        *finger = spw_tree_floor(&ledger->runs[space], address);
    return *finger ? SPW_CONTAINER(*finger, struct run, node) : NULL;
}

void spw_ledger_free(struct spw_ledger *ledger)
{
    for (unsigned space = 0; space < SPW_SPACES; space++) {
        for (struct run *run = run_at(ledger, space, 0), *next; run; run = next) {
            next = run->next;
            free(run);
        }
    }
    free(ledger->readers.items);
    spw_order_free(&ledger->order);
}

struct spw_holding spw_ledger_look(struct spw_ledger *ledger, struct spw_span span)
{
    const struct run *run = run_at(ledger, span.space, span.address);
    struct spw_holding holding = {span.size_bytes, SPW_GARBAGE, SPW_NONE};

    if (!run)
        return holding;
    if (run->next)
        holding.size_bytes = spw_min(span.size_bytes, run->next->node.key - span.address);
    if (run->tensor == span.tensor && run->origin == span.address - span.offset_bytes)
        holding.version = run->version;
    holding.writer = run->writer;
    return holding;
}

/* The run that starts at `address`, split off the one around it if need be. NULL without memory. */
static struct run *cut(struct spw_ledger *ledger, unsigned space, uint64_t address)
{
    struct run *around = run_at(ledger, space, address);
    if (around && around->node.key == address)
        return around;
    if (!around && address && !(around = cut(ledger, space, 0)))
        return NULL;

    struct run *run = spw_allocate(1, sizeof *run);
    if (!run)
        return NULL;
    *run = around ? *around : untouched;
    if (around)
        around->next = run;
    spw_tree_insert(&ledger->runs[space], &run->node, address, 0);
    return run;
}

static int check_follows(struct spw_ledger *ledger, struct spw_span span, const struct run *run,
                         uint32_t earlier, uint32_t visit)
{
    const struct spw_schedule *schedule = ledger->order.schedule;

    /* A step may update a tensor in place, but not put another there. */
    if (earlier == SPW_NONE || (earlier == visit ? run->tensor == span.tensor
                                                 : spw_order_holds(&ledger->order, earlier, visit)))
        return 0;

    struct spw_label bytes = spw_label_bytes(schedule->graph, span.tensor,
                                             span.offset_bytes + run->node.key - span.address,
                                             run->next->node.key - run->node.key);
    if (earlier == visit)
        return spw_fail(-EFAULT, "%s overlap its own '%s'", bytes.text,
                        schedule->graph->tensors.items[run->tensor].name);
    return spw_fail(-EFAULT, "nothing has it wait for %s, which touches the %s of %s",
                    spw_label_op(schedule, spw_visited_op(schedule, earlier)).text,
                    span.space == SPW_SPACE_CHECKSUMS ? "checksums" : "place", bytes.text);
}

int spw_ledger_read(struct spw_ledger *ledger, struct spw_span span, uint32_t visit)
{
    struct run *first = cut(ledger, span.space, span.address);
    struct run *end = cut(ledger, span.space, span.address + span.size_bytes);
    bool is_step = ledger->order.first_step_after[visit] == visit;
    int status = first && end ? 0 : -ENOMEM;

    for (struct run *run = first; !status && run != end; run = run->next) {
        status = check_follows(ledger, span, run, run->writer, visit);
        if (is_step)
            run->reading_step = visit;
        else if (SPW_ARRAY_PUSH(&ledger->readers,
                                (struct spw_ledger_reader){visit, run->reading_copies}))
            status = -ENOMEM;
        else
            run->reading_copies = (uint32_t)ledger->readers.count - 1;
    }
    return status;
}

static int check_overwrite(struct spw_ledger *ledger, struct spw_span span, const struct run *run,
                           uint32_t visit)
{
    int status = check_follows(ledger, span, run, run->writer, visit);

    if (!status)
        status = check_follows(ledger, span, run, run->reading_step, visit);
    for (uint32_t i = run->reading_copies; !status && i != SPW_NONE;
         i = ledger->readers.items[i].next)
        status = check_follows(ledger, span, run, ledger->readers.items[i].visit, visit);
    return status;
}

int spw_ledger_write(struct spw_ledger *ledger, struct spw_span span, uint32_t visit,
                     uint32_t version)
{
    struct run *first = cut(ledger, span.space, span.address);
    struct run *end = cut(ledger, span.space, span.address + span.size_bytes);
    int status = first && end ? 0 : -ENOMEM;

    for (struct run *run = first; !status && run != end; run = run->next)
        status = check_overwrite(ledger, span, run, visit);
    if (status)
        return status;

    ledger->fingers[span.space] = &end->node;
    for (struct run *run = first->next, *next; run != end; run = next) {
        next = run->next;
        spw_tree_remove(&ledger->runs[span.space], &run->node);
        free(run);
    }
    *first = (struct run){first->node, end,     span.address - span.offset_bytes,
                          span.tensor, version, visit,
                          SPW_NONE,    SPW_NONE};
    return 0;
}
