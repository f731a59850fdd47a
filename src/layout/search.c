#include "layout/search.h"

#include <stdlib.h>

#include "layout/conflict.h"
#include "layout/scores.h"

enum {
    PATIENCE = 40, /* the fewest conflicts without headway that cause a restart */
    BLAME_PER_CONFLICT = 4 * SPW_ONE,
    BLAME_HALF_LIFE = 14, /* in conflicts */
    MAX_EVENTS = 1 << 20, /* and as many reasons; a restart frees them */
    STEPS_PER_CHOICE = 100,
    STEPS_PER_SCORED = 25,
    STEPS_PER_SCANNED = 2,
};

struct spw_search {
    struct spw_trail trail;
    struct spw_conflict conflict;
    struct spw_random random;
    uint64_t conflict_count, restart_count;
    uint32_t most_placed;           /* since the restart */
    uint64_t stuck_count, patience; /* conflicts since then */

    uint32_t *scores;
    uint32_t *blame;    /* for recent conflicts; it moves an item down the layout */
    uint32_t fit_score; /* for each end of the valley that an item reaches */
    bool roams;         /* over all candidates, not only those in the fullest section */
    bool prefers_late;  /* among sections that are equally full */

    uint32_t *candidates, candidate_count; /* the pending pieces whose items can be lowest */
    uint32_t *reach;                       /* of the candidates that start in each section */
};

/* A run of sections that candidates cover, and the one in it that has the most left to place. */
struct valley {
    uint32_t first, end, fullest;
};

uint64_t spw_luby(uint64_t index)
{
    while (index & (index + 1))
        index -= (UINT64_C(1) << (63 - __builtin_clzll(index))) - 1;
    return (index + 1) / 2;
}

/* Each taste cracks problems that defeat the others, so they take turns. */
static int restart(struct spw_search *search)
{
    static const struct spw_weights tastes[] = {
        {.bridging = SPW_ONE, .size = SPW_ONE},
        {.size = SPW_ONE},
        {.length = SPW_ONE, .size = SPW_ONE / 100},
    };
    static const uint32_t noises[] = {SPW_ONE / 16, SPW_ONE / 16, SPW_ONE / 2, SPW_ONE * 3 / 2};
    static const uint32_t fit_scores[] = {0, SPW_ONE * 3 / 4, SPW_ONE * 3 / 4, 4 * SPW_ONE};
    struct spw_weights weights = tastes[search->restart_count % SPW_COUNT(tastes)];

    while (search->trail.placed_count)
        spw_trail_undo(&search->trail);
    weights.noise = SPW_RANDOM_PICK(&search->random, noises);
    search->fit_score = SPW_RANDOM_PICK(&search->random, fit_scores);
    search->prefers_late = spw_random_below(&search->random, 2);
    search->roams = spw_random_below(&search->random, 2);
    search->patience = PATIENCE * spw_luby(search->restart_count++ / SPW_COUNT(tastes) + 1);
    search->most_placed = 0;
    search->stuck_count = 0;
    search->trail.meter->steps += STEPS_PER_SCORED * (uint64_t)search->trail.piece_count;
    return spw_score_items(search->trail.problem, weights, &search->random, search->scores);
}

static bool is_stuck(struct spw_search *search)
{
    if (search->trail.placed_count > search->most_placed) {
        search->most_placed = search->trail.placed_count;
        search->stuck_count = 0;
    }
    return search->stuck_count >= search->patience || search->trail.events.count > MAX_EVENTS ||
           search->conflict.reasons.count > MAX_EVENTS;
}

/* Returns the offset that they would have. */
static uint64_t find_candidates(struct spw_search *search)
{
    const struct spw_trail *trail = &search->trail;
    uint64_t level = UINT64_MAX - 1;
    uint32_t count = 0;

    for (uint32_t i = 0; i < trail->pending_count; i++) {
        const struct spw_pending *pending = &trail->pending[i];
        uint64_t offset = pending->is_fixed ? UINT64_MAX : trail->lowest[pending->item];

        if (offset < level) {
            level = offset;
            count = 0;
        }
        search->candidates[count] = i;
        count += offset == level;
    }
    search->candidate_count = count;
    trail->meter->steps += STEPS_PER_CHOICE + STEPS_PER_SCANNED * trail->pending_count;
    return level;
}

static struct valley find_valley(struct spw_search *search)
{
    const struct spw_trail *trail = &search->trail;
    struct valley all = {UINT32_MAX, 0, 0}, now = {0}, best = {0};
    uint64_t most_bytes = 0;

