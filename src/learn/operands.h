/* What an operand means, in every case. The commonest two have a shorter way, in steps.c. */
#ifndef SPW_LEARN_OPERANDS_H
#define SPW_LEARN_OPERANDS_H

#include "learn/lodging.h"

#define SPW_ANY_ACCESS (SPW_READ | SPW_WRITE | SPW_RELEASE | SPW_UNMANAGED)

/* Leaves the operand's tensor live, and says which it is. The episode has room for a birth. */
int spw_operand_bind(struct spw_runner *runner, const struct spw_operand *operand,
                     struct spw_patience *patience, uint32_t *tensor);

/* Makes the birth the next of the episode, and the binding its own name. */
static inline void spw_operand_bear(struct spw_runner *runner, struct spw_binding *binding,
                                    const struct spw_birth *birth)
{
    runner->filled_count += birth->size_bytes > birth->slot->filling_bytes;
    binding->data = birth->memory;
    binding->size_bytes = birth->size_bytes;
    binding->origin = (uint32_t)runner->episode.births.count++;
    binding->permits = SPW_ANY_ACCESS;
    binding->is_view = false;
    if (!birth->is_unmanaged)
        binding->next_slot = birth->slot->next;
    runner->episode.births.items[binding->origin] = *birth;
}

#endif
