/* The lives of a journal's keys, from the step that bears them on. */
#include "record/journal.h"

#include <stdlib.h>

#include "base/error.h"
#include "learn/rules.h"

int spw_journal_declare(struct spw_journal *journal)
{
    int status = 0;

    for (uint32_t key = 0; !status && key < journal->keys->tensors.count; key++) {
        const struct spw_graph_tensor *tensor = spw_journal_key(journal, key);
        struct spw_meaning meaning = {
            SPW_LASTING | key, SPW_ACCESS_READ, .size_bytes = tensor->size_bytes,
            .lasting = {key, (uint32_t)spw_max(tensor->alignment_bytes, SPW_MIN_ALIGNMENT),
                        tensor->size_bytes, .exists = true}};

        status = SPW_ARRAY_PUSH(&journal->meanings, meaning);
    }
    return status;
}

static void unbind(struct spw_journal *journal, uint32_t key)
{
    struct spw_meaning *meaning = &journal->meanings.items[key];
    struct spw_body *body = spw_journal_body(journal, meaning->origin);
    bool is_last = meaning->origin & SPW_LASTING ? body == &meaning->lasting : !--body->names;

    meaning->permits = 0;
    if (is_last) {
        spw_stock_discard(journal->inventory, &body->stock);
        body->exists = false;
    }
}

void spw_journal_undo_step(struct spw_journal *journal)
{
    for (size_t i = journal->operands.count; i--;) {
        const struct spw_named *operand = &journal->operands.items[i];
        struct spw_meaning *meaning = &journal->meanings.items[operand->key];

        if (operand->is_new)
            unbind(journal, operand->key);
        else if (meaning->lasting.exists)
            meaning->size_bytes = meaning->lasting.size_bytes;
    }
    journal->births.count = journal->births_before;
    journal->operands.count = journal->claims.count = 0;
}

void spw_journal_commit_step(struct spw_journal *journal, struct spw_operand *operands)
{
    for (size_t i = 0; i < journal->claims.count; i++) {
        const struct spw_step_claim *claim = &journal->claims.items[i];
        struct spw_body *body = spw_journal_body(journal, claim->touch.origin);

        body->size_bytes = claim->size_bytes;
        body->exists = true;
        body->is_lost = false;
        journal->touches.items[journal->touches.count++] = claim->touch;
    }
    journal->touches.items[journal->touches.count++] = (struct spw_touch){.origin = SPW_NONE};

    for (size_t i = 0; i < journal->operands.count; i++) {
        const struct spw_named *named = &journal->operands.items[i];
        const struct spw_meaning *meaning = &journal->meanings.items[named->key];

        operands->tensor = spw_graph_handle(journal->keys, named->key);
        operands->data = meaning->size_bytes
                             ? journal->claims.items[named->claim].data + meaning->offset_bytes
                             : NULL;
        operands = spw_operand_next(operands);
    }
}

void spw_journal_end_step(struct spw_journal *journal)
{
    for (size_t i = 0; i < journal->operands.count; i++) {
        const struct spw_named *operand = &journal->operands.items[i];

        if (operand->releases && journal->meanings.items[operand->key].permits)
            unbind(journal, operand->key);
    }
    journal->operands.count = journal->claims.count = 0;
    journal->steps++;
}

int spw_journal_find(struct spw_journal *journal, spw_tensor tensor, uint32_t *key)
{
    int status = spw_graph_index(journal->keys, tensor, key);

    if (!status && !journal->meanings.items[*key].permits)
        return spw_fail(-ENODATA, "'%s' is not live in this frame",
                        spw_journal_key(journal, *key)->name);
    return status;
}

int spw_journal_release(struct spw_journal *journal, spw_tensor tensor)
{
    uint32_t key;
    int status = spw_journal_find(journal, tensor, &key);

    if (!status)
        status = spw_operand_check_release(spw_journal_key(journal, key)->name,
                                           spw_journal_key(journal, key)->kind);
    if (!status)
        unbind(journal, key);
    return status;
}

void spw_journal_release_kinds(struct spw_journal *journal, unsigned kinds)
{
    for (uint32_t key = 0; key < journal->meanings.count; key++)
        if (journal->meanings.items[key].permits &&
            kinds & 1u << spw_journal_key(journal, key)->kind)
            unbind(journal, key);
}

void spw_journal_begin(struct spw_journal *journal)
{
    spw_journal_release_kinds(journal, 1u << SPW_TENSOR_OUTPUT);
    journal->births.count = journal->touches.count = 0;
    journal->steps = 0;
}

int spw_journal_read_late(struct spw_journal *journal, const struct spw_body *body)
{
    bool *is_read_late = &journal->meanings.items[body->key].is_read_late;

    journal->late_reads += body->is_lost || !*is_read_late;
    *is_read_late = true;
    if (!body->is_lost)
        return 0;
    return spw_fail(-ENODATA,
                    "the planned life of '%s' has ended, since no recorded step read it from here "
                    "on; abandon the iteration and run it again, and it will be kept",
                    spw_journal_key(journal, body->key)->name);
}

void spw_journal_free(struct spw_journal *journal)
{
    spw_journal_release_kinds(journal, ~0u);
    free(journal->meanings.items);
    free(journal->births.items);
    free(journal->touches.items);
    free(journal->claims.items);
    free(journal->operands.items);
}
