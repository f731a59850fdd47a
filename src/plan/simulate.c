#include "plan/simulate.h"

#include <stdlib.h>

#include "base/heap.h"
#include "plan/progress.h"

/*
 * A link serves one job at a time: a copy, or the chunk of a staged copy that is in a slot. As in
 * the mover, a job whose turn is earlier overtakes a copy between chunks.
 */

#define OVERTAKING_BYTES (4 * SPW_MIB)

/* The mover has more slots and smaller ones, but this many keep a link as busy. */
enum { SLOTS_EACH_WAY = 4, WAYS = 2, SLOTS = WAYS * SLOTS_EACH_WAY };

/* Past this many in an iteration, a trial that nobody observes takes larger chunks. */
enum { MOST_CHUNKS = 1 << 18 };

enum { LEAST_ITERATIONS = 3 };

struct link {
    struct spw_heap ready;
    uint32_t job; /* an op's number, a slot's past those, or SPW_NONE */
    uint64_t key, size_bytes;
    struct spw_span span;
};

struct slot {
    uint32_t op; /* SPW_NONE if it is idle */
    uint64_t key, offset_bytes, size_bytes;
    bool is_full;
};

struct copy {
    uint64_t issued_bytes, moved_bytes;
};

struct simulator {
    const struct spw_schedule *schedule;
    const struct spw_machine *machine;
    struct spw_audience audience;
    struct spw_span *spans;
    struct spw_progress progress;
    struct copy *copies; /* by op */
    struct link links[SPW_LINKS];
    struct slot slots[SLOTS];
    struct spw_heap staged[WAYS]; /* copies with chunks still to issue: up, then down */
    struct spw_heap endings;      /* of ops, by time */
    uint64_t chunk_bytes, now_ns, step_start_ns;
    uint32_t op_count, next_step;
};

static struct link *link_between(struct simulator *simulator, enum spw_tier from, enum spw_tier to)
{
    enum spw_link link = spw_route_link(from, to);
    bool shares = link == SPW_LINK_DISK_WRITE && simulator->machine->is_half_duplex;

    return &simulator->links[shares ? SPW_LINK_DISK_READ : link];
}

static void note_time(struct simulator *simulator, uint32_t op, bool is_start)
{
    if (simulator->spans && simulator->progress.ops[op].finished == 1)
        *(is_start ? &simulator->spans[op].start_ns : &simulator->spans[op].end_ns) =
            simulator->now_ns;
}

static void try_start(struct simulator *simulator, uint32_t index)
{
    const struct spw_schedule *schedule = simulator->schedule;
    const struct spw_op *op = &schedule->ops.items[index];

    if (!spw_op_is_copy(op) && op->step != simulator->next_step)
        return;
    if (!spw_progress_try_start(&simulator->progress, index))
        return;
    note_time(simulator, index, true);
    if (!spw_op_is_copy(op)) {
        simulator->step_start_ns = simulator->now_ns;
        spw_heap_push(
            &simulator->endings,
            simulator->now_ns + spw_step_ns(simulator->machine, schedule->graph, op->step), index);
        return;
    }
    simulator->copies[index] = (struct copy){0};
    spw_heap_push(spw_route_is_staged(op->from.tier, op->to.tier)
                      ? &simulator->staged[op->to.tier == SPW_TIER_DISK]
                      : &link_between(simulator, op->from.tier, op->to.tier)->ready,
                  1 + simulator->progress.ops[index].finished * simulator->op_count + op->turn,
                  index);
}

static void finish(struct simulator *simulator, uint32_t index)
{
    const struct spw_schedule *schedule = simulator->schedule;
    const struct spw_op *op = &schedule->ops.items[index];

    if (simulator->audience.observe && !spw_op_is_copy(op))
        spw_tell_step(&simulator->audience, op->step, simulator->progress.ops[index].finished,
                      (struct spw_span){simulator->step_start_ns, simulator->now_ns});
    note_time(simulator, index, false);
    spw_progress_finish(&simulator->progress, index);
    if (spw_op_is_copy(op))
        try_start(simulator, index);
    else if (++simulator->next_step < schedule->graph->steps.count)
        try_start(simulator, schedule->step_ops[simulator->next_step]);
    for (uint32_t i = 0; i < op->successor_count; i++)
        try_start(simulator, schedule->successors[op->first_successor + i]);
}

static struct slot *slot_of(struct simulator *simulator, uint32_t job)
{
    return job < simulator->op_count ? NULL : &simulator->slots[job - simulator->op_count];
}

struct leg {
    uint32_t op;
    enum spw_tier from, to;
};

static struct leg leg_of(struct simulator *simulator, uint32_t job)
{
    const struct slot *slot = slot_of(simulator, job);
    uint32_t index = slot ? slot->op : job;
    const struct spw_op *op = &simulator->schedule->ops.items[index];

    return (struct leg){index, slot && slot->is_full ? SPW_TIER_HOST : op->from.tier,
                        slot && !slot->is_full ? SPW_TIER_HOST : op->to.tier};
}

