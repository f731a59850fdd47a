#include "plan/bound.h"

#include <math.h>
#include <stdlib.h>

#include "plan/summit.h"

/*
 * Take any stretch from the end of one step to the start of a later one, and the tiers above a
 * link. At its start they hold the first step's tensors, so of these and of all that the stretch
 * goes on to read, whatever exceeds their room must come in during the stretch. At its end they
 * hold the last step's, so of these and of all that was written meanwhile and is still needed,
 * the excess must have gone out. Each stretch thus has a least length. The bound is the longest
 * chain of stretches and steps that makes one lap of the iteration.
 */

#define LONGEST_NS 1e18

/* The device's two links, the disk's two, and both of those at once if they share their time. */
enum { MOST_GATES = SPW_LINKS + 1 };

struct gate {
    enum spw_link link;
    double in_ns_per_byte, out_ns_per_byte, room_bytes;
    /* By the place in the lap where a stretch starts: the earliest that it could end now. */
    struct spw_summit ends_ns;
    double all_ends_ns; /* counts towards each of those */
};

/* Places in the lap count from 1 here, so that 0 is none. */
struct trail {
    uint32_t used_at;
    uint32_t written_at; /* if those bytes are still needed */
};

/* Of the longest chain up to a step. */
struct chain {
    double stall_ns[SPW_LINKS];
};

struct lap {
    const struct spw_graph *graph;
    const struct spw_machine *machine;
    bool *is_needed_after; /* by use */
    struct trail *trails;  /* by tensor */
    struct chain *chains;  /* by place */
    struct gate gates[MOST_GATES];
    size_t gate_count;
    double busy_ns; /* the steps so far */
};

static double total_stall_ns(const struct chain *chain)
{
    double total_ns = 0;

    for (int link = 0; link < SPW_LINKS; link++)
        total_ns += chain->stall_ns[link];
    return total_ns;
}

static bool is_carried_over(const struct spw_graph_tensor *tensor)
{
    return spw_kind_is_lasting(tensor->kind) && tensor->starts_with_read;
}

/* What the caller's memory holds never has to meet the disk. */
static double gated_bytes(const struct lap *lap, const struct gate *gate, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &lap->graph->tensors.items[index];
    bool is_callers = tensor->kind == SPW_TENSOR_INPUT || tensor->lender == SPW_LENDER_MEMORY;

    return is_callers && gate->link >= SPW_LINK_DISK_READ ? 0 : (double)tensor->size_bytes;
}

static double excess_bytes(const struct lap *lap, const struct gate *gate,
                           const struct spw_graph_step *step)
{
    double size_bytes = 0;

    for (uint32_t use = step->first_use; use < step->first_use + step->use_count; use++)
        size_bytes += gated_bytes(lap, gate, lap->graph->uses.items[use].tensor);
    return size_bytes - gate->room_bytes;
}

/* Counts a tensor's latest write, with a sign, in the stretches that start no later than that. */
static void count_write(struct lap *lap, uint32_t tensor, double sign)
{
    uint32_t written_at = lap->trails[tensor].written_at;

    for (struct gate *gate = lap->gates; written_at && gate < lap->gates + lap->gate_count;
         gate++) {
        double time_ns = sign * gated_bytes(lap, gate, tensor) * gate->out_ns_per_byte;

        gate->all_ends_ns += time_ns;
        spw_summit_add(&gate->ends_ns, written_at, -time_ns);
    }
}

/* Lengthens the chain at `place` to one that stalls for `link` from `start` on, if that is more. */
static void consider(struct lap *lap, size_t start, size_t place, enum spw_link link, double end_ns)
{
    double stall_ns = end_ns - lap->busy_ns;

    if (stall_ns <= total_stall_ns(&lap->chains[place]))
        return;
    lap->chains[place] = lap->chains[start];
    lap->chains[place].stall_ns[link] += stall_ns - total_stall_ns(&lap->chains[start]);
}

/* Ends the stretches at a step. Gives the bytes of the inputs that it is the first to read. */
static double begin_step(struct lap *lap, uint32_t index, uint32_t place)
{
    const struct spw_graph_step *step = &lap->graph->steps.items[index];
    double input_bytes = 0;

    for (uint32_t i = 0; i < step->use_count; i++) {
        const struct spw_use *use = &lap->graph->uses.items[step->first_use + i];
        const struct spw_graph_tensor *tensor = &lap->graph->tensors.items[use->tensor];
        bool is_new = use->reads && tensor->kind == SPW_TENSOR_INPUT && tensor->first_step == index;

        input_bytes += is_new ? (double)tensor->size_bytes : 0;
        count_write(lap, use->tensor, -1);
        for (struct gate *gate = lap->gates; use->reads && gate < lap->gates + lap->gate_count;
             gate++)
            spw_summit_add(&gate->ends_ns, is_new ? 0 : lap->trails[use->tensor].used_at,
                           gated_bytes(lap, gate, use->tensor) * gate->in_ns_per_byte);
    }
    lap->chains[place] = lap->chains[place - 1];
    for (struct gate *gate = lap->gates; gate < lap->gates + lap->gate_count; gate++)
        consider(lap, spw_summit_place(&gate->ends_ns), place, gate->link,
                 spw_summit_greatest(&gate->ends_ns) + gate->all_ends_ns +
                     excess_bytes(lap, gate, step) * gate->out_ns_per_byte);
    return input_bytes;
}

