/*
 * A journal follows what the caller of a recording program does: which keys are live, what bytes
 * they stand for, and what each step of the iteration touches. It does not know where bytes are.
 */
#ifndef SPW_RECORD_JOURNAL_H
#define SPW_RECORD_JOURNAL_H

#include "learn/episode.h"
#include "page/inventory.h"

/* Bytes of their own: one life of a temp, input or output, or a const or state tensor. */
struct spw_body {
    uint32_t key;
    uint32_t alignment_bytes;
    uint64_t size_bytes;
    struct spw_stock *stock; /* NULL while a plan has it, or it has no bytes */
    uint32_t names;          /* of a birth: its key and its views, as far as they are live */
    uint32_t claim;          /* of the open step, if that is for this body */
    bool exists;             /* the step that first names it has begun */
    bool is_supplied;        /* an input that came with contents */
    bool outlasts;           /* the iteration, being an output or the source of one */
    bool is_lost;            /* a plan had no more use for its bytes */
};

/* What a key stands for. Origins are as in an episode. */
struct spw_meaning {
    uint32_t origin;
    uint8_t permits; /* the accesses that it allows; 0 unless it is live */
    bool is_view;
    bool is_read_late; /* plans must keep its bytes, though no step seems to need them */
    uint64_t offset_bytes, size_bytes;
    struct spw_body lasting; /* if it is a const or state tensor */
};

/* All that one step does with one body. After a step's last comes one from SPW_NONE. */
struct spw_touch {
    uint32_t origin;
    bool reads, writes;
};

/* The same for the open step, with what it takes to begin that. */
struct spw_step_claim {
    struct spw_touch touch;
    uint64_t size_bytes;  /* of the body, once it has been born or has grown */
    const void *contents; /* that it starts from */
    char *data;           /* where the step finds it */
};

struct spw_named {
    uint32_t key, claim;
    bool is_new; /* the key was not live before */
    bool releases;
};

struct spw_journal {
    struct spw_graph *keys; /* the program's */
    struct spw_inventory *inventory;
    SPW_ARRAY(struct spw_meaning) meanings; /* by key */
    uint64_t late_reads;                    /* rises whenever plans have more to keep */

    SPW_ARRAY(struct spw_body) births;
    SPW_ARRAY(struct spw_touch) touches;
    uint32_t steps; /* that have ended */

    SPW_ARRAY(struct spw_step_claim) claims;
    SPW_ARRAY(struct spw_named) operands;
    size_t births_before; /* the open step */
};

/* At first: makes the const tensors live that the program has declared. */
int spw_journal_declare(struct spw_journal *journal);
void spw_journal_free(struct spw_journal *journal);

/* Checks a step's operands and makes its claims. Unless that fails, commit the step or undo it. */
int spw_journal_draft_step(struct spw_journal *journal, const struct spw_operand *operands,
                           size_t count);
void spw_journal_undo_step(struct spw_journal *journal);

/* The claims have their data, which this passes on to the operands. */
void spw_journal_commit_step(struct spw_journal *journal, struct spw_operand *operands);
void spw_journal_end_step(struct spw_journal *journal);

/* Gives -ENODATA unless the tensor is live. */
int spw_journal_find(struct spw_journal *journal, spw_tensor tensor, uint32_t *key);
int spw_journal_release(struct spw_journal *journal, spw_tensor tensor);

/* Releases the live keys of these kinds, each of which is a bit. State is then gone too. */
void spw_journal_release_kinds(struct spw_journal *journal, unsigned kinds);

/* Releases the outputs of the iteration before, and forgets that. */
void spw_journal_begin(struct spw_journal *journal);

/* Has later plans keep the body's bytes. Gives -ENODATA if they are lost already. */
int spw_journal_read_late(struct spw_journal *journal, const struct spw_body *body);

/* What a plan needs room for. A stock may be larger than its body. */
static inline uint64_t spw_body_bytes(const struct spw_body *body)
{
    return spw_max(body->size_bytes, body->stock ? body->stock->size_bytes : 0);
}

static inline struct spw_body *spw_journal_body(const struct spw_journal *journal, uint32_t origin)
{
    return origin & SPW_LASTING ? &journal->meanings.items[origin & ~SPW_LASTING].lasting
                                : &journal->births.items[origin];
}

static inline const struct spw_graph_tensor *spw_journal_key(const struct spw_journal *journal,
                                                             uint32_t key)
{
    return &journal->keys->tensors.items[key];
}

#endif
