/* Checking what the caller lends, and opening its files. */
#ifndef SPW_RUNTIME_LOANS_H
#define SPW_RUNTIME_LOANS_H

#include "disk/identity.h"
#include "runtime/program.h"

/* A tensor's range of a file. It outlasts plans, and so do its checksums. */
struct spw_loan {
    uint64_t offset_bytes;
    struct spw_file_identity identity; /* known for a weight, whose file must stay as it was */
    /* While the program is planned. */
    struct spw_lent_file *file;
    bool owns_file;      /* which the tensors in it share */
    uint64_t *checksums; /* by I/O unit, and 0 until it is first read or written; or NULL */
    char path[];
};

/* Checks all that is lent, and opens the files. Closing is allowed at any time. */
int spw_loans_open(struct spw_program *program);
void spw_loans_close(struct spw_graph *graph);
void spw_loans_free(struct spw_graph *graph);

/* Where the caller has a lent tensor's bytes from this offset on. */
struct spw_endpoint spw_loan_locate(const struct spw_graph_tensor *tensor, uint64_t offset_bytes);

static inline bool spw_is_lent(const struct spw_graph_tensor *tensor, enum spw_tensor_kind kind)
{
    return tensor->lender != SPW_LENDER_NONE && tensor->kind == kind;
}

#endif
