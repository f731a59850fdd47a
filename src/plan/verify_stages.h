/* The verifier's stages. Each takes for granted what those before it have proved. */
#ifndef SPW_PLAN_VERIFY_STAGES_H
#define SPW_PLAN_VERIFY_STAGES_H

#include "base/error.h"
#include "plan/machine.h"
#include "plan/schedule.h"

/* The lists: each step is there once, dependencies point backwards, and successors mirror them. */
int spw_verify_links(const struct spw_schedule *schedule);

/* Budgets, homes, and where each operation may touch memory. */
int spw_verify_places(const struct spw_schedule *schedule, const struct spw_machine *machine);

/* What the operations find there, and in which order. */
int spw_verify_bytes(const struct spw_schedule *schedule, const struct spw_machine *machine);

struct spw_label {
    char text[224];
};

/* Names an op for a message. Primes are numbered on from the last op. */
struct spw_label spw_label_op(const struct spw_schedule *schedule, size_t index);
struct spw_label spw_label_bytes(const struct spw_graph *graph, uint32_t tensor,
                                 uint64_t offset_bytes, uint64_t size_bytes);

/* Puts the op's name in front of the message of a fault. Passes any other status on. */
int spw_blame_op(const struct spw_schedule *schedule, size_t index, int status);

static inline const struct spw_op *spw_op_or_prime(const struct spw_schedule *schedule,
                                                   size_t index)
{
    return index < schedule->ops.count ? &schedule->ops.items[index]
                                       : &schedule->primes.items[index - schedule->ops.count];
}

#endif
