/*
 * Runs the primes and two iterations one op at a time, on versions in place of bytes.
 *
 * Two are enough. Every read must find the latest version, so each iteration writes the same
 * bytes with the same meaning, and the second leaves what the first did. And whatever is written
 * at all is written in each iteration, so no conflict reaches back further than one.
 */
#include <stdlib.h>

#include "plan/verify_ledger.h"
#include "plan/verify_stages.h"

enum { ITERATIONS = 2, FIRST_VERSION = SPW_GARBAGE + 1 };

struct account {
    uint64_t address; /* with all tensors end to end */
    uint32_t version;
    uint32_t supplied_version;      /* of an input, as the caller has it */
    uint32_t used_visit, used_step; /* the latest, with steps counted across iterations */
};

struct audit {
    const struct spw_schedule *schedule;
    const struct spw_graph *graph;
    bool has_lower_tier;
    struct spw_ledger ledger;
    struct account *accounts; /* by tensor */
    uint32_t visit, step_count;
};

static struct spw_span in_space(const struct audit *audit, struct spw_span span, unsigned space)
{
    span.space = space;
    span.address = audit->accounts[span.tensor].address + span.offset_bytes;
    return span;
}

static struct spw_span span_of(const struct audit *audit, uint32_t tensor, struct spw_piece piece)
{
    struct spw_span span = {piece.place.tier, tensor, piece.place.offset, piece.offset_bytes,
                            piece.size_bytes};

    return spw_is_home(piece.place) ? in_space(audit, span, SPW_SPACE_HOMES) : span;
}

static struct spw_span rest_of(struct spw_span span, uint64_t skipped_bytes)
{
    span.address += skipped_bytes;
    span.offset_bytes += skipped_bytes;
    span.size_bytes -= skipped_bytes;
    return span;
}

static int reject(const struct audit *audit, struct spw_span span, const char *fault)
{
    return spw_fail(
        -EFAULT, "%s %s",
        spw_label_bytes(audit->graph, span.tensor, span.offset_bytes, span.size_bytes).text, fault);
}

/* The span's first bytes that are not the latest, or that arrived before `since`. May be empty. */
static struct spw_span find_stale(struct audit *audit, struct spw_span span, uint32_t since)
{
    while (span.size_bytes) {
        struct spw_holding holding = spw_ledger_look(&audit->ledger, span);

        if (holding.version != audit->accounts[span.tensor].version || holding.writer < since) {
            span.size_bytes = holding.size_bytes;
            break;
        }
        span = rest_of(span, holding.size_bytes);
    }
    return span;
}

static int read_latest(struct audit *audit, struct spw_span span)
{
    if (span.space == SPW_SPACE_HOMES &&
        audit->graph->tensors.items[span.tensor].kind == SPW_TENSOR_CONST)
        return 0; /* nothing writes there */

    struct spw_span stale = find_stale(audit, span, 0);
    if (stale.size_bytes)
        return reject(audit, stale, "are read where their latest version is not");
    return spw_ledger_read(&audit->ledger, span, audit->visit);
}

static int write_latest(struct audit *audit, struct spw_span span)
{
    return spw_ledger_write(&audit->ledger, span, audit->visit,
                            audit->accounts[span.tensor].version);
}

static int read_input(const struct audit *audit, struct spw_span span)
{
    const struct spw_schedule *schedule = audit->schedule;
    const struct account *account = &audit->accounts[span.tensor];
    uint32_t iteration_end =
        audit->visit + (uint32_t)(schedule->ops.count - spw_visited_op(schedule, audit->visit));

    if (account->version != account->supplied_version)
        return reject(audit, span, "come from the caller after a step has changed them");
    if (audit->ledger.order.first_step_after[audit->visit] >= iteration_end)
        return reject(audit, span, "may still be read from the caller after the iteration");
    return 0;
}

/* A unit has one checksum, so its versions must take turns on the disk, wherever they lie. */
static int touch_checksums(struct audit *audit, const struct spw_op *op, struct spw_span span)
{
    span = in_space(audit, span, SPW_SPACE_CHECKSUMS);
    if (op->to.tier == SPW_TIER_DISK)
        return write_latest(audit, span);
    if (op->from.tier == SPW_TIER_DISK &&
        audit->graph->tensors.items[op->tensor].kind != SPW_TENSOR_CONST)
        return spw_ledger_read(&audit->ledger, span, audit->visit);
    return 0;
}

static int run_copy(struct audit *audit, const struct spw_op *op)
{
    struct spw_span from =
        span_of(audit, op->tensor, (struct spw_piece){op->offset_bytes, op->size_bytes, op->from});
    struct spw_span to =
        span_of(audit, op->tensor, (struct spw_piece){op->offset_bytes, op->size_bytes, op->to});
    int status = spw_is_input(op->from) ? read_input(audit, from) : read_latest(audit, from);

    /* The disk moves whole sectors, which spoils the rest of the last one. */
    if (to.space == SPW_TIER_DISK || (to.space == SPW_TIER_HOST && op->from.tier == SPW_TIER_DISK))
        to.size_bytes = spw_align_up(to.size_bytes, SPW_SECTOR_BYTES);
    if (!status)
        status = write_latest(audit, to);
    return status ? status : touch_checksums(audit, op, from);
}

/*
 * The caller may read what persists at any moment until it is replaced. A lost version never comes
 * back, so it is enough to look then, in the two places where spw_find_latest() would.
 */
static int check_is_whole(struct audit *audit, struct spw_span seat)
{
    for (struct spw_span away; (away = find_stale(audit, seat, 0)).size_bytes;) {
        struct spw_span lost = find_stale(audit, in_space(audit, away, SPW_SPACE_HOMES), 0);

        if (lost.size_bytes)
            return reject(audit, lost, "were lost before this step replaces them");
        seat = rest_of(seat, away.address + away.size_bytes - seat.address);
    }
    return 0;
}