/* Starts a stretch at the end of a step. */
static void end_step(struct lap *lap, uint32_t index, uint32_t place)
{
    const struct spw_graph *graph = lap->graph;
    const struct spw_graph_step *step = &graph->steps.items[index];
    double now_ns = lap->busy_ns + total_stall_ns(&lap->chains[place]);

    for (struct gate *gate = lap->gates; gate < lap->gates + lap->gate_count; gate++)
        spw_summit_append(&gate->ends_ns, now_ns - gate->all_ends_ns +
                                              excess_bytes(lap, gate, step) * gate->in_ns_per_byte);
    for (uint32_t use = step->first_use; use < step->first_use + step->use_count; use++) {
        struct trail *trail = &lap->trails[graph->uses.items[use].tensor];

        trail->used_at = place + 1;
        if (graph->uses.items[use].writes || !lap->is_needed_after[use])
            trail->written_at = lap->is_needed_after[use] ? place + 1 : 0;
        count_write(lap, graph->uses.items[use].tensor, 1);
    }
    for (uint32_t i = 0; index + 1 == graph->steps.count && i < graph->tensors.count; i++) {
        if (!is_carried_over(&graph->tensors.items[i])) {
            count_write(lap, i, -1);
            lap->trails[i].written_at = 0;
        }
    }
}

/* The longest chain from the end of one step to its end in the next iteration. */
static struct chain run_lap(struct lap *lap, uint32_t first_step)
{
    uint32_t step_count = (uint32_t)lap->graph->steps.count, turn = step_count - 1 - first_step;
    double input_ns_per_byte = 1e9 / (double)lap->machine->bytes_per_s[SPW_LINK_TO_DEVICE];
    double inputs_ns = 0; /* they are supplied at `turn`, where the iteration ends */

    for (size_t i = 0; i < lap->graph->tensors.count; i++)
        lap->trails[i] = (struct trail){0};
    for (struct gate *gate = lap->gates; gate < lap->gates + lap->gate_count; gate++) {
        spw_summit_clear(&gate->ends_ns);
        gate->all_ends_ns = 0;
    }
    lap->busy_ns = 0;
    end_step(lap, first_step, 0);
    for (uint32_t place = 1; place <= step_count; place++) {
        uint32_t step = (first_step + place) % step_count;

        if (!step)
            inputs_ns = lap->busy_ns + total_stall_ns(&lap->chains[turn]);
        inputs_ns += begin_step(lap, step, place) * input_ns_per_byte;
        if (place > turn)
            consider(lap, turn, place, SPW_LINK_TO_DEVICE, inputs_ns);
        lap->busy_ns += (double)spw_step_ns(lap->machine, lap->graph, step);
        end_step(lap, step, place);
    }
    return lap->chains[step_count];
}

struct survey {
    uint32_t fullest_step, longest_step;
    uint64_t peak_bytes, const_bytes, ideal_ns;
};

/* Goes backwards, to fill in `is_needed_after`. `is_live` is scratch space, by tensor. */
static struct survey survey_program(const struct lap *lap, bool *is_live)
{
    const struct spw_graph *graph = lap->graph;
    struct survey survey = {0};
    uint64_t live_bytes = 0;

    for (uint32_t i = 0; i < graph->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph->tensors.items[i];

        is_live[i] = spw_graph_has_home(graph, i);
        live_bytes += is_live[i] ? tensor->size_bytes : 0;
        survey.const_bytes +=
            is_live[i] && tensor->kind == SPW_TENSOR_CONST ? tensor->size_bytes : 0;
    }
    for (uint32_t index = (uint32_t)graph->steps.count; index--;) {
        const struct spw_graph_step *step = &graph->steps.items[index];
        uint64_t born_bytes = 0, step_ns = spw_step_ns(lap->machine, graph, index);

        for (uint32_t i = step->first_use; i < step->first_use + step->use_count; i++) {
            const struct spw_use *use = &graph->uses.items[i];
            const struct spw_graph_tensor *tensor = &graph->tensors.items[use->tensor];

            lap->is_needed_after[i] = is_live[use->tensor];
            live_bytes += is_live[use->tensor] ? 0 : tensor->size_bytes;
            is_live[use->tensor] =
                use->reads && (tensor->kind != SPW_TENSOR_INPUT || tensor->first_step != index);
            born_bytes += is_live[use->tensor] ? 0 : tensor->size_bytes;
        }
        if (live_bytes > survey.peak_bytes) {
            survey.peak_bytes = live_bytes;
            survey.fullest_step = index;
        }
        if (step_ns > spw_step_ns(lap->machine, graph, survey.longest_step))
            survey.longest_step = index;
        live_bytes -= born_bytes;
        survey.ideal_ns += step_ns;
    }
    return survey;
}

