#include "plan/absences.h"

#include <math.h>
#include <stdlib.h>

#include "base/heap.h"
#include "plan/timetable.h"

/*
 * Memory is checked at the end of each period. Where there is too little, the tensor that can stay
 * away longest is sent: stored in the link's earliest free time, and loaded in its latest. Only if
 * no tensor can be away by then is a stall added. Each choice only ever frees memory, so one sweep
 * round the circle settles everything.
 */

/* How many tensors to weigh for one choice, the latest needed first. */
enum { MOST_WEIGHED = 256 };

struct gap {
    uint32_t version; /* the use that wrote what it holds; SPW_NONE if that never needs a store */
    double away_bytes;
    /* As a version: */
    double stored_bytes;
    int64_t stored_period; /* of the latest of those, from the writing step on */
};

/* One turn of a gap round the circle, in periods. */
struct chance {
    uint32_t use;
    int64_t written;     /* the first to store in */
    int64_t left;        /* the first to be away after */
    int64_t needed;      /* the last to load in */
    int64_t store, load; /* the best that are open */
    bool stores, loads;
};

struct sweep {
    const struct spw_brief *brief;
    const struct spw_seating *seating;
    struct spw_timetable timetable;
    struct gap *gaps;       /* by use */
    double *change_bytes;   /* by period: in what memory holds */
    struct spw_heap offers; /* of gaps that have begun, the latest needed first */
    int64_t period_count, now;
    double held_bytes;
};

static double size_of(const struct sweep *sweep, uint32_t use)
{
    return (double)spw_seat_bytes(sweep->seating, sweep->brief->graph->uses.items[use].tensor);
}

/* Memory holds `bytes` more at the ends of the periods from `first` to before `end`. */
static void hold(struct sweep *sweep, int64_t first, int64_t end, double bytes)
{
    int64_t count = sweep->period_count, from = spw_wrap(first, count);

    for (int64_t start = from - count; start <= from; start += count) {
        int64_t stop = start + end - first;

        if (stop <= sweep->now || stop <= start)
            continue;
        *(start <= sweep->now ? &sweep->held_bytes : &sweep->change_bytes[start]) += bytes;
        if (stop < count)
            sweep->change_bytes[stop] -= bytes;
    }
}

static int64_t periods_spanned(const struct spw_brief *brief, uint32_t use)
{
    return 2 * (int64_t)(spw_next_step(brief, use) - brief->gaps[use].step - 1);
}

static struct chance chance_of(const struct sweep *sweep, uint32_t use, int64_t needed)
{
    const struct spw_brief *brief = sweep->brief;
    const struct gap *gap = &sweep->gaps[use];
    struct chance chance = {use, .left = needed - periods_spanned(brief, use), .needed = needed,
                            .loads = brief->graph->uses.items[brief->gaps[use].next].reads};

    chance.written = chance.store = chance.left;
    if (gap->version != SPW_NONE) {
        const struct gap *version = &sweep->gaps[gap->version];

        chance.written -=
            spw_wrap(2 * ((int64_t)brief->gaps[use].step - brief->gaps[gap->version].step),
                     sweep->period_count);
        chance.store = chance.written + version->stored_period;
        chance.stores = gap->away_bytes + 1 > version->stored_bytes;
    }
    if (chance.stores)
        chance.store = spw_first_open(sweep->timetable.calendars[SPW_OUTWARD], chance.written);
    chance.load =
        chance.loads ? spw_last_open(sweep->timetable.calendars[SPW_INWARD], needed) : needed;
    return chance;
}

static int stalls_needed(const struct sweep *sweep, const struct chance *chance)
{
    return (chance->store > sweep->now) + (chance->load <= sweep->now);
}

static bool is_better(const struct sweep *sweep, const struct chance *a, const struct chance *b)
{
    if (stalls_needed(sweep, a) != stalls_needed(sweep, b))
        return stalls_needed(sweep, a) < stalls_needed(sweep, b);
    /* Of two that would return together, the one that is needed sooner waits less in memory. */
    return a->load > sweep->now && b->load > sweep->now && a->load >= b->load;
}

static uint64_t offer_key(int64_t needed)
{
    return (uint64_t)(INT64_MAX - needed);
}

