#include "learn/keys.h"

static const char *binding_name(const void *runner, uint32_t tensor)
{
    return ((const struct spw_runner *)runner)->bindings.items[tensor].name;
}

const struct spw_binding *spw_keys_find(const struct spw_runner *runner, const char *name)
{
    uint32_t tensor;

    if (!spw_name_index_find(&runner->by_name, name, binding_name, runner, &tensor))
        return NULL;
    return &runner->bindings.items[tensor];
}

static int add_binding(struct spw_runner *runner, const struct spw_learned_key *key,
                       uint32_t *tensor)
{
    static const struct spw_binding unmet = {
        .first_slot = &spw_no_slot, .next_slot = &spw_no_slot, .name = "", .kind = UINT8_MAX};

    if (!SPW_ARRAY_RESERVE(&runner->bindings,
                           spw_excess(key->tensor, runner->bindings.count) + 1) ||
        !spw_name_index_reserve(&runner->by_name))
        return -ENOMEM;
    while (runner->bindings.count <= key->tensor)
        runner->bindings.items[runner->bindings.count++] = unmet;

    const struct spw_slot *first_slot = spw_blueprint_first_slot(runner->blueprint, key->tensor);
    runner->bindings.items[key->tensor] = (struct spw_binding){
        .first_slot = first_slot,
        .next_slot = first_slot,
        .sole_end = SPW_NONE,
        .name = key->name,
        .kind = (uint8_t)key->kind,
    };
    spw_name_index_add(&runner->by_name, key->name, key->tensor);
    *tensor = key->tensor;
    return 0;
}

static int meet_name(struct spw_runner *runner, const char *name, uint32_t kind, uint32_t *tensor)
{
    struct spw_learned_key key;

    if (spw_name_index_find(&runner->by_name, name, binding_name, runner, tensor))
        return 0;
    int status = spw_learner_find_key(runner->learner, name, kind, &key);
    return status ? status : add_binding(runner, &key, tensor);
}

int spw_keys_meet_handle(struct spw_runner *runner, spw_tensor handle, uint32_t *tensor)
{
    uint64_t index = handle - runner->first_handle;
    struct spw_learned_key key;

    *tensor = (uint32_t)index;
    if (index < runner->bindings.count && runner->bindings.items[index].name[0])
        return 0;
    int status = spw_learner_describe_key(runner->learner, handle, &key);
    return status ? status : add_binding(runner, &key, tensor);
}

int spw_keys_meet(struct spw_runner *runner, const struct spw_operand *operand, uint32_t *tensor)
{
    return operand->key ? meet_name(runner, operand->key, operand->kind, tensor)
                        : spw_keys_meet_handle(runner, operand->tensor, tensor);
}
