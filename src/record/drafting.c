/* What a step's operands mean to a journal. */
#include <inttypes.h>

#include "base/error.h"
#include "learn/rules.h"
#include "record/journal.h"

static int find_key(struct spw_journal *journal, const struct spw_operand *operand, uint32_t *key)
{
    spw_tensor handle =
        operand->key ? spw_graph_find(journal->keys, operand->key) : operand->tensor;

    if (operand->key && !handle) {
        struct spw_tensor_info info = {sizeof info, operand->key, .kind = operand->kind};

        if (!SPW_ARRAY_RESERVE(&journal->meanings, 1))
            return -ENOMEM;
        int status = spw_graph_add_tensor(journal->keys, &info, &handle);
        if (status)
            return status;
        journal->meanings.items[journal->meanings.count++] = (struct spw_meaning){0};
    }
    return spw_graph_index(journal->keys, handle, key);
}

static int find_source(const struct spw_journal *journal, const struct spw_operand *operand,
                       const struct spw_meaning **source)
{
    spw_tensor handle = spw_graph_find(journal->keys, operand->view_of);

    *source = &journal->meanings.items[(uint32_t)handle];
    return spw_operand_check_source(operand, handle && (*source)->permits, (*source)->size_bytes);
}

static int make_view(struct spw_journal *journal, struct spw_meaning *view,
                     const struct spw_operand *operand)
{
    const struct spw_meaning *source;
    int status = spw_operand_check_view(operand);

    if (!status)
        status = find_source(journal, operand, &source);
    if (status)
        return status;

    struct spw_body *body = spw_journal_body(journal, source->origin);
    uint64_t offset_bytes = source->offset_bytes + operand->view_offset_bytes;
    if (operand->size_bytes && operand->alignment_bytes &&
        (offset_bytes | body->alignment_bytes) % operand->alignment_bytes)
        return spw_fail(-EINVAL, "its place in '%s' is not aligned to %" PRIu64, operand->view_of,
                        operand->alignment_bytes);
    if (operand->kind == SPW_TENSOR_OUTPUT &&
        (status = spw_operand_check_output_source(spw_journal_key(journal, body->key)->kind)))
        return status;

    view->origin = source->origin;
    view->offset_bytes = offset_bytes;
    view->permits = source->permits | SPW_ACCESS_RELEASE | SPW_ACCESS_UNMANAGED;
    body->names++;
    body->outlasts |= operand->kind == SPW_TENSOR_OUTPUT;
    return 0;
}

static int bear(struct spw_journal *journal, uint32_t key, const struct spw_operand *operand)
{
    struct spw_meaning *meaning = &journal->meanings.items[key];
    bool is_lasting = spw_kind_is_lasting((enum spw_tensor_kind)operand->kind);
    int status =
        is_lasting ? spw_operand_check_contents(operand) : spw_operand_check_birth(operand);

    if (status)
        return status;
    if (operand->alignment_bytes > SPW_SECTOR_BYTES)
        return spw_fail(-EINVAL, "its alignment %" PRIu64 " is past 4096, the most that can swap",
                        operand->alignment_bytes);

    meaning->origin = is_lasting ? SPW_LASTING | key : (uint32_t)journal->births.count++;
    meaning->offset_bytes = 0;
    meaning->permits = !is_lasting                         ? SPW_ANY_ACCESS
                       : operand->kind == SPW_TENSOR_CONST ? SPW_ACCESS_READ
                                                           : SPW_ACCESS_READ | SPW_ACCESS_WRITE;
    *spw_journal_body(journal, meaning->origin) = (struct spw_body){
        key, (uint32_t)spw_max(operand->alignment_bytes, SPW_MIN_ALIGNMENT), .names = 1,
        .is_supplied = operand->kind == SPW_TENSOR_INPUT && operand->contents,
        .outlasts = operand->kind == SPW_TENSOR_OUTPUT};
    return 0;
}

static struct spw_step_claim *find_claim(struct spw_journal *journal, uint32_t origin)
{
    struct spw_body *body = spw_journal_body(journal, origin);

    if (body->claim >= journal->claims.count ||
        journal->claims.items[body->claim].touch.origin != origin) {
        body->claim = (uint32_t)journal->claims.count++;
        journal->claims.items[body->claim] =
            (struct spw_step_claim){{.origin = origin}, .size_bytes = body->size_bytes};
    }
    return &journal->claims.items[body->claim];
}

