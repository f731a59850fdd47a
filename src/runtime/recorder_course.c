/* How a recorder goes from its plan to paging on demand and back, and when it asks for a plan. */
#include <stdlib.h>

#include "page/shifting.h"
#include "runtime/recorder.h"
#include "runtime/succession.h"

/* Another order is learned after this many iterations in a row. A larger size is after one. */
enum { PERSISTENT_DEPARTURES = 3 };

/* Each plan that no iteration follows doubles both, up to this many times. */
enum { MOST_DOUBLINGS = 10 };

/* After this many strays, a fresh plan has had its chance and failed too. */
enum { PERSISTENT_STRAYS = 3 * PERSISTENT_DEPARTURES };

/*
 * The order depends on the data, as in a mixture of experts. Starting by a plan would only evict
 * what is in use, and read ahead what is not.
 */
static bool is_erratic(const struct spw_recorder *recorder)
{
    return recorder->stray_count >= PERSISTENT_STRAYS;
}

/* The births, and then the const and state tensors by key. */
static size_t origin_count(const struct spw_journal *journal)
{
    return journal->births.count + journal->meanings.count;
}

static uint32_t origin_at(const struct spw_journal *journal, size_t index)
{
    return (uint32_t)(index < journal->births.count
                          ? index
                          : SPW_LASTING | (index - journal->births.count));
}

static void discard_stocks(struct spw_recorder *recorder)
{
    const struct spw_journal *journal = &recorder->journal;

    for (size_t i = 0; i < origin_count(journal); i++)
        spw_stock_discard(&recorder->inventory,
                          &spw_journal_body(journal, origin_at(journal, i))->stock);
}

struct spw_standstill spw_recorder_standstill(const struct spw_recorder *recorder)
{
    return (struct spw_standstill){
        &recorder->program->storage, recorder->executor,
        .steps_run = recorder->is_launched ? recorder->journal.steps
                                           : (uint32_t)recorder->script->graph.steps.count};
}

/* A plan moves all that it has room for. Checksums cover whole units, so those are what stays. */
static int stock_body(struct spw_recorder *recorder, uint32_t origin)
{
    struct spw_body *body = spw_journal_body(&recorder->journal, origin);

    if (!body->exists || body->is_lost || !body->size_bytes)
        return 0;
    struct spw_standstill standstill = spw_recorder_standstill(recorder);
    uint32_t tensor = spw_script_tensor(recorder->script, origin);
    uint64_t size_bytes = spw_min(recorder->script->graph.tensors.items[tensor].size_bytes,
                                  spw_round_up(body->size_bytes, SPW_IO_UNIT_BYTES));
    int status = spw_recorder_create_stock(recorder, body, size_bytes);
    return status ? status
                  : spw_take_stock(&standstill, tensor, 0, size_bytes, &recorder->inventory,
                                   body->stock);
}

static int take_stock(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    int status = spw_inventory_settle(&recorder->inventory, deadline_ns);

    if (status || recorder->has_stock)
        return status;
    status = spw_executor_come_to_rest(recorder->executor, deadline_ns);
    for (size_t i = 0; !status && i < origin_count(&recorder->journal); i++)
        status = stock_body(recorder, origin_at(&recorder->journal, i));
    if (status) {
        discard_stocks(recorder);
        return status;
    }
    spw_executor_forget(recorder->executor);
    recorder->has_stock = true;
    recorder->is_launched = false;
    recorder->migration = (struct spw_migration){0};
    return 0;
}

int spw_recorder_depart(struct spw_recorder *recorder, enum spw_verdict verdict,
                        uint64_t deadline_ns)
{
    recorder->departures += recorder->verdict == SPW_FOLLOWS;
    recorder->verdict = verdict;
    return take_stock(recorder, deadline_ns);
}

static int list_stocks(struct spw_recorder *recorder, const struct spw_script *script)
{
    free(recorder->stocks);
    recorder->stocks = spw_allocate(script->bodies.count, sizeof(struct spw_stock *));
    if (!recorder->stocks)
        return -ENOMEM;
    for (uint32_t i = script->birth_count; i < script->bodies.count; i++) {
        const struct spw_meaning *key =
            &recorder->journal.meanings.items[script->bodies.items[i].key];

        recorder->stocks[i] = key->lasting.stock;
    }
    return 0;
}

