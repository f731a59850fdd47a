#include "layout/portfolio.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/relay.h"
#include "base/tree.h"
#include "layout/search.h"
#include "layout/tactic.h"

enum {
    TACTIC_COUNT = 4,
    ROTA_LENGTH = 8,
    HOPEFUL_ROUNDS = 8,
    MAX_BUSY_PIECES = 1 << 20, /* over all turns under way, to bound their memory */
    TURN_STEPS_PER_PIECE = 3000,
    MIN_TURN_STEPS = 100000,
};

typedef const struct spw_tactic *const rota[ROTA_LENGTH];

static rota rota_to_fit = {
    &spw_search_for_goal, &spw_search_for_goal, &spw_search_for_goal, &spw_squeaky_wheel,
    &spw_search_for_goal, &spw_search_for_goal, &spw_search_for_goal, &spw_repair,
};
static rota rota_to_lower = {
    &spw_search_for_goal,  &spw_squeaky_wheel,   &spw_search_downwards, &spw_repair,
    &spw_search_downwards, &spw_search_for_goal, &spw_search_downwards, &spw_repair,
};
static rota rota_for_large = {
    &spw_squeaky_wheel, &spw_squeaky_wheel, &spw_repair, &spw_squeaky_wheel,
    &spw_squeaky_wheel, &spw_squeaky_wheel, &spw_repair, &spw_squeaky_wheel,
};

/* A part that was above the goal. */
struct entry {
    struct spw_part *part;
    struct spw_node by_height;
    uint32_t piece_count;
    unsigned turns_under_way;
};

/* Keeps one tactic's work on one part from turn to turn. */
struct seat {
    struct spw_turn turn;
    const struct spw_tactic *tactic;
    struct entry *entry;
    bool is_taken;
    uint64_t start_steps, granted_steps;
    int status;
};

struct portfolio {
    struct spw_effort *effort;
    struct entry *entries;
    size_t entry_count, next_newcomer;
    struct spw_tree by_height;
    struct seat *seats; /* enough for every turn under way to have any tactic */
    struct seat *seat_of[SPW_MAX_RELAY_LAG]; /* by job, modulo the lag */
    unsigned seat_count, lag;
    uint32_t most_pieces;
    uint64_t granted_steps; /* to the turns under way */
    struct spw_random seeds;
    int status;
};

static void leave(struct seat *seat)
{
    if (seat->turn.state)
        seat->tactic->forget(seat->turn.state);
    seat->turn.state = NULL;
}

static struct entry *highest(const struct portfolio *portfolio)
{
    return SPW_CONTAINER(spw_tree_last(&portfolio->by_height), struct entry, by_height);
}

/* The next part that has had no turn of its own and needs one, or NULL. */
static struct entry *next_newcomer(struct portfolio *portfolio)
{
    while (portfolio->next_newcomer < portfolio->entry_count) {
        struct entry *entry = &portfolio->entries[portfolio->next_newcomer++];

        if (entry != highest(portfolio) &&
            spw_part_top(entry->part) > spw_effort_goal(portfolio->effort))
            return entry;
    }
    return NULL;
}

static const struct spw_tactic *choose_tactic(const struct portfolio *portfolio,
                                              const struct entry *entry, uint64_t job)
{
    uint64_t round = job / ROTA_LENGTH;

    if (entry->piece_count > SPW_MAX_SEARCHED_PIECES)
        return rota_for_large[job % ROTA_LENGTH];
    /* A capacity that resists may be missed, and then the lowest layout is the next best thing. */
    if (portfolio->effort->capacity_bytes && (round < HOPEFUL_ROUNDS || round % 2))
        return rota_to_fit[job % ROTA_LENGTH];
    return rota_to_lower[job % ROTA_LENGTH];
}

/* The tactic's first free seat, so that one search goes deep before a second one starts. */
static struct seat *take_seat(struct portfolio *portfolio, const struct spw_tactic *tactic)
{
    struct seat *seat = portfolio->seats;

