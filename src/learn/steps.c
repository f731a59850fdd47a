/* Beginning and ending steps. A live tensor, or a temp born in its slot, costs no call. */
#include <string.h>

#include "learn/buffer.h"
#include "learn/operands.h"
#include "learn/poison.h"
#include "learn/rules.h"
#include "learn/shortage.h"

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
    return runner->wants_buffer ? spw_buffer_take(runner, patience) : 0;
}

static inline bool is_plain_birth(const struct spw_operand *operand, const struct spw_slot *slot)
{
    uint64_t alignment = operand->alignment_bytes;

    if (SPW_UNLIKELY(alignment | (uintptr_t)operand->contents) &&
        (operand->contents || alignment > slot->alignment_bytes || alignment & (alignment - 1)))
        return false;
    return operand->kind == SPW_TENSOR_TEMP &&
           (operand->access & ~(uint32_t)SPW_ACCESS_RELEASE) == SPW_ACCESS_WRITE &&
           operand->size_bytes - 1 < slot->buffer_bytes;
}

static inline __attribute__((always_inline)) bool bear_in_slot(struct spw_runner *runner,
                                                               struct spw_binding *binding,
                                                               uint32_t tensor,
                                                               const struct spw_operand *operand)
{
    const struct spw_slot *slot = spw_next_slot(runner, binding);
    uint64_t size_bytes = operand->size_bytes;
    char *memory = runner->plain_buffer;

    if (SPW_UNLIKELY(!is_plain_birth(operand, slot) || !memory ||
                     !spw_lodging_claim_slot(runner, slot)))
        return false;
    memory += slot->offset;

    /* Its death is noted when that comes, and a slot has no share of its own. */
    struct spw_birth *birth = spw_next_birth(runner);
    birth->size_bytes = size_bytes;
    birth->tensor = tensor;
    birth->alignment_bits = 0;
    birth->is_unmanaged = birth->outlasts = false;
    birth->abode = SPW_IN_SLOT;
    birth->names = 1;
    birth->slot = slot;
    birth->memory = memory;
    spw_operand_pass_slot(runner, binding, slot, size_bytes);
    spw_operand_bear(runner, binding, memory, size_bytes, slot->end);
    return true;
}

static inline void answer(const struct spw_runner *runner, const struct spw_binding *binding,
                          uint64_t tensor, struct spw_operand *operand, struct spw_mention *mention)
{
    *mention = (struct spw_mention){(uint32_t)tensor, binding->origin, operand->access};
    operand->data = binding->data;
    operand->tensor = runner->first_handle + tensor;
}

/* A key is expected to be the one that an earlier iteration named at this mention. */
static inline __attribute__((always_inline)) bool bind_quickly(struct spw_runner *runner,
                                                               struct spw_operand *operand,
                                                               struct spw_mention *mention,
                                                               bool takes_keys)
{
    if (SPW_UNLIKELY(operand->struct_size != sizeof *operand))
        return false;
    bool has_key = takes_keys && operand->key;
    uint64_t tensor = has_key ? mention->tensor : operand->tensor - runner->first_handle;
    uintptr_t unusual = (uintptr_t)operand->view_of | (takes_keys ? 0 : (uintptr_t)operand->key);
    if (SPW_UNLIKELY(unusual || tensor >= runner->bindings.count))
        return false;

    struct spw_binding *binding = &runner->bindings.items[tensor];
    if (SPW_UNLIKELY(operand->kind != binding->kind ||
                     (has_key && strcmp(operand->key, binding->name) != 0)))
        return false;
    if (!binding->permits) {
        if (!bear_in_slot(runner, binding, (uint32_t)tensor, operand))
            return false;
    } else if (SPW_UNLIKELY(operand->access & ~binding->permits ||
                            operand->size_bytes > binding->size_bytes)) {
        return false;
    }
    answer(runner, binding, tensor, operand, mention);
    return true;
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
        runner->deaths--;
        if (!birth->is_unmanaged) {
            binding->next_slot = birth->slot;
            runner->filled_count -= birth->size_bytes > birth->slot->filling_bytes;
        }
    }
    episode->mentions.count = runner->step_start.mentions;
    runner->steps--;
}