/* An offer that cannot be installed costs only speed, so that is no failure of the step. */
static int take_offer(struct spw_recorder *recorder, const struct spw_schedule *offer,
                      uint64_t deadline_ns)
{
    struct spw_program *program = recorder->program;
    bool is_for_draft = recorder->draft && offer->graph == &recorder->draft->graph;
    int status = take_stock(recorder, deadline_ns);

    if (!status)
        status = spw_stopwatch_drain(recorder->timekeeper.stopwatch, deadline_ns);
    if (status)
        return status;

    status = spw_timekeeper_prepare(&recorder->timekeeper, offer->graph->steps.count, 0);
    if (!status)
        status = list_stocks(recorder, is_for_draft ? recorder->draft : recorder->script);
    if (!status)
        status = spw_install_offer(program,
                                   &(struct spw_handover){&recorder->inventory, recorder->stocks,
                                                          &recorder->executor, deadline_ns});
    if (status)
        return spw_decline_offer(program, status);
    recorder->migration = (struct spw_migration){0};
    if (is_for_draft) {
        pthread_mutex_lock(&program->plan_lock);
        spw_script_free(recorder->script);
        recorder->script = recorder->draft;
        recorder->draft = NULL;
        pthread_mutex_unlock(&program->plan_lock);
        recorder->miss_count = 0;
    }
    return 0;
}

/*
 * State that has room to grow is moved whole by the plan, so all of that must pass its checksums.
 */
static int pad_state(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    const struct spw_script *script = recorder->script;
    int status = 0;

    for (uint32_t i = script->birth_count; !status && i < script->bodies.count; i++) {
        struct spw_body *body =
            &recorder->journal.meanings.items[script->bodies.items[i].key].lasting;
        uint64_t size_bytes = script->graph.tensors.items[i].size_bytes;

        if (!body->exists || !size_bytes ||
            (body->stock && body->stock->lots && body->stock->size_bytes == size_bytes))
            continue;
        recorder->demands.count = 0;
        status = spw_recorder_demand(recorder, body, size_bytes, true);
        if (!status)
            status = spw_recorder_page_in(recorder, deadline_ns);
    }
    return status;
}

static int hand_over(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    struct spw_inventory *inventory = &recorder->inventory;
    int status = pad_state(recorder, deadline_ns);
    uint64_t moved_bytes = inventory->moved_bytes;

    if (!status)
        status = list_stocks(recorder, recorder->script);
    if (!status)
        status = spw_migrate(&recorder->migration, inventory, recorder->stocks,
                             &recorder->program->storage, deadline_ns);
    recorder->program->migrated_bytes += inventory->moved_bytes - moved_bytes;
    if (status)
        return spw_fail(status, "taking tensors to the plan's homes: %s", spw_last_error());
    discard_stocks(recorder);
    spw_inventory_sweep(inventory);
    spw_inventory_close_attic(inventory);
    recorder->has_stock = false;
    return 0;
}

static int launch(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    const struct spw_program *program = recorder->program;
    bool swaps = program->schedule.ops.count > program->schedule.graph->steps.count;
    int status = recorder->has_stock ? hand_over(recorder, deadline_ns) : 0;
    if (status)
        return status;

    spw_timekeeper_launch(&recorder->timekeeper, swaps && spw_replanner_listens(program->replanner),
                          spw_executor_is_cold(recorder->executor));
    spw_executor_begin_iteration(recorder->executor, recorder->timekeeper.iterations - 1);
    recorder->is_launched = true;
    return 0;
}

int spw_recorder_set_course(struct spw_recorder *recorder, uint64_t deadline_ns)
{
    const struct spw_journal *journal = &recorder->journal;

    if (!recorder->is_launched) {
        if (journal->steps)
            return 0;
        if (is_erratic(recorder))
            return take_stock(recorder, deadline_ns);

        const struct spw_schedule *offer = spw_replanner_offer(recorder->program->replanner);
        int status = offer ? take_offer(recorder, offer, deadline_ns) : 0;
        if (status)
            return status;
        if (!recorder->script || !spw_script_fits(recorder->script, journal))
            return take_stock(recorder, deadline_ns);
    }
    enum spw_verdict verdict = spw_script_judge(recorder->script, journal);
    if (verdict != SPW_FOLLOWS)
        return spw_recorder_depart(recorder, verdict, deadline_ns);
    return recorder->is_launched ? 0 : launch(recorder, deadline_ns);
}

void spw_recorder_compare_step(struct spw_recorder *recorder)
{
    const struct spw_journal *journal = &recorder->journal;
    const struct spw_script *latest = recorder->draft ? recorder->draft : recorder->script;

    if (!latest || recorder->steps_in_order < journal->steps)
        return;
    bool goes_by_latest = recorder->is_launched && !recorder->draft;
    enum spw_verdict verdict = goes_by_latest ? SPW_FOLLOWS : spw_script_judge(latest, journal);

    recorder->steps_in_order += verdict != SPW_DEPARTS;
    if (recorder->draft && recorder->draft_verdict == SPW_FOLLOWS)
        recorder->draft_verdict = verdict;
}

