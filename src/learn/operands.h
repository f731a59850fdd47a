/* What an operand means, in every case. The commonest two have a shorter way, in steps.c. */
#ifndef SPW_LEARN_OPERANDS_H
#define SPW_LEARN_OPERANDS_H

#include "learn/lodging.h"
#include "learn/rules.h"

/* Leaves the operand's tensor live, and says which it is. The episode has room for a birth. */
int spw_operand_bind(struct spw_runner *runner, const struct spw_operand *operand,
                     struct spw_patience *patience, uint32_t *tensor);

/* Where a birth is drafted. Copying one that was built elsewhere would stall on its own stores. */
static inline struct spw_birth *spw_next_birth(const struct spw_runner *runner)
{
    return &runner->episode.births.items[runner->episode.births.count];
}

/* Adds the drafted birth to the episode, with the binding as its own name. */
static inline void spw_operand_bear(struct spw_runner *runner, struct spw_binding *binding,
                                    char *memory, uint64_t size_bytes, uint32_t sole_end)
{
    binding->sole_end = sole_end;
    binding->data = memory;
    binding->size_bytes = size_bytes;
    binding->origin = (uint32_t)runner->episode.births.count++;
    binding->permits = SPW_ANY_ACCESS;
    binding->is_view = false;
}

static inline const struct spw_slot *spw_next_slot(const struct spw_runner *runner,
                                                   const struct spw_binding *binding)
{
    return binding->round == runner->round ? binding->next_slot : binding->first_slot;
}

/* Moves the key on to its next life, unless this one is unmanaged. */
static inline void spw_operand_pass_slot(struct spw_runner *runner, struct spw_binding *binding,
                                         const struct spw_slot *slot, uint64_t size_bytes)
{
    runner->filled_count += size_bytes > slot->filling_bytes;
    binding->next_slot = slot->next;
    binding->round = runner->round;
}

#endif