static bool choose(struct sweep *sweep, struct chance *best)
{
    struct spw_keyed weighed[MOST_WEIGHED];
    size_t count = 0;

    while (sweep->offers.count && count < MOST_WEIGHED) {
        struct spw_keyed offer = sweep->offers.entries[0];
        int64_t needed = INT64_MAX - (int64_t)offer.key;

        if (needed <= sweep->now || (count && !stalls_needed(sweep, best) && needed < best->load))
            break;
        spw_heap_pop(&sweep->offers);
        if (sweep->gaps[offer.index].away_bytes + 1 > size_of(sweep, offer.index))
            continue;
        struct chance chance = chance_of(sweep, offer.index, needed);
        if (!count || is_better(sweep, &chance, best))
            *best = chance;
        weighed[count++] = offer;
    }
    for (size_t i = 0; i < count; i++)
        spw_heap_push(&sweep->offers, weighed[i].key, weighed[i].index);
    return count != 0;
}

static int book(struct sweep *sweep, const struct chance *chance, enum spw_way way, double bytes)
{
    int64_t period = way == SPW_OUTWARD ? chance->store : chance->load;

    return spw_timetable_book(
        &sweep->timetable,
        (struct spw_booking){chance->use, way, period - chance->left + 1, bytes,
                             .is_free = !(way == SPW_OUTWARD ? chance->stores : chance->loads)});
}

/* Sends up to `bytes` of a tensor away, as many as its two periods have time for. */
static int send(struct sweep *sweep, const struct chance *chance, double bytes)
{
    struct gap *gap = &sweep->gaps[chance->use];

    if (chance->stores)
        bytes = fmin(bytes, spw_bookable_bytes(&sweep->timetable, SPW_OUTWARD, chance->store));
    else if (gap->version != SPW_NONE)
        bytes = fmin(bytes, sweep->gaps[gap->version].stored_bytes - gap->away_bytes);
    if (chance->loads)
        bytes = fmin(bytes, spw_bookable_bytes(&sweep->timetable, SPW_INWARD, chance->load));
    gap->away_bytes += bytes;
    if (chance->stores) {
        sweep->gaps[gap->version].stored_bytes += bytes;
        sweep->gaps[gap->version].stored_period = chance->store - chance->written;
    }
    hold(sweep, chance->store > chance->left ? chance->store : chance->left, chance->load, -bytes);

    int status = book(sweep, chance, SPW_OUTWARD, bytes);
    return status ? status : book(sweep, chance, SPW_INWARD, bytes);
}

static int make_room(struct sweep *sweep, double room_bytes)
{
    struct chance chance;
    int status = 0;

    while (!status && sweep->held_bytes > room_bytes + 1 && choose(sweep, &chance)) {
        double bytes = fmin(size_of(sweep, chance.use) - sweep->gaps[chance.use].away_bytes,
                            sweep->held_bytes - room_bytes);

        if (chance.store > sweep->now) {
            chance.store = sweep->now - sweep->now % 2;
            spw_timetable_stall(&sweep->timetable, chance.store, SPW_OUTWARD, bytes);
        }
        if (chance.load <= sweep->now) {
            chance.load = chance.needed;
            spw_timetable_stall(&sweep->timetable, chance.load, SPW_INWARD, bytes);
        }
        status = send(sweep, &chance, bytes);
    }
    return status;
}

/* A tensor that is wholly away can return anywhere, so the rest follows where that is free. */
static int send_rest(struct sweep *sweep, uint32_t use)
{
    struct gap *gap = &sweep->gaps[use];
    int status = 0;

    while (!status && gap->away_bytes + 1 <= size_of(sweep, use)) {
        struct chance chance = chance_of(sweep, use, 2 * (int64_t)spw_next_step(sweep->brief, use));

        if (chance.store > chance.load || chance.load < chance.left)
            break;
        status = send(sweep, &chance, size_of(sweep, use) - gap->away_bytes);
    }
    return status;
}

static bool has_gap(const struct sweep *sweep, uint32_t use)
{
    return spw_use_swaps(sweep->seating, use) && spw_outlives_use(sweep->brief, use) &&
           periods_spanned(sweep->brief, use);
}

static void spread_version(struct sweep *sweep, uint32_t writer)
{
    const struct spw_brief *brief = sweep->brief;
    uint32_t use = writer;

    do {
        sweep->gaps[use].version = writer;
        use = brief->gaps[use].next;
    } while (use != SPW_NONE && !brief->graph->uses.items[use].writes);
}