/* The device's links take a slot's chunk at once, whatever its turn. */
static void queue_slot(struct simulator *simulator, struct slot *slot)
{
    uint32_t job = simulator->op_count + (uint32_t)(slot - simulator->slots);
    struct leg leg = leg_of(simulator, job);
    bool meets_disk = leg.from == SPW_TIER_DISK || leg.to == SPW_TIER_DISK;

    spw_heap_push(&link_between(simulator, leg.from, leg.to)->ready, meets_disk ? slot->key : 0,
                  job);
}

static void fill_slots(struct simulator *simulator, size_t way)
{
    struct spw_heap *waiting = &simulator->staged[way];

    for (size_t i = 0; waiting->count && i < SLOTS_EACH_WAY; i++) {
        struct slot *slot = &simulator->slots[way * SLOTS_EACH_WAY + i];
        if (slot->op != SPW_NONE)
            continue;

        struct spw_keyed first = waiting->entries[0];
        struct copy *copy = &simulator->copies[first.index];
        uint64_t left_bytes =
            simulator->schedule->ops.items[first.index].size_bytes - copy->issued_bytes;
        *slot = (struct slot){first.index, first.key, copy->issued_bytes,
                              .size_bytes = spw_min(left_bytes, simulator->chunk_bytes)};
        copy->issued_bytes += slot->size_bytes;
        if (slot->size_bytes == left_bytes)
            spw_heap_pop(waiting);
        queue_slot(simulator, slot);
    }
}

/* Starts the link's next job, or else cuts its copy short if another should go first. */
static void serve(struct simulator *simulator, struct link *link)
{
    const struct spw_machine *machine = simulator->machine;
    bool is_idle = link->job == SPW_NONE;

    if (!link->ready.count ||
        (!is_idle && (spw_heap_least(&link->ready) >= link->key || slot_of(simulator, link->job))))
        return;
    if (is_idle) {
        struct spw_keyed next = spw_heap_pop(&link->ready);
        const struct slot *slot = slot_of(simulator, next.index);

        link->job = next.index;
        link->key = next.key;
        link->span.start_ns = simulator->now_ns;
        link->size_bytes = slot ? slot->size_bytes
                                : simulator->schedule->ops.items[next.index].size_bytes -
                                      simulator->copies[next.index].moved_bytes;
    }
    struct leg leg = leg_of(simulator, link->job);
    enum spw_link kind = spw_route_link(leg.from, leg.to);
    if (!is_idle) {
        double sent_bytes = (double)(simulator->now_ns - link->span.start_ns) * 1e-9 *
                            (double)machine->bytes_per_s[kind];

        link->size_bytes =
            spw_min(link->size_bytes, spw_align_up((uint64_t)sent_bytes + 1, OVERTAKING_BYTES));
    }
    link->span.end_ns = spw_max(
        simulator->now_ns, link->span.start_ns + spw_link_time_ns(machine, kind, link->size_bytes));
}

static void tell_leg(struct simulator *simulator, const struct link *link, struct leg leg)
{
    const struct slot *slot = slot_of(simulator, link->job);
    uint64_t skipped_bytes = slot ? slot->offset_bytes : simulator->copies[leg.op].moved_bytes;
    struct spw_event event =
        spw_copy_event(&simulator->audience, &simulator->schedule->ops.items[leg.op],
                       simulator->progress.ops[leg.op].finished, link->span);

    event.size_bytes = link->size_bytes;
    event.offset_bytes += skipped_bytes;
    event.from_offset_bytes += skipped_bytes;
    event.to_offset_bytes += skipped_bytes;
    event.from = leg.from;
    event.to = leg.to;
    if (slot)
        *(slot->is_full ? &event.from_offset_bytes : &event.to_offset_bytes) =
            (uint64_t)(slot - simulator->slots) * simulator->chunk_bytes;
    simulator->audience.observe(simulator->audience.context, &event);
}

static uint64_t delay_ns(const struct spw_machine *machine, const struct spw_op *op)
{
    enum spw_link link = spw_route_link(op->from.tier, op->to.tier);
    uint64_t tail_bytes = spw_min(op->size_bytes, machine->tail_bytes[link]);
    uint64_t total_ns = machine->latency_ns[link] + spw_link_time_ns(machine, link, tail_bytes);

    if (spw_route_is_staged(op->from.tier, op->to.tier))
        total_ns += machine->latency_ns[spw_route_device_link(op->to.tier)];
    return total_ns;
}

static void end_job(struct simulator *simulator, struct link *link)
{
    struct slot *slot = slot_of(simulator, link->job);
    struct leg leg = leg_of(simulator, link->job);
    const struct spw_op *op = &simulator->schedule->ops.items[leg.op];

    if (simulator->audience.observe)
        tell_leg(simulator, link, leg);
    link->job = SPW_NONE;
    if (slot && !slot->is_full) {
        slot->is_full = true;
        queue_slot(simulator, slot);
        return;
    }
    if (slot)
        slot->op = SPW_NONE;
    if ((simulator->copies[leg.op].moved_bytes += link->size_bytes) == op->size_bytes)
        spw_heap_push(&simulator->endings, simulator->now_ns + delay_ns(simulator->machine, op),
                      leg.op);
    else if (!slot)
        spw_heap_push(&link->ready, link->key, leg.op);
}