    for (uint32_t i = 0; i < search->candidate_count; i++) {
        const struct spw_piece *piece = &trail->pending[search->candidates[i]].piece;

        search->reach[piece->first] = (uint32_t)spw_max(search->reach[piece->first], piece->end);
        all.first = (uint32_t)spw_min(all.first, piece->first);
        all.end = (uint32_t)spw_max(all.end, piece->end);
    }
    for (uint32_t section = all.first; section < all.end; section++) {
        if (now.end < section)
            now.first = section;
        now.end = (uint32_t)spw_max(now.end, search->reach[section]);
        search->reach[section] = 0;
        if (section < now.end &&
            trail->loads[0].bytes[section] + search->prefers_late > most_bytes) {
            most_bytes = trail->loads[0].bytes[section];
            best = (struct valley){now.first, now.end, section};
        }
        if (best.first == now.first)
            best.end = now.end;
    }
    trail->meter->steps += STEPS_PER_SCANNED * (all.end - all.first + 4 * search->candidate_count);
    return best;
}

/* The best candidate, mostly for the section that can least afford to leave the floor unused. */
static uint32_t choose(struct spw_search *search)
{
    struct valley valley = find_valley(search);
    uint32_t best = SPW_NO_ITEM, best_score = 0;

    for (uint32_t i = 0; i < search->candidate_count; i++) {
        const struct spw_pending *pending = &search->trail.pending[search->candidates[i]];
        uint32_t fits = (uint32_t)(pending->piece.first == valley.first) +
                        (uint32_t)(pending->piece.end == valley.end);
        uint32_t score =
            search->scores[pending->item] + search->blame[pending->item] + fits * search->fit_score;
        bool is_urgent =
            pending->piece.first <= valley.fullest && valley.fullest < pending->piece.end;

        if ((is_urgent || search->roams) && score >= best_score) {
            best = pending->item;
            best_score = score;
        }
    }
    return best;
}

static bool find_conflict(struct spw_search *search)
{
    const struct spw_premises *premises = &search->conflict.premises;
    struct spw_trail *trail = &search->trail;

    if (!spw_conflict_find(&search->conflict, trail))
        return false;
    search->stuck_count++;
    if (++search->conflict_count % BLAME_HALF_LIFE == 0)
        for (uint32_t i = 0; i < trail->problem->item_count; i++)
            search->blame[i] /= 2;
    for (uint32_t i = 0; i < premises->count; i++)
        search->blame[premises->list[i].item] += BLAME_PER_CONFLICT / premises->count;
    return true;
}

static int step(struct spw_search *search)
{
    struct spw_trail *trail = &search->trail;

    if (find_conflict(search))
        return spw_conflict_resolve(&search->conflict, trail) ? SPW_UNDECIDED : SPW_IMPOSSIBLE;
    if (is_stuck(search) && restart(search))
        return -ENOMEM;
    /* What holds before any choice holds for good, and needs no reason. */
    if (!trail->placed_count)
        trail->events.count = search->conflict.reasons.count = 0;
    spw_trail_forget_risen(trail);

    uint64_t level = find_candidates(search);
    if (!search->candidate_count)
        return SPW_FOUND;
    uint32_t item = choose(search);
    if (trail->problem->has_fixed)
        spw_trail_pass_fixed(trail, level);
    spw_trail_place(trail, item);
    return SPW_UNDECIDED;
}

int spw_search_run(struct spw_search *search, uint64_t until_steps)
{
    struct spw_meter *meter = search->trail.meter;
    int verdict = SPW_UNDECIDED;

    while (verdict == SPW_UNDECIDED && meter->steps < until_steps) {
        verdict = spw_meter_interrupts(meter) ? -EINTR : step(search);
        if (search->trail.status)
            return search->trail.status;
    }
    return verdict;
}

const uint64_t *spw_search_offsets(const struct spw_search *search)
{
    return search->trail.lowest;
}

int spw_search_create(const struct spw_problem *problem, uint64_t capacity_bytes, uint64_t seed,
                      struct spw_meter *meter, struct spw_search **search)
{
    struct spw_search *created = spw_allocate(1, sizeof *created);
    int status =
        created ? spw_trail_init(&created->trail, problem, capacity_bytes, meter) : -ENOMEM;

    if (!status)
        status = spw_conflict_init(&created->conflict, &created->trail);
    if (!status) {
        created->random.state = seed;
        created->scores = spw_allocate(problem->item_count, sizeof *created->scores);
        created->blame = spw_allocate(problem->item_count, sizeof *created->blame);
        created->candidates = spw_allocate(created->trail.piece_count, sizeof *created->candidates);
        created->reach = spw_allocate(problem->section_count, sizeof *created->reach);
        if (!created->scores || !created->blame || !created->candidates || !created->reach)
            status = -ENOMEM;
    }
    if (status)
        spw_search_destroy(created);
    else
        *search = created;
    return status;
}

void spw_search_destroy(struct spw_search *search)
{
    if (!search)
        return;
    spw_trail_free(&search->trail);
    spw_conflict_free(&search->conflict);
    free(search->scores);
    free(search->blame);
    free(search->candidates);
    free(search->reach);
    free(search);
}