static int check_has_left(struct audit *audit, struct spw_span seat)
{
    const struct spw_graph_tensor *tensor = &audit->graph->tensors.items[seat.tensor];
    const struct account *account = &audit->accounts[seat.tensor];
    bool has_nowhere_to_go = tensor->lender == SPW_LENDER_NONE
                                 ? !audit->has_lower_tier
                                 : audit->schedule->slots[seat.tensor].segment == SPW_SEGMENT_LENT;

    if (tensor->residence != SPW_RESIDENCE_WHILE_USED || has_nowhere_to_go ||
        account->used_step == SPW_NONE || account->used_step + 1 == audit->step_count)
        return 0;

    struct spw_span stayed =
        spw_stays_put(audit->schedule, seat.tensor) && tensor->kind != SPW_TENSOR_INPUT
            ? seat
            : find_stale(audit, seat, account->used_visit + 1);
    return stayed.size_bytes ? reject(audit, stayed, "did not leave between their uses") : 0;
}

static int begin_use(struct audit *audit, const struct spw_use *use, struct spw_span seat)
{
    const struct spw_graph_tensor *tensor = &audit->graph->tensors.items[use->tensor];
    bool has_contents =
        tensor->kind == SPW_TENSOR_STATE ||
        (tensor->kind == SPW_TENSOR_OUTPUT && audit->accounts[use->tensor].used_step != SPW_NONE);

    if (!use->reads)
        return has_contents ? check_is_whole(audit, seat) : 0;
    int status = read_latest(audit, seat);
    return status ? status : check_has_left(audit, seat);
}

static int end_use(struct audit *audit, const struct spw_use *use, struct spw_span seat)
{
    struct account *account = &audit->accounts[use->tensor];

    account->used_visit = audit->visit;
    account->used_step = audit->step_count;
    account->version += use->writes;
    return use->writes ? write_latest(audit, seat) : 0;
}

static int run_step(struct audit *audit, const struct spw_graph_step *step)
{
    int status = 0;

    for (int is_ending = 0; is_ending < 2; is_ending++) {
        for (uint32_t i = step->first_use; !status && i < step->first_use + step->use_count; i++) {
            const struct spw_use *use = &audit->graph->uses.items[i];
            struct spw_piece whole = {0, audit->graph->tensors.items[use->tensor].size_bytes,
                                      audit->schedule->bindings[i]};

            status =
                (is_ending ? end_use : begin_use)(audit, use, span_of(audit, use->tensor, whole));
        }
    }
    audit->step_count++;
    return status;
}

static int open_accounts(struct audit *audit)
{
    uint64_t address = 0;
    int status = 0;

    for (uint32_t i = 0; !status && i < audit->graph->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &audit->graph->tensors.items[i];

        audit->accounts[i] = (struct account){address, FIRST_VERSION, .used_step = SPW_NONE};
        if (tensor->kind == SPW_TENSOR_STATE && spw_graph_has_home(audit->graph, i))
            status = spw_ledger_write(
                &audit->ledger,
                (struct spw_span){SPW_SPACE_HOMES, i, address, 0, tensor->size_bytes}, SPW_NONE,
                FIRST_VERSION);
        address += tensor->storage == i ? tensor->size_bytes : 0;
    }
    return status;
}

/* No temp outlives an iteration, and the caller brings new inputs. */
static void begin_iteration(struct audit *audit)
{
    for (size_t i = 0; i < audit->graph->tensors.count; i++)
        if (!spw_kind_persists(audit->graph->tensors.items[i].kind))
            audit->accounts[i].supplied_version = ++audit->accounts[i].version;
}

static int run_visit(struct audit *audit)
{
    const struct spw_schedule *schedule = audit->schedule;
    size_t index = spw_visited_op(schedule, audit->visit);
    const struct spw_op *op = spw_op_or_prime(schedule, index);

    if (!index)
        begin_iteration(audit);
    int status = spw_op_is_copy(op) ? run_copy(audit, op)
                                    : run_step(audit, &audit->graph->steps.items[op->step]);
    return spw_blame_op(schedule, index, status);
}

/* Nothing but its dependencies keeps a copy from running ahead, iteration after iteration. */
static int check_is_paced(const struct audit *audit, uint32_t index)
{
    uint32_t visit = spw_visit_of(audit->schedule, SPW_ORDERED_ITERATIONS - 1, index);

    if (audit->ledger.order.last_step_before[visit] != SPW_NONE)
        return 0;
    return spw_fail(-EFAULT, "it waits for no step, so it would repeat for ever");
}

int spw_verify_bytes(const struct spw_schedule *schedule, const struct spw_machine *machine)
{
    struct audit audit = {
        .schedule = schedule,
        .graph = schedule->graph,
        .has_lower_tier = machine->has_tier[SPW_TIER_DISK] ||
                          (machine->has_tier[SPW_TIER_HOST] && machine->has_tier[SPW_TIER_DEVICE]),
        .accounts = spw_allocate(schedule->graph->tensors.count, sizeof *audit.accounts),
    };
    int status = audit.accounts ? spw_order_init(&audit.ledger.order, schedule) : -ENOMEM;

    if (!status)
        status = open_accounts(&audit);
    for (; !status && audit.visit < spw_visit_of(schedule, ITERATIONS, 0); audit.visit++)
        status = run_visit(&audit);
    for (uint32_t i = 0; !status && i < schedule->ops.count; i++)
        status = spw_blame_op(schedule, i, check_is_paced(&audit, i));
    spw_ledger_free(&audit.ledger);
    free(audit.accounts);
    return status;
}