/* The most of a tier that one frame can have, as frames share only their const tensors. */
static uint64_t room_bytes(const struct spw_machine *machine, enum spw_tier tier,
                           uint64_t const_bytes)
{
    uint64_t shared_bytes = spw_min(const_bytes, machine->budget_bytes[tier]);

    return shared_bytes + (machine->budget_bytes[tier] - shared_bytes) / machine->frame_count;
}

/* For the links below `room`, of which `in` is the first. */
static void add_gates(struct lap *lap, enum spw_link in, uint64_t room, bool is_half_duplex)
{
    double in_ns_per_byte = 1e9 / (double)lap->machine->bytes_per_s[in];
    double out_ns_per_byte = 1e9 / (double)lap->machine->bytes_per_s[in + 1];
    struct gate *gates = lap->gates;

    gates[lap->gate_count++] = (struct gate){in, in_ns_per_byte, .room_bytes = (double)room};
    gates[lap->gate_count++] =
        (struct gate){in + 1, .out_ns_per_byte = out_ns_per_byte, .room_bytes = (double)room};
    if (is_half_duplex)
        gates[lap->gate_count++] =
            (struct gate){in_ns_per_byte >= out_ns_per_byte ? in : in + 1, in_ns_per_byte,
                          out_ns_per_byte, .room_bytes = (double)room};
}

static int open_gates(struct lap *lap, struct survey survey)
{
    const struct spw_machine *machine = lap->machine;
    uint64_t room = 0;
    int status = 0;

    if (machine->compute_tier == SPW_TIER_DEVICE) {
        room = room_bytes(machine, SPW_TIER_DEVICE, survey.const_bytes);
        if (room < survey.peak_bytes)
            add_gates(lap, SPW_LINK_TO_DEVICE, room, false);
        room += machine->staging_bytes;
    }
    room += room_bytes(machine, SPW_TIER_HOST, survey.const_bytes);
    if (room < survey.peak_bytes)
        add_gates(lap, SPW_LINK_DISK_READ, room, machine->is_half_duplex);
    for (size_t i = 0; !status && i < lap->gate_count; i++)
        status = spw_summit_init(&lap->gates[i].ends_ns, lap->graph->steps.count + 1);
    return status;
}

/* A lap finds only the chains that include its first step, so it starts from the likeliest. */
static struct spw_bound run_laps(struct lap *lap, struct survey survey)
{
    const uint32_t first_steps[] = {(uint32_t)lap->graph->steps.count - 1, survey.fullest_step,
                                    survey.longest_step};
    struct chain longest = {0};
    enum spw_link link = 0;

    for (size_t i = 0; i < (lap->gate_count ? SPW_COUNT(first_steps) : 1); i++) {
        struct chain chain = run_lap(lap, first_steps[i]);

        if (total_stall_ns(&chain) > total_stall_ns(&longest))
            longest = chain;
    }
    for (enum spw_link other = 1; other < SPW_LINKS; other++)
        link = longest.stall_ns[other] > longest.stall_ns[link] ? other : link;

    uint64_t stall_ns = (uint64_t)fmin(total_stall_ns(&longest), LONGEST_NS);
    return (struct spw_bound){survey.ideal_ns + stall_ns, stall_ns ? link : SPW_LINKS};
}

int spw_find_bound(const struct spw_graph *graph, const struct spw_machine *machine,
                   struct spw_bound *bound)
{
    struct lap lap = {
        .graph = graph,
        .machine = machine,
        .is_needed_after = spw_allocate(graph->uses.count, sizeof *lap.is_needed_after),
        .trails = spw_allocate(graph->tensors.count, sizeof *lap.trails),
        .chains = spw_allocate(graph->steps.count + 1, sizeof *lap.chains),
    };
    bool *is_live = spw_allocate(graph->tensors.count, sizeof *is_live);
    int status = -ENOMEM;

    if (lap.is_needed_after && lap.trails && lap.chains && is_live) {
        struct survey survey = survey_program(&lap, is_live);

        status = open_gates(&lap, survey);
        if (!status)
            *bound = run_laps(&lap, survey);
    }
    for (size_t i = 0; i < lap.gate_count; i++)
        free(lap.gates[i].ends_ns.nodes);
    free(is_live);
    free(lap.chains);
    free(lap.trails);
    free(lap.is_needed_after);
    return status;
}