static bool has_missed(const struct spw_recorder *recorder, uint64_t count)
{
    uint64_t doublings = spw_min(spw_excess(recorder->unproven_count, 1), MOST_DOUBLINGS);

    return recorder->miss_count >> doublings >= count;
}

static bool has_outgrown(const struct spw_recorder *recorder, const struct spw_script *script,
                         enum spw_verdict verdict)
{
    return !script || verdict == SPW_OUTGROWS || !spw_script_fits(script, &recorder->journal);
}

/* Counts the iteration as a miss, unless it would have gone by the plan that is awaited. */
static bool wants_plan(struct spw_recorder *recorder, bool is_awaited)
{
    recorder->miss_count++;
    if (is_erratic(recorder))
        return has_missed(recorder, PERSISTENT_DEPARTURES);
    if (!is_awaited)
        return has_missed(recorder, has_outgrown(recorder, recorder->script, recorder->verdict)
                                        ? 1
                                        : PERSISTENT_DEPARTURES);
    if (has_outgrown(recorder, recorder->draft, recorder->draft_verdict))
        return true;
    if (recorder->draft_verdict == SPW_FOLLOWS &&
        recorder->journal.steps == recorder->draft->graph.steps.count)
        recorder->miss_count = 0;
    return has_missed(recorder, PERSISTENT_DEPARTURES);
}

static void replace_draft(struct spw_recorder *recorder, struct spw_script *draft,
                          const struct spw_graph *still_read)
{
    struct spw_script *const formers[] = {recorder->draft, recorder->overtaken};

    pthread_mutex_lock(&recorder->program->plan_lock);
    recorder->draft = draft;
    pthread_mutex_unlock(&recorder->program->plan_lock);
    recorder->overtaken = NULL;
    for (size_t i = 0; i < SPW_COUNT(formers); i++)
        if (formers[i] && &formers[i]->graph == still_read)
            recorder->overtaken = formers[i];
        else
            spw_script_free(formers[i]);
}

void spw_recorder_approve(struct spw_recorder *recorder)
{
    struct spw_replanner *replanner = recorder->program->replanner;

    recorder->miss_count = recorder->stray_count = recorder->unproven_count = 0;
    if (recorder->draft && spw_replanner_has_failed(replanner)) {
        spw_replanner_excuse(replanner);
        replace_draft(recorder, NULL, NULL);
    }
}

void spw_recorder_review(struct spw_recorder *recorder)
{
    struct spw_replanner *replanner = recorder->program->replanner;
    struct spw_script *script = recorder->script, *draft;
    uint64_t *step_ns = recorder->timekeeper.samples_ns.items;
    bool has_failed = spw_replanner_has_failed(replanner);
    bool is_awaited = recorder->draft && !has_failed;
    const struct spw_graph *still_read;

    /* A frozen plan cannot keep more, so a late read has only had its iteration run again. */
    if (spw_replanner_counts(replanner).is_frozen) {
        if (script)
            script->late_reads = recorder->journal.late_reads;
        recorder->stray_count = 0;
        return;
    }
    bool has_strayed = 2 * (uint64_t)recorder->steps_in_order < recorder->journal.steps;
    recorder->stray_count = has_strayed ? recorder->stray_count + 1 : 0;
    if (!wants_plan(recorder, is_awaited))
        return;

    /* Steps that went by a plan may not have been timed. */
    for (size_t i = 0; script && i < spw_min(recorder->journal.steps, script->graph.steps.count);
         i++)
        step_ns[i] = step_ns[i] ? step_ns[i] : script->graph.steps.items[i].duration_ns;
    /* It may be the room for larger sizes that did not fit. */
    const struct spw_script *earlier = is_awaited ? recorder->draft : script;
    if (spw_script_write(&recorder->journal, step_ns, has_failed ? NULL : earlier, &draft))
        return;
    if (!spw_replanner_commission(replanner, &draft->graph, &still_read)) {
        spw_script_free(draft);
        return;
    }
    /* An awaited plan that was only too small has had no chance to prove itself. */
    recorder->unproven_count += !is_awaited || is_erratic(recorder) ||
                                !has_outgrown(recorder, recorder->draft, recorder->draft_verdict);
    recorder->miss_count = 0;
    replace_draft(recorder, draft, still_read);
}
