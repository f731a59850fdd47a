/* The verifier's map of what each byte holds, and of which visits have touched it since. */
#ifndef SPW_PLAN_VERIFY_LEDGER_H
#define SPW_PLAN_VERIFY_LEDGER_H

#include "base/tree.h"
#include "plan/verify_order.h"

/* The tiers' frame segments come first. In these two, the tensors lie end to end. */
enum { SPW_SPACE_HOMES = SPW_TIERS, SPW_SPACE_CHECKSUMS, SPW_SPACES };

/* The version of bytes that are not the ones looked for. */
#define SPW_GARBAGE 0

/* Bytes of a tensor, at some address. */
struct spw_span {
    unsigned space;
    uint32_t tensor;
    uint64_t address, offset_bytes, size_bytes;
};

struct spw_ledger_reader {
    uint32_t visit, next;
};

/* All zero but for `order` is empty. */
struct spw_ledger {
    struct spw_visit_order order;
    struct spw_tree runs[SPW_SPACES];
    struct spw_node *fingers[SPW_SPACES]; /* the run found last, which saves most searches */
    SPW_ARRAY(struct spw_ledger_reader) readers;
};

void spw_ledger_free(struct spw_ledger *ledger);

struct spw_holding {
    uint64_t size_bytes;
    uint32_t version;
    uint32_t writer; /* or SPW_NONE */
};

/* What a span holds at its start, for as far as that is the same. */
struct spw_holding spw_ledger_look(struct spw_ledger *ledger, struct spw_span span);

/*
 * Both give -EFAULT if the visit could overlap an earlier one that it conflicts with. Visits come
 * in order. A write by SPW_NONE is there from the start.
 */
int spw_ledger_read(struct spw_ledger *ledger, struct spw_span span, uint32_t visit);
int spw_ledger_write(struct spw_ledger *ledger, struct spw_span span, uint32_t visit,
                     uint32_t version);

#endif
