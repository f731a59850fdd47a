/* What an operand may be, in a program that learns and in one that records. */
#ifndef SPW_LEARN_RULES_H
#define SPW_LEARN_RULES_H

#include "plan/graph.h"

#define SPW_ANY_ACCESS \
    (SPW_ACCESS_READ | SPW_ACCESS_WRITE | SPW_ACCESS_RELEASE | SPW_ACCESS_UNMANAGED)

/* Copies the caller's struct, of whatever size, and checks each field by itself. */
int spw_operand_read(struct spw_operand *own, const struct spw_operand *operand);

/* The caller's operands lie as far apart as its struct is large. */
static inline struct spw_operand *spw_operand_next(const struct spw_operand *operand)
{
    return (struct spw_operand *)((uintptr_t)operand + operand->struct_size);
}

/* The messages of these leave it to the caller to name the operand. */
int spw_operand_check_kind(const struct spw_operand *operand, enum spw_tensor_kind kind_of_key);

/* Where it is first named: as a temp, input or output, as a const or state tensor, or as a view. */
int spw_operand_check_birth(const struct spw_operand *operand);
int spw_operand_check_contents(const struct spw_operand *operand);
int spw_operand_check_view(const struct spw_operand *operand);

int spw_operand_check_source(const struct spw_operand *view, bool is_live, uint64_t source_bytes);

/* For a view that is an output. The kind is that of the tensor which holds the bytes. */
int spw_operand_check_output_source(enum spw_tensor_kind kind);

/* Against what its live key allows. It `is_elsewhere` if it names a view that the key is not. */
int spw_operand_check_use(const struct spw_operand *operand, unsigned permits, uint64_t size_bytes,
                          bool is_elsewhere);

int spw_operand_check_release(const char *name, enum spw_tensor_kind kind);

#endif