static void list_gaps(struct sweep *sweep)
{
    const struct spw_brief *brief = sweep->brief;
    const struct spw_graph *graph = brief->graph;

    for (uint32_t use = 0; use < graph->uses.count; use++)
        sweep->gaps[use].version = SPW_NONE;
    for (uint32_t use = 0; use < graph->uses.count; use++) {
        int64_t start = 2 * (int64_t)brief->gaps[use].step;

        if (spw_use_swaps(sweep->seating, use))
            hold(sweep, start, start + 2 + (has_gap(sweep, use) ? periods_spanned(brief, use) : 0),
                 size_of(sweep, use));
        if (graph->uses.items[use].writes)
            spread_version(sweep, use);
    }
}

/* Offers the gaps that begin after a step, which is numbered as periods are. */
static void offer_gaps(struct sweep *sweep, int64_t step)
{
    const struct spw_graph *graph = sweep->brief->graph;
    const struct spw_graph_step *ended =
        &graph->steps.items[spw_wrap(step, sweep->period_count / 2)];

    for (uint32_t use = ended->first_use; use < ended->first_use + ended->use_count; use++) {
        int64_t needed =
            has_gap(sweep, use) ? 2 * step + 2 + periods_spanned(sweep->brief, use) : 0;

        if (needed > 0)
            spw_heap_push(&sweep->offers, offer_key(needed), use);
    }
}

static int go_round(struct sweep *sweep, double room_bytes)
{
    int64_t step_count = sweep->period_count / 2;
    int status = 0;

    list_gaps(sweep);
    for (int64_t step = -step_count; step < 0; step++)
        offer_gaps(sweep, step);
    for (; !status && sweep->now < sweep->period_count; sweep->now++) {
        sweep->held_bytes += sweep->change_bytes[sweep->now];
        status = make_room(sweep, room_bytes);
        if (sweep->now % 2)
            offer_gaps(sweep, sweep->now / 2);
    }
    for (uint32_t use = 0; !status && use < sweep->brief->graph->uses.count; use++)
        if (sweep->gaps[use].away_bytes > 0 || (sweep->seating->leaves[use] && has_gap(sweep, use)))
            status = send_rest(sweep, use);
    return status;
}

static void report(const struct sweep *sweep, struct spw_absences *absences)
{
    for (uint32_t use = 0; use < sweep->brief->graph->uses.count; use++) {
        uint64_t size_bytes = (uint64_t)ceil(sweep->gaps[use].away_bytes);

        absences->after_use[use] = (struct spw_absence){.size_bytes = size_bytes};
        absences->is_away_after[use] = size_bytes || sweep->seating->leaves[use];
    }
    spw_timetable_report(&sweep->timetable, absences);
}

int spw_plan_absences(const struct spw_seating *seating, struct spw_assumptions assumptions,
                      struct spw_absences *absences)
{
    const struct spw_brief *brief = seating->brief;
    size_t step_count = brief->graph->steps.count, use_count = brief->graph->uses.count;
    struct sweep sweep = {
        .brief = brief,
        .seating = seating,
        .gaps = spw_allocate(use_count, sizeof *sweep.gaps),
        .change_bytes = spw_allocate(2 * step_count, sizeof *sweep.change_bytes),
        .offers.entries = spw_allocate(2 * use_count, sizeof *sweep.offers.entries),
        .period_count = 2 * (int64_t)step_count,
    };
    int status = sweep.gaps && sweep.change_bytes && sweep.offers.entries ? 0 : -ENOMEM;

    if (!status)
        status = spw_timetable_init(&sweep.timetable, brief, assumptions.speed_share);
    if (!status)
        status = go_round(&sweep, assumptions.room_share * (double)seating->window_bytes);
    if (!status)
        report(&sweep, absences);
    spw_timetable_free(&sweep.timetable);
    free(sweep.offers.entries);
    free(sweep.change_bytes);
    free(sweep.gaps);
    return status;
}

int spw_absences_init(struct spw_absences *absences, const struct spw_brief *brief)
{
    absences->after_use = spw_allocate(brief->graph->uses.count, sizeof *absences->after_use);
    absences->start_ns = spw_allocate(brief->graph->steps.count + 1, sizeof *absences->start_ns);
    absences->is_away_after = spw_allocate(brief->graph->uses.count, sizeof(bool));
    return absences->after_use && absences->is_away_after && absences->start_ns ? 0 : -ENOMEM;
}

void spw_absences_free(struct spw_absences *absences)
{
    free(absences->after_use);
    free(absences->is_away_after);
    free(absences->start_ns);
}