static inline struct spw_mention *open_step(struct spw_runner *runner, size_t count)
{
    struct spw_episode *episode = &runner->episode;
    struct spw_mention *first = &episode->mentions.items[episode->mentions.count];

    runner->step_start = (struct spw_step_start){episode->mentions.count, episode->births.count,
                                                 runner->views.count};
    runner->steps++;
    episode->mentions.count += count + 1;
    first[count].tensor = SPW_NONE;
    return first;
}

static __attribute__((cold)) int refuse_step(struct spw_runner *runner, int status,
                                             const struct spw_operand *unbound, size_t count)
{
    if (status == -E2BIG)
        spw_shortage_explain(runner, unbound, count);
    spw_runner_undo_step(runner);
    return spw_fail(status, "step %u: %s", runner->steps, spw_last_error());
}

static __attribute__((noinline)) int bind_rest(struct spw_runner *runner,
                                               struct spw_operand *operand,
                                               struct spw_mention *mention, size_t count,
                                               struct spw_patience patience)
{
    struct spw_episode *episode = &runner->episode;
    size_t end = episode->mentions.count;

    for (; count--; mention++) {
        uint32_t tensor;

        if (SPW_LIKELY(bind_quickly(runner, operand, mention, true))) {
            operand++;
            continue;
        }
        episode->mentions.count = (size_t)(mention - episode->mentions.items);
        int status = spw_operand_bind(runner, operand, &patience, &tensor);
        if (status)
            return refuse_step(runner, status, operand, count + 1);
        answer(runner, &runner->bindings.items[tensor], tensor, operand, mention);
        operand = spw_operand_next(operand);
    }
    episode->mentions.count = end;
    return 0;
}

static __attribute__((noinline)) int begin_with_care(struct spw_runner *runner,
                                                     struct spw_operand *operands, size_t count,
                                                     uint64_t timeout_ns)
{
    struct spw_patience patience = {timeout_ns, 0};
    int status = prepare(runner, count, &patience);

    return status ? status : bind_rest(runner, operands, open_step(runner, count), count, patience);
}

/* Keys are left to bind_rest(): comparing one is a call, which would cost this loop registers. */
int spw_runner_begin_step(struct spw_runner *runner, struct spw_operand *operands, size_t count,
                          uint64_t timeout_ns)
{
    const struct spw_episode *episode = &runner->episode;

    if (SPW_UNLIKELY(runner->wants_buffer ||
                     count >= episode->mentions.capacity - episode->mentions.count ||
                     count > episode->births.capacity - episode->births.count))
        return begin_with_care(runner, operands, count, timeout_ns);

    for (struct spw_mention *mention = open_step(runner, count); count;
         count--, operands++, mention++)
        if (!bind_quickly(runner, operands, mention, false))
            return bind_rest(runner, operands, mention, count,
                             (struct spw_patience){timeout_ns, 0});
    return 0;
}

static __attribute__((noinline)) int release_rest(struct spw_runner *runner,
                                                  const struct spw_mention *mention)
{
    int status = runner->learner->checks ? spw_poison_check_step(runner) : 0;

    for (; !status && mention->tensor != SPW_NONE; mention++)
        if (mention->access & SPW_ACCESS_RELEASE && runner->bindings.items[mention->tensor].permits)
            spw_lodging_unbind(runner, &runner->bindings.items[mention->tensor]);
    return status;
}

int spw_runner_end_step(struct spw_runner *runner)
{
    const struct spw_mention *mention =
        &runner->episode.mentions.items[runner->step_start.mentions];

    if (SPW_UNLIKELY(!runner->plain_buffer))
        return release_rest(runner, mention);
    for (; mention->tensor != SPW_NONE; mention++) {
        if (!(mention->access & SPW_ACCESS_RELEASE))
            continue;
        struct spw_binding *binding = &runner->bindings.items[mention->tensor];
        if (SPW_UNLIKELY(binding->sole_end == SPW_NONE))
            return release_rest(runner, mention);

        struct spw_birth *birth = &runner->episode.births.items[mention->origin];
        runner->due[binding->sole_end]--;
        binding->sole_end = SPW_NONE;
        binding->permits = 0;
        birth->names = 0;
        spw_lodging_note_death(runner, birth);
    }
    return 0;
}
