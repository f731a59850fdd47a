#include "learn/shortage.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/units.h"
#include "learn/keys.h"
#include "learn/rules.h"
#include "plan/roster.h"

static struct spw_roster list_live(const struct spw_runner *runner)
{
    struct spw_roster roster = {0};

    for (size_t i = 0; i < runner->episode.births.count; i++) {
        const struct spw_birth *birth = &runner->episode.births.items[i];

        if (birth->names)
            spw_roster_add(&roster, runner->bindings.items[birth->tensor].name, birth->size_bytes);
    }
    for (size_t i = 0; i < runner->bindings.count; i++) {
        const struct spw_binding *binding = &runner->bindings.items[i];

        if (binding->permits && !binding->is_view && spw_kind_is_lasting(binding->kind))
            spw_roster_add(&roster, binding->name, binding->size_bytes);
    }
    return roster;
}

int spw_shortage_check(const struct spw_runner *runner, uint64_t size_bytes)
{
    uint64_t live_bytes = list_live(runner).size_bytes;

    if (size_bytes <= spw_excess(runner->pool->regions.most_bytes, live_bytes))
        return 0;
    return spw_fail(-E2BIG, "the pool can never hold %s beside this frame's %s of live tensors; %s",
                    SPW_SIZE(size_bytes), SPW_SIZE(live_bytes),
                    spw_pool_remedy(runner->pool, live_bytes + size_bytes).text);
}

/* State that outgrows its block needs the new one beside the old. */
static bool needs_block(const struct spw_binding *binding, const struct spw_operand *operand)
{
    if (!binding->permits)
        return !operand->view_of;
    return binding->kind == SPW_TENSOR_STATE && !binding->is_view &&
           operand->size_bytes > binding->capacity_bytes;
}

/* Stops at an operand that is wrong, which the caller will hear of once there is room. */
static void list_unborn(struct spw_runner *runner, const struct spw_operand *operand, size_t count,
                        struct spw_roster *roster)
{
    SPW_ARRAY(uint32_t) listed = {0}; /* since a step may name a key twice */
    struct spw_operand own;
    uint32_t tensor;

    for (; count-- && !spw_operand_read(&own, operand) && !spw_keys_meet(runner, &own, &tensor);
         operand = spw_operand_next(operand)) {
        const struct spw_binding *binding = &runner->bindings.items[tensor];
        size_t i = 0;

        if (!needs_block(binding, &own))
            continue;
        while (i < listed.count && listed.items[i] != tensor)
            i++;
        if (i == listed.count && !SPW_ARRAY_PUSH(&listed, tensor))
            spw_roster_add(roster, binding->name, own.size_bytes);
    }
    free(listed.items);
}

void spw_shortage_explain(struct spw_runner *runner, const struct spw_operand *operand,
                          size_t count)
{
    struct spw_roster roster = list_live(runner);
    char cause[SPW_MESSAGE_BYTES];

    snprintf(cause, sizeof cause, "%s", spw_last_error());
    list_unborn(runner, operand, count, &roster);
    if (roster.size_bytes <= runner->pool->regions.most_bytes)
        spw_set_error("%s", cause);
    else
        spw_set_error("it needs %s live at once (%s), and the pool has at most %s; %s, or have the "
                      "program record, so that tensors swap",
                      SPW_SIZE(roster.size_bytes), spw_roster_text(&roster).text,
                      SPW_SIZE(runner->pool->regions.most_bytes),
                      spw_pool_remedy(runner->pool, roster.size_bytes).text);
}
