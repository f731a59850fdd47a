/* Beginning and ending steps. A live tensor, or a temp born in its slot, costs no call. */
#include <string.h>

#include "learn/operands.h"
#include "learn/poison.h"

static __attribute__((noinline)) int prepare(struct spw_runner *runner, size_t count,
                                             struct spw_patience *patience)
{
    struct spw_episode *episode = &runner->episode;
    size_t old_capacity = episode->mentions.capacity;

    if (count >= SPW_MAX_USES - spw_min(episode->mentions.count, SPW_MAX_USES))
        return spw_fail(-EINVAL, "the iteration is past the limit of %u steps and operands",
                        SPW_MAX_USES);
    if (!SPW_ARRAY_RESERVE(&episode->births, count + 1) ||
        !SPW_ARRAY_RESERVE(&episode->mentions, count + 1))
        return -ENOMEM;
    memset(episode->mentions.items + old_capacity, 0xff,
           (episode->mentions.capacity - old_capacity) * sizeof(struct spw_mention));
    return runner->wants_buffer ? spw_lodging_take_buffer(runner, patience) : 0;
}

static inline bool bear_in_slot(struct spw_runner *runner, struct spw_binding *binding,
                                uint32_t tensor, const struct spw_operand *operand)
{
    const struct spw_slot *slot = binding->next_slot;
    uint64_t alignment = operand->alignment_bytes;

    if (SPW_UNLIKELY(
            operand->kind != SPW_TEMP || (operand->access & ~(uint32_t)SPW_RELEASE) != SPW_WRITE ||
            operand->size_bytes - 1 >= slot->buffer_bytes || operand->contents ||
            (alignment && (alignment > slot->alignment_bytes || alignment & (alignment - 1))) ||
            !runner->plain_buffer || !spw_lodging_claim_slot(runner, slot)))
        return false;
    spw_operand_bear(runner, binding,
                     &(struct spw_birth){.size_bytes = operand->size_bytes,
                                         .tensor = tensor,
                                         .abode = SPW_IN_SLOT,
                                         .names = 1,
                                         .slot = slot,
                                         .memory = runner->plain_buffer + slot->offset});
    return true;
}

/* `guess` is the tensor that an earlier iteration named at this point. NULL for any other case. */
static inline struct spw_binding *bind_quickly(struct spw_runner *runner,
                                               const struct spw_operand *operand, uint32_t *guess)
{
    if (SPW_UNLIKELY(operand->struct_size != sizeof *operand))
        return NULL;
    uint64_t tensor = operand->key ? *guess : operand->tensor - runner->first_handle;
    if (SPW_UNLIKELY(tensor >= runner->bindings.count))
        return NULL;

    struct spw_binding *binding = &runner->bindings.items[tensor];
    if (SPW_UNLIKELY(operand->kind != binding->kind || operand->view_of ||
                     (operand->key && strcmp(operand->key, binding->name) != 0)))
        return NULL;
    *guess = (uint32_t)tensor;
    if (!binding->permits)
        return bear_in_slot(runner, binding, *guess, operand) ? binding : NULL;
    if (SPW_UNLIKELY(operand->access & ~binding->permits ||
                     operand->size_bytes > binding->size_bytes))
        return NULL;
    return binding;
}

void spw_runner_undo_step(struct spw_runner *runner)
{
    struct spw_episode *episode = &runner->episode;

    while (runner->views.count > runner->step_start.views)
        spw_lodging_unbind(runner,
                           &runner->bindings.items[runner->views.items[--runner->views.count]]);
    for (; episode->births.count > runner->step_start.births; episode->births.count--) {
        const struct spw_birth *birth = &episode->births.items[episode->births.count - 1];
        struct spw_binding *binding = &runner->bindings.items[birth->tensor];

        spw_lodging_unbind(runner, binding);
        if (!birth->is_unmanaged) {
            binding->next_slot = birth->slot;
            runner->filled_count -= birth->size_bytes > birth->slot->filling_bytes;
        }
    }
    episode->mentions.count = runner->step_start.mentions;
    runner->steps--;
}

int spw_runner_begin_step(struct spw_runner *runner, struct spw_operand *operands, size_t count,
                          uint64_t timeout_ns)
{
    struct spw_episode *episode = &runner->episode;
    struct spw_patience patience = {timeout_ns, 0};
    int status;

    if (SPW_UNLIKELY(runner->wants_buffer ||
                     count >= episode->mentions.capacity - episode->mentions.count ||
                     count > episode->births.capacity - episode->births.count) &&
        (status = prepare(runner, count, &patience)))
        return status;

    struct spw_mention *mention = &episode->mentions.items[episode->mentions.count];
    runner->step_start = (struct spw_step_start){episode->mentions.count, episode->births.count,
                                                 runner->views.count};
    runner->steps++;
    for (struct spw_operand *operand = operands; count--; mention++) {
        const struct spw_binding *binding = bind_quickly(runner, operand, &mention->tensor);

        if (SPW_UNLIKELY(!binding)) {
            episode->mentions.count = (size_t)(mention - episode->mentions.items);
            status = spw_operand_bind(runner, operand, &patience, &mention->tensor);
            if (status) {
                spw_runner_undo_step(runner);
                return status;
            }
            binding = &runner->bindings.items[mention->tensor];
        }
        mention->origin = binding->origin;
        mention->access = operand->access;
        operand->tensor = runner->first_handle + mention->tensor;
        operand->data = binding->data;
        operand = SPW_LIKELY(operand->struct_size == sizeof *operand)
                      ? operand + 1
                      : (void *)((char *)operand + operand->struct_size);
    }
    mention->tensor = SPW_NONE;
    episode->mentions.count = (size_t)(mention + 1 - episode->mentions.items);
    return 0;
}

int spw_runner_end_step(struct spw_runner *runner)
{
    const struct spw_mention *mention =
        &runner->episode.mentions.items[runner->step_start.mentions];
    int status;

    if (SPW_UNLIKELY(!runner->plain_buffer && runner->learner->checks) &&
        (status = spw_poison_check_step(runner)))
        return status;
    for (; mention->tensor != SPW_NONE; mention++)
        if (mention->access & SPW_RELEASE && runner->bindings.items[mention->tensor].permits)
            spw_lodging_unbind(runner, &runner->bindings.items[mention->tensor]);
    return 0;
}