/* Ends one op if any is due. Only then do the links choose, so that they know all that is ready. */
static void advance(struct simulator *simulator)
{
    uint64_t next_ns = spw_heap_least(&simulator->endings);

    if (next_ns == simulator->now_ns) {
        finish(simulator, spw_heap_pop(&simulator->endings).index);
        return;
    }
    for (size_t way = 0; way < WAYS; way++)
        fill_slots(simulator, way);
    for (struct link *link = simulator->links; link < simulator->links + SPW_LINKS; link++) {
        serve(simulator, link);
        if (link->job != SPW_NONE)
            next_ns = spw_min(next_ns, link->span.end_ns);
    }
    simulator->now_ns = next_ns;
    for (struct link *link = simulator->links; link < simulator->links + SPW_LINKS; link++)
        if (link->job != SPW_NONE && link->span.end_ns == next_ns)
            end_job(simulator, link);
}

static uint64_t run_iteration(struct simulator *simulator)
{
    uint64_t start_ns = simulator->now_ns;

    simulator->progress.begun++;
    simulator->next_step = 0;
    for (uint32_t i = 0; i < simulator->op_count; i++)
        try_start(simulator, i);
    while (simulator->next_step < simulator->schedule->graph->steps.count)
        advance(simulator);
    return simulator->now_ns - start_ns;
}

static uint64_t choose_chunk_bytes(const struct simulator *simulator)
{
    uint64_t chunk_bytes = spw_max(simulator->machine->staging_bytes / SLOTS, SPW_SECTOR_BYTES);
    uint64_t staged_bytes = 0;

    for (uint32_t i = 0; !simulator->audience.observe && i < simulator->op_count; i++) {
        const struct spw_op *op = &simulator->schedule->ops.items[i];

        staged_bytes += spw_route_is_staged(op->from.tier, op->to.tier) ? op->size_bytes : 0;
    }
    return spw_max(chunk_bytes, staged_bytes / MOST_CHUNKS);
}

static void run_trial(struct simulator *simulator, struct spw_keyed *entries,
                      struct spw_trial *trial)
{
    size_t heap_size = simulator->op_count + SLOTS;
    uint32_t last_timed = (uint32_t)spw_max(trial->iterations - 1, LEAST_ITERATIONS) - 1;

    for (size_t i = 0; i < SPW_LINKS; i++, entries += heap_size)
        simulator->links[i] = (struct link){{.entries = entries}, .job = SPW_NONE};
    for (size_t i = 0; i < WAYS; i++, entries += heap_size)
        simulator->staged[i].entries = entries;
    simulator->endings.entries = entries;
    for (size_t i = 0; i < SLOTS; i++)
        simulator->slots[i].op = SPW_NONE;
    for (size_t i = 0; trial->spans && i < simulator->op_count; i++)
        trial->spans[i] = (struct spw_span){UINT64_MAX, UINT64_MAX};
    simulator->chunk_bytes = choose_chunk_bytes(simulator);

    if (trial->observe)
        spw_tell_places(&simulator->audience);
    trial->iteration_ns = 0;
    for (uint32_t i = 0; i < trial->iterations; i++) {
        uint64_t iteration_ns = run_iteration(simulator);

        if (i && i <= last_timed)
            trial->iteration_ns = spw_max(trial->iteration_ns, iteration_ns);
    }
}

int spw_simulate_trial(const struct spw_schedule *schedule, const struct spw_machine *machine,
                       struct spw_trial *trial)
{
    struct spw_keyed *entries =
        spw_allocate((SPW_LINKS + WAYS + 1) * (schedule->ops.count + SLOTS), sizeof *entries);
    struct simulator simulator = {
        .schedule = schedule,
        .machine = machine,
        .audience = {trial->observe, trial->context, schedule, machine->staging_bytes},
        .spans = trial->spans,
        .copies = spw_allocate(schedule->ops.count, sizeof *simulator.copies),
        .op_count = (uint32_t)schedule->ops.count,
    };
    int status =
        entries && simulator.copies ? spw_progress_init(&simulator.progress, schedule) : -ENOMEM;

    if (!status)
        run_trial(&simulator, entries, trial);
    spw_progress_free(&simulator.progress);
    free(simulator.copies);
    free(entries);
    return status;
}

int spw_simulate(const struct spw_schedule *schedule, const struct spw_machine *machine,
                 uint64_t *iteration_ns)
{
    struct spw_trial trial = {.iterations = LEAST_ITERATIONS};
    int status = spw_simulate_trial(schedule, machine, &trial);

    *iteration_ns = trial.iteration_ns;
    return status;
}
