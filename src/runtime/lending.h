/*
 * Const and state tensors whose homes the caller lends. Pieces that a schedule gives ordinary
 * homes are a cache: it is filled from the caller's bytes, and state is written back to them.
 */
#ifndef SPW_RUNTIME_LENDING_H
#define SPW_RUNTIME_LENDING_H

#include "runtime/frame.h"

/* A tensor's range of a file. It outlasts plans, and so do its checksums. */
struct spw_loan {
    uint64_t offset_bytes;
    struct spw_file_identity identity; /* known for a weight, whose file must stay as it was */
    /* While the program is planned. */
    struct spw_lent_file *file;
    bool owns_file;      /* which the tensors in it share */
    uint64_t *checksums; /* by block, and 0 until it is first read or written; or NULL */
    char path[];
};

/* Adds a tensor and places it, or does neither. */
int spw_program_add_lent(struct spw_program *program, const struct spw_tensor_info *info,
                         const struct spw_placement *placement,
                         const struct spw_file_identity *identity, spw_tensor *tensor);

/* Checks all that is lent, and opens the files. Closing is allowed at any time. */
int spw_loans_open(struct spw_program *program);
void spw_loans_close(struct spw_graph *graph);
void spw_loans_free(struct spw_graph *graph);

/* Fails if any tensor has a placement, which only planning obeys. */
int spw_loans_check_none(const struct spw_graph *graph);

/* Where the caller has a lent tensor's bytes from this block on. */
struct spw_endpoint spw_loan_locate(const struct spw_graph_tensor *tensor, uint64_t offset_bytes);

static inline bool spw_is_lent(const struct spw_graph_tensor *tensor, enum spw_tensor_kind kind)
{
    return tensor->lender != SPW_LENDER_NONE && tensor->kind == kind;
}

/* For a program that has its storage, and no frame yet. */
int spw_lending_fill_consts(struct spw_program *program);

/* For a frame that is opening. A failure closes its replay, so nothing is written back. */
int spw_lending_fill_state(struct spw_frame *frame);

/* For a frame that is about to close. Logs what it cannot do. */
void spw_lending_return_state(struct spw_frame *frame);

#endif