    while (seat->tactic && (seat->tactic != tactic || seat->is_taken))
        seat++;
    if (!seat->tactic) {
        seat->tactic = tactic;
        seat->turn.meter.alarm = &portfolio->effort->alarm;
        seat->turn.random.state = spw_random_next(&portfolio->seeds);
        seat->turn.offsets = spw_allocate(portfolio->most_pieces, sizeof *seat->turn.offsets);
        seat->status = seat->turn.offsets ? 0 : -ENOMEM;
        portfolio->seat_count++;
    }
    seat->is_taken = true;
    return seat;
}

/* A tactic that ran over has that much less now, and none gets what is promised to others. */
static void grant_work(struct portfolio *portfolio, struct seat *seat)
{
    struct spw_turn *turn = &seat->turn;
    uint64_t left_steps = portfolio->effort->limit_steps - portfolio->effort->steps;
    uint64_t full_steps =
        spw_max(TURN_STEPS_PER_PIECE * (uint64_t)seat->entry->piece_count, MIN_TURN_STEPS);
    uint64_t owed_steps = spw_excess(turn->meter.steps, turn->until_steps);

    seat->start_steps = turn->meter.steps;
    seat->granted_steps = spw_min(spw_excess(full_steps, owed_steps),
                                  spw_excess(left_steps, portfolio->granted_steps));
    portfolio->granted_steps += seat->granted_steps;
    turn->until_steps =
        turn->meter.steps + seat->granted_steps - spw_excess(owed_steps, full_steps);
    turn->meter.limit_steps = turn->meter.steps + spw_min(left_steps, INT64_MAX);
}

static void prepare_turn(void *context, uint64_t job)
{
    struct portfolio *portfolio = context;
    /* Each part gets an early try at the goal. It may be done at once, or prove the goal wrong. */
    struct entry *newcomer =
        job % 2 || highest(portfolio)->turns_under_way ? next_newcomer(portfolio) : NULL;
    struct entry *entry = newcomer ? newcomer : highest(portfolio);
    struct seat *seat = take_seat(portfolio, choose_tactic(portfolio, entry, newcomer ? 0 : job));
    const struct spw_part *part = entry->part;
    struct spw_turn *turn = &seat->turn;

    portfolio->seat_of[job % portfolio->lag] = seat;
    if (seat->entry != entry) {
        leave(seat);
        seat->entry = entry;
        turn->problem = &part->problem;
        turn->height_bytes = UINT64_MAX;
        turn->until_steps = turn->meter.steps;
    }
    if (!seat->status && part->height_bytes < turn->height_bytes) {
        memcpy(turn->offsets, part->offsets, part->problem.item_count * sizeof *turn->offsets);
        turn->height_bytes = part->height_bytes;
    }
    turn->goal_bytes = spw_effort_goal(portfolio->effort) - part->base_bytes;
    turn->proved_bytes = portfolio->effort->proved_bytes - part->base_bytes;
    grant_work(portfolio, seat);
    entry->turns_under_way++;
}

static void play_turn(void *context, uint64_t job)
{
    const struct portfolio *portfolio = context;
    struct seat *seat = portfolio->seat_of[job % portfolio->lag];

    if (!seat->status && seat->granted_steps)
        seat->status = seat->tactic->play(&seat->turn);
}

static void rank(struct portfolio *portfolio, struct entry *entry)
{
    spw_tree_insert(&portfolio->by_height, &entry->by_height, spw_part_top(entry->part),
                    (uint64_t)(entry - portfolio->entries));
}

static void take_results(struct portfolio *portfolio, const struct seat *seat)
{
    struct spw_effort *effort = portfolio->effort;
    struct entry *entry = seat->entry;

    if (seat->turn.height_bytes < entry->part->height_bytes) {
        spw_tree_remove(&portfolio->by_height, &entry->by_height);
        spw_part_offer(entry->part, seat->turn.offsets);
        rank(portfolio, entry);
    }
    effort->proved_bytes =
        spw_max(effort->proved_bytes, entry->part->base_bytes + seat->turn.proved_bytes);
}