/*
 * The rest of a source must survive a write through its view. State always counts as read, so that
 * it survives a step that is abandoned.
 */
static int claim_use(struct spw_journal *journal, struct spw_named *named,
                     const struct spw_operand *operand)
{
    struct spw_meaning *meaning = &journal->meanings.items[named->key];
    struct spw_step_claim *claim = find_claim(journal, meaning->origin);
    const struct spw_body *body = spw_journal_body(journal, meaning->origin);
    bool is_born = !body->exists && !(meaning->origin & SPW_LASTING);
    bool grows = operand->kind == SPW_TENSOR_STATE && operand->size_bytes > meaning->size_bytes;

    named->claim = body->claim;
    if (grows && !body->exists)
        return spw_fail(-EINVAL, "it cannot grow in the step that first names it");
    if (grows)
        claim->size_bytes = meaning->size_bytes = operand->size_bytes;
    if (named->is_new && !meaning->is_view) {
        claim->size_bytes = operand->size_bytes;
        claim->contents = operand->contents;
    }
    claim->touch.writes |= is_born || grows || operand->access & SPW_ACCESS_WRITE;
    claim->touch.reads |=
        !is_born && (meaning->is_view || meaning->origin & SPW_LASTING ||
                     (operand->access & (SPW_ACCESS_READ | SPW_ACCESS_WRITE)) != SPW_ACCESS_WRITE);
    return claim->touch.reads && body->is_lost && body->size_bytes
               ? spw_journal_read_late(journal, body)
               : 0;
}

static int check_use(const struct spw_journal *journal, const struct spw_meaning *meaning,
                     const struct spw_operand *operand)
{
    const struct spw_meaning *source;
    /* A source may have been released, or born again, since its view was made. */
    bool is_elsewhere =
        operand->view_of && operand->size_bytes && !find_source(journal, operand, &source) &&
        (source->origin != meaning->origin ||
         source->offset_bytes + operand->view_offset_bytes != meaning->offset_bytes);

    return spw_operand_check_use(operand, meaning->permits, meaning->size_bytes, is_elsewhere);
}

static int bind(struct spw_journal *journal, uint32_t key, const struct spw_operand *operand)
{
    struct spw_meaning *meaning = &journal->meanings.items[key];
    struct spw_named named = {key, .is_new = !meaning->permits,
                              .releases = operand->access & SPW_ACCESS_RELEASE};
    int status = spw_operand_check_kind(operand, spw_journal_key(journal, key)->kind);

    if (!status && named.is_new)
        status =
            operand->view_of ? make_view(journal, meaning, operand) : bear(journal, key, operand);
    if (status)
        return status;

    if (named.is_new) {
        meaning->is_view = operand->view_of;
        meaning->size_bytes = operand->size_bytes;
    }
    status = claim_use(journal, &named, operand);
    journal->operands.items[journal->operands.count++] = named;
    return status ? status : check_use(journal, meaning, operand);
}

int spw_journal_draft_step(struct spw_journal *journal, const struct spw_operand *operands,
                           size_t count)
{
    int status = 0;

    if (journal->steps == SPW_MAX_STEPS ||
        count >= SPW_MAX_USES - spw_min(journal->touches.count, SPW_MAX_USES))
        return spw_fail(-EINVAL, "the iteration is past the limit of %u steps or %u operands",
                        SPW_MAX_STEPS, SPW_MAX_USES);
    if (!SPW_ARRAY_RESERVE(&journal->births, count + 1) ||
        !SPW_ARRAY_RESERVE(&journal->touches, count + 1) ||
        !SPW_ARRAY_RESERVE(&journal->claims, count + 1) ||
        !SPW_ARRAY_RESERVE(&journal->operands, count + 1))
        return -ENOMEM;

    journal->births_before = journal->births.count;
    for (; !status && count--;) {
        struct spw_operand own;
        uint32_t key;

        if ((status = spw_operand_read(&own, operands)) || (status = find_key(journal, &own, &key)))
            break;
        if ((status = bind(journal, key, &own)))
            spw_set_error("'%s': %s", spw_journal_key(journal, key)->name, spw_last_error());
        operands = spw_operand_next(operands);
    }
    if (status)
        spw_journal_undo_step(journal);
    return status;
}
