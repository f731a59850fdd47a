/* Comparing an iteration with a script. */
#include "record/script.h"

uint32_t spw_script_tensor(const struct spw_script *script, uint32_t origin)
{
    uint32_t key = origin & ~SPW_LASTING;

    if (origin == key)
        return origin < script->birth_count ? origin : SPW_NONE;
    return key < script->key_count ? script->lasting[key] : SPW_NONE;
}

/* A tensor that is not there has no bytes that a plan could prefetch. */
bool spw_script_fits(const struct spw_script *script, const struct spw_journal *journal)
{
    for (uint32_t key = 0; key < journal->meanings.count; key++) {
        const struct spw_body *body = &journal->meanings.items[key].lasting;
        uint32_t index = spw_script_tensor(script, SPW_LASTING | key);
        const struct spw_graph_tensor *planned =
            index == SPW_NONE ? NULL : &script->graph.tensors.items[index];

        if (!body->exists && planned && planned->first_step != SPW_NONE)
            return false;
        if (body->exists && (!planned || body->alignment_bytes > planned->alignment_bytes ||
                             spw_body_bytes(body) > planned->size_bytes))
            return false;
    }
    return script->late_reads == journal->late_reads;
}

/* Counts the tensors that the step replaces as planned. */
static enum spw_verdict judge_claim(const struct spw_script *script,
                                    const struct spw_journal *journal,
                                    const struct spw_step_claim *claim, uint32_t *replaced_count)
{
    const struct spw_body *body = spw_journal_body(journal, claim->touch.origin);
    uint32_t index = spw_script_tensor(script, claim->touch.origin);

    if (index == SPW_NONE || script->bodies.items[index].key != body->key ||
        (claim->touch.origin & SPW_LASTING && !body->exists))
        return SPW_DEPARTS;

    const struct spw_graph_tensor *planned = &script->graph.tensors.items[index];
    if (claim->size_bytes > planned->size_bytes || body->alignment_bytes > planned->alignment_bytes)
        return SPW_OUTGROWS;
    if (!planned->size_bytes)
        return SPW_FOLLOWS;

    uint32_t found = spw_graph_find_use(&script->graph, journal->steps, index);
    if (found == SPW_NONE || (body->outlasts && planned->kind == SPW_TENSOR_TEMP) ||
        (!body->exists && planned->first_step != journal->steps))
        return SPW_DEPARTS;

    const struct spw_use *use = &script->graph.uses.items[found];
    *replaced_count += !use->reads;
    return claim->touch.reads > use->reads || claim->touch.writes > use->writes ? SPW_DEPARTS
                                                                                : SPW_FOLLOWS;
}

/* Leaving a planned tensor alone does no harm, unless the plan has not loaded it. */
enum spw_verdict spw_script_judge(const struct spw_script *script,
                                  const struct spw_journal *journal)
{
    const struct spw_graph *graph = &script->graph;
    uint32_t replaced_count = 0;

    if (journal->steps >= graph->steps.count)
        return SPW_DEPARTS;
    for (size_t i = 0; i < journal->claims.count; i++) {
        enum spw_verdict verdict =
            judge_claim(script, journal, &journal->claims.items[i], &replaced_count);

        if (verdict != SPW_FOLLOWS)
            return verdict;
    }

    const struct spw_graph_step *step = &graph->steps.items[journal->steps];
    for (uint32_t use = step->first_use; use < step->first_use + step->use_count; use++)
        replaced_count -= !graph->uses.items[use].reads;
    return replaced_count ? SPW_DEPARTS : SPW_FOLLOWS;
}

void spw_script_expire(const struct spw_script *script, struct spw_journal *journal)
{
    const struct spw_graph_step *step = &script->graph.steps.items[journal->steps];

    for (uint32_t use = step->first_use; use < step->first_use + step->use_count; use++)
        if (!script->survives[use])
            journal->births.items[script->graph.uses.items[use].tensor].is_lost = true;
}