static bool is_settled(const struct portfolio *portfolio)
{
    const struct spw_effort *effort = portfolio->effort;

    return !portfolio->entry_count ||
           spw_part_top(highest(portfolio)->part) <= spw_effort_goal(effort) ||
           (effort->capacity_bytes && effort->proved_bytes > effort->capacity_bytes);
}

static bool finish_turn(void *context, uint64_t job)
{
    struct portfolio *portfolio = context;
    struct spw_effort *effort = portfolio->effort;
    struct seat *seat = portfolio->seat_of[job % portfolio->lag];

    take_results(portfolio, seat);
    seat->is_taken = false;
    seat->entry->turns_under_way--;
    effort->steps += seat->turn.meter.steps - seat->start_steps;
    portfolio->granted_steps -= seat->granted_steps;
    portfolio->status =
        seat->status == -EINTR && effort->steps >= effort->limit_steps ? 0 : seat->status;
    if (!seat->status && !is_settled(portfolio) && effort->steps < effort->limit_steps) {
        if (!spw_alarm_rings(&effort->alarm))
            return true;
        portfolio->status = -EINTR;
    }
    atomic_store(&effort->alarm.finished, true);
    return false;
}

static void enter_parts(struct portfolio *portfolio, struct spw_parts *parts)
{
    for (size_t i = 0; i < parts->list.count; i++) {
        struct spw_part *part = &parts->list.items[i];

        if (spw_part_top(part) > spw_effort_goal(portfolio->effort)) {
            struct entry *entry = &portfolio->entries[portfolio->entry_count++];

            entry->part = part;
            entry->piece_count = spw_problem_piece_count(&part->problem);
            portfolio->most_pieces = (uint32_t)spw_max(portfolio->most_pieces, entry->piece_count);
            rank(portfolio, entry);
        }
    }
}

static int hold_relay(struct portfolio *portfolio)
{
    unsigned threads = portfolio->effort->thread_count;
    unsigned most_turns = (unsigned)spw_max(MAX_BUSY_PIECES / portfolio->most_pieces, 2);

    /* With a second turn ready for each thread, none waits for a slow one to be finished. */
    portfolio->lag = (unsigned)spw_min(threads == 1 ? 1 : 2 * threads, most_turns);
    portfolio->seats =
        spw_allocate(TACTIC_COUNT * (size_t)portfolio->lag, sizeof *portfolio->seats);
    if (!portfolio->seats)
        return -ENOMEM;
    spw_relay_run(&(struct spw_relay){prepare_turn, play_turn, finish_turn, portfolio,
                                      portfolio->lag, (unsigned)spw_min(threads, portfolio->lag)});

    for (unsigned i = 0; i < portfolio->seat_count; i++) {
        struct seat *seat = &portfolio->seats[i];

        /* If time decided where it stopped, the turns that were under way may as well count. */
        if (portfolio->status == -EINTR)
            take_results(portfolio, seat);
        leave(seat);
        free(seat->turn.offsets);
    }
    free(portfolio->seats);
    return portfolio->status == -ENOMEM ? spw_fail_memory() : 0;
}

int spw_improve_parts(struct spw_parts *parts, struct spw_effort *effort)
{
    struct portfolio portfolio = {
        .effort = effort,
        .entries = spw_allocate(parts->list.count, sizeof *portfolio.entries),
        .seeds = {effort->seed},
    };
    if (!portfolio.entries)
        return -ENOMEM;

    enter_parts(&portfolio, parts);
    int status =
        is_settled(&portfolio) || spw_alarm_rings(&effort->alarm) ? 0 : hold_relay(&portfolio);
    free(portfolio.entries);
    return status;
}
