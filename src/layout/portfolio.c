#include "layout/portfolio.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/relay.h"
#include "base/tree.h"
#include "layout/tactic.h"

enum {
    ROTA_LENGTH = 8,
    MAX_SEARCHED_PIECES = 4096,  /* a step of the exact search looks at every piece */
    MAX_SEATED_PIECES = 8 << 20, /* over all seats, to bound their memory */
    TURN_STEPS_PER_PIECE = 3000,
};

typedef const struct spw_tactic *const rota[ROTA_LENGTH];

static rota rota_to_fit = {
    &spw_search_for_goal, &spw_search_for_goal, &spw_search_for_goal, &spw_squeaky_wheel,
    &spw_search_for_goal, &spw_search_for_goal, &spw_search_for_goal, &spw_repair,
};
static rota rota_to_lower = {
    &spw_squeaky_wheel,    &spw_search_for_goal, &spw_search_downwards, &spw_repair,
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

/* Job n is a turn in seat n modulo their number. */
struct seat {
    struct spw_turn turn;
    const struct spw_tactic *tactic;
    struct entry *entry;
    uint64_t start_steps;
    int status;
};

struct portfolio {
    struct spw_effort *effort;
    struct entry *entries;
    size_t entry_count, next_spare;
    struct spw_tree by_height;
    struct seat *seats;
    unsigned seat_count;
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

/* The highest part. But while that is being worked on, each other one gets a first turn. */
static struct entry *choose_part(struct portfolio *portfolio)
{
    struct entry *chosen = highest(portfolio);

    while (chosen->turns_under_way && portfolio->next_spare < portfolio->entry_count) {
        struct entry *spare = &portfolio->entries[portfolio->next_spare++];

        if (spw_part_top(spare->part) > spw_effort_goal(portfolio->effort))
            return spare;
    }
    return chosen;
}

static const struct spw_tactic *choose_tactic(const struct portfolio *portfolio,
                                              const struct entry *entry, uint64_t job)
{
    job = job % portfolio->seat_count % ROTA_LENGTH;
    if (entry->piece_count > MAX_SEARCHED_PIECES)
        return rota_for_large[job];
    return portfolio->effort->capacity_bytes ? rota_to_fit[job] : rota_to_lower[job];
}

static void prepare_turn(void *context, uint64_t job)
{
    struct portfolio *portfolio = context;
    struct seat *seat = &portfolio->seats[job % portfolio->seat_count];
    struct entry *entry = choose_part(portfolio);
    const struct spw_part *part = entry->part;
    struct spw_turn *turn = &seat->turn;

    if (seat->entry != entry) {
        leave(seat);
        seat->entry = entry;
        seat->tactic = choose_tactic(portfolio, entry, job);
        turn->problem = &part->problem;
        turn->height_bytes = UINT64_MAX;
        turn->until_steps = turn->meter.steps;
    }
    if (part->height_bytes < turn->height_bytes) {
        memcpy(turn->offsets, part->offsets, part->problem.item_count * sizeof *turn->offsets);
        turn->height_bytes = part->height_bytes;
    }
    turn->goal_bytes = spw_effort_goal(portfolio->effort) - part->base_bytes;
    turn->proved_bytes = portfolio->effort->proved_bytes - part->base_bytes;
    /* A tactic that ran over has that much less now. */
    turn->until_steps = spw_min(turn->until_steps, turn->meter.steps) +
                        TURN_STEPS_PER_PIECE * (uint64_t)entry->piece_count;
    seat->start_steps = turn->meter.steps;
    entry->turns_under_way++;
}

static void play_turn(void *context, uint64_t job)
{
    const struct portfolio *portfolio = context;
    struct seat *seat = &portfolio->seats[job % portfolio->seat_count];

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
    const struct seat *seat = &portfolio->seats[job % portfolio->seat_count];

    take_results(portfolio, seat);
    seat->entry->turns_under_way--;
    effort->steps += seat->turn.meter.steps - seat->start_steps;
    portfolio->status = seat->status;
    if (!seat->status && !is_settled(portfolio) && effort->steps < effort->limit_steps) {
        if (!spw_alarm_rings(&effort->alarm))
            return true;
        portfolio->status = -EINTR;
    }
    atomic_store(&effort->alarm.finished, true);
    return false;
}

/* Returns the most pieces that one of them has. */
static uint32_t enter_parts(struct portfolio *portfolio, struct spw_parts *parts)
{
    uint32_t most_pieces = 0;

    for (size_t i = 0; i < parts->list.count; i++) {
        struct spw_part *part = &parts->list.items[i];

        if (spw_part_top(part) > spw_effort_goal(portfolio->effort)) {
            struct entry *entry = &portfolio->entries[portfolio->entry_count++];

            entry->part = part;
            entry->piece_count = spw_problem_piece_count(&part->problem);
            most_pieces = (uint32_t)spw_max(most_pieces, entry->piece_count);
            rank(portfolio, entry);
        }
    }
    return most_pieces;
}

static int hold_relay(struct portfolio *portfolio, uint32_t most_pieces)
{
    struct spw_effort *effort = portfolio->effort;
    struct spw_random seeds = {effort->seed};
    uint64_t most_seats = spw_max(MAX_SEATED_PIECES / spw_max(most_pieces, 1), 1);
    uint64_t lag = effort->thread_count == 1 ? 1 : 2 * effort->thread_count;

    portfolio->seat_count = (unsigned)spw_min(spw_round_up(lag, ROTA_LENGTH), most_seats);
    lag = spw_min(lag, portfolio->seat_count);
    portfolio->seats = spw_allocate(portfolio->seat_count, sizeof *portfolio->seats);
    if (!portfolio->seats)
        return -ENOMEM;
    for (unsigned i = 0; i < portfolio->seat_count; i++) {
        struct spw_turn *turn = &portfolio->seats[i].turn;

        turn->meter.alarm = &effort->alarm;
        turn->random.state = spw_random_next(&seeds);
        turn->offsets = spw_allocate(most_pieces, sizeof *turn->offsets);
        if (!turn->offsets)
            return -ENOMEM;
    }
    spw_relay_run(&(struct spw_relay){prepare_turn, play_turn, finish_turn, portfolio,
                                      (unsigned)lag, (unsigned)spw_divide_up(lag, 2)});
    if (portfolio->status != -EINTR)
        return portfolio->status ? spw_fail_memory() : 0;

    /* Time decided where it stopped, so the turns that were under way may as well count. */
    for (unsigned i = 0; i < portfolio->seat_count; i++)
        if (portfolio->seats[i].entry)
            take_results(portfolio, &portfolio->seats[i]);
    return 0;
}

int spw_improve_parts(struct spw_parts *parts, struct spw_effort *effort)
{
    struct portfolio portfolio = {
        .effort = effort,
        .entries = spw_allocate(parts->list.count, sizeof *portfolio.entries),
    };
    if (!portfolio.entries)
        return -ENOMEM;

    uint32_t most_pieces = enter_parts(&portfolio, parts);
    int status = 0;
    if (!is_settled(&portfolio) && !spw_alarm_rings(&effort->alarm))
        status = hold_relay(&portfolio, most_pieces);
    for (unsigned i = 0; portfolio.seats && i < portfolio.seat_count; i++) {
        leave(&portfolio.seats[i]);
        free(portfolio.seats[i].turn.offsets);
    }
    free(portfolio.seats);
    free(portfolio.entries);
    return status;
}
