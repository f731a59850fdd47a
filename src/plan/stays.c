#include "plan/stays.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"

/* Beyond this a double no longer tells nanoseconds apart. */
#define LONGEST_PERIOD_NS 0x1p52

enum { MOST_MEETINGS = 1 << 21 };

/* To overwrite what is merely late costs up to the first; what was to stay, the second. */
enum { LATENESS_WEIGHT = 64, EVICTION_WEIGHT = 256, POROUS_WEIGHT = 64 };

struct meeting {
    uint32_t stays[2], weight;
};

struct census {
    const struct spw_seating *seating;
    const struct spw_brief *brief;
    const struct spw_absences *absences;
    struct spw_stays *stays;
    uint32_t *stay_of;     /* by use */
    uint32_t *shared_with; /* by stay: the latest that was found to share a step with it */
    SPW_ARRAY(struct meeting) meetings;
    double period_ns, slack;
};

static double copy_ns(const struct census *census, enum spw_link link, uint64_t size_bytes)
{
    return (double)spw_link_time_ns(census->brief->machine, link, size_bytes);
}

static bool ends_stay(const struct census *census, uint32_t use)
{
    return !spw_outlives_use(census->brief, use) || census->seating->leaves[use] ||
           2 * census->absences->after_use[use].size_bytes >
               spw_tensor_of_use(census->brief, use)->size_bytes;
}

/* `before` is the tensor's previous use, or SPW_NONE. */
static int add_stay(struct census *census, uint32_t first_use, uint32_t before)
{
    const struct spw_brief *brief = census->brief;
    const struct spw_absence *absences = census->absences->after_use;
    const struct spw_use *first = &brief->graph->uses.items[first_use];
    struct spw_stay stay = {first_use,
                            .size_bytes = spw_seat_bytes(census->seating, first->tensor)};
    double load_ns = copy_ns(census, spw_load_link(brief->machine), stay.size_bytes);
    double lap_ns = 0;
    uint32_t use = first_use;

    for (;; use = brief->gaps[use].next) {
        census->stay_of[use] = (uint32_t)census->stays->list.count;
        stay.use_count++;
        if (ends_stay(census, use) || brief->gaps[use].next == first_use)
            break;
        stay.is_porous |= absences[use].size_bytes != 0;
        lap_ns += brief->gaps[use].next <= use ? census->period_ns : 0;
    }
    uint32_t last_step = brief->gaps[use].step;
    stay.start_ns = stay.first_step_ns = census->absences->start_ns[brief->gaps[first_use].step];
    stay.last_step_ns =
        lap_ns + census->absences->start_ns[last_step] + (double)spw_length_ns(brief, last_step);
    if (!ends_stay(census, use))
        stay.last_step_ns = stay.first_step_ns + census->period_ns;
    stay.end_ns = stay.last_step_ns;
    if (ends_stay(census, use) && absences[use].leaves_ns > 0)
        stay.end_ns +=
            absences[use].leaves_ns +
            census->slack * copy_ns(census, spw_store_link(brief->machine), stay.size_bytes);
    if (first->reads)
        stay.start_ns -=
            census->slack * load_ns + (before == SPW_NONE ? load_ns : absences[before].returns_ns);
    return SPW_ARRAY_PUSH(&census->stays->list, stay);
}

static int find_stays(struct census *census)
{
    const struct spw_brief *brief = census->brief;
    uint32_t use_count = (uint32_t)brief->graph->uses.count;
    int status = 0;

    for (uint32_t use = 0; use < use_count; use++)
        census->stay_of[use] = SPW_NONE;
    for (uint32_t use = 0; !status && use < use_count; use++)
        if (spw_use_swaps(census->seating, use) && brief->gaps[use].next != SPW_NONE &&
            ends_stay(census, use))
            status = add_stay(census, brief->gaps[use].next, use);
    for (uint32_t use = 0; !status && use < use_count; use++)
        if (spw_use_swaps(census->seating, use) && census->stay_of[use] == SPW_NONE)
            status = add_stay(census, use, SPW_NONE);
    return status;
}

/* `b` starts within `a`, once `shift_ns` is added to its times. */
static uint32_t weigh(const struct census *census, const struct spw_stay *a,
                      const struct spw_stay *b, double shift_ns)
{
    if (b->first_step_ns + shift_ns + 1 < a->last_step_ns &&
        a->first_step_ns + 1 < b->last_step_ns + shift_ns)
        return a->is_porous || b->is_porous ? POROUS_WEIGHT : EVICTION_WEIGHT;

    double overlap_ns = fmin(a->end_ns, b->end_ns + shift_ns) - (b->start_ns + shift_ns);
    double scale_ns = copy_ns(census, spw_load_link(census->brief->machine),
                              spw_max(a->size_bytes, b->size_bytes));
    return 1 + (uint32_t)(LATENESS_WEIGHT * overlap_ns / (overlap_ns + scale_ns));
}

static int meet_later_stays(struct census *census, const struct spw_keyed *by_start, size_t rank)
{
    size_t count = census->stays->list.count;
    const struct spw_stay *stays = census->stays->list.items, *stay = &stays[by_start[rank].index];
    int status = 0;

    for (size_t i = rank + 1; !status && i < rank + count; i++) {
        struct spw_keyed other = by_start[i % count];
        double later_ns =
            (double)other.key - (double)by_start[rank].key + (i < count ? 0 : census->period_ns);

        if (stay->start_ns + later_ns + 2 >= stay->end_ns)
            break;
        if (census->meetings.count == MOST_MEETINGS)
            return 1;
        uint32_t weight = weigh(census, stay, &stays[other.index],
                                stay->start_ns + later_ns - stays[other.index].start_ns);
        status = SPW_ARRAY_PUSH(&census->meetings,
                                (struct meeting){{by_start[rank].index, other.index}, weight});
    }
    return status;
}

static int find_meetings(struct census *census)
{
    size_t count = census->stays->list.count;
    struct spw_keyed *by_start = spw_sortable(count);
    int status = 0;

    if (!by_start)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++) {
        double start_ns = census->stays->list.items[i].start_ns;

        by_start[i] = (struct spw_keyed){
            (uint64_t)(start_ns - floor(start_ns / census->period_ns) * census->period_ns), i};
    }
    spw_sort(by_start, count);
    for (size_t rank = 0; !status && rank < count; rank++)
        status = meet_later_stays(census, by_start, rank);
    free(by_start);
    return status;
}

static void forbid_sharers(struct census *census, uint32_t index)
{
    const struct spw_brief *brief = census->brief;
    const struct spw_stay *stay = &census->stays->list.items[index];
    struct spw_rival *rivals = &census->stays->rivals.items[stay->first_rival];

    for (uint32_t i = 0, use = stay->first_use; i < stay->use_count;
         i++, use = brief->gaps[use].next) {
        const struct spw_graph_step *step = &brief->graph->steps.items[brief->gaps[use].step];

        for (uint32_t other = step->first_use; other < step->first_use + step->use_count; other++)
            if (census->stay_of[other] != SPW_NONE)
                census->shared_with[census->stay_of[other]] = index + 1;
    }
    for (uint32_t i = 0; i < stay->rival_count; i++)
        if (census->shared_with[rivals[i].stay] == index + 1)
            rivals[i].weight = SPW_FORBIDDEN;
}

static int list_rivals(struct census *census)
{
    struct spw_stays *stays = census->stays;
    uint32_t total = 0;

    if (!SPW_ARRAY_RESERVE(&stays->rivals, 2 * census->meetings.count + 1))
        return -ENOMEM;
    for (size_t i = 0; i < 2 * census->meetings.count; i++)
        stays->list.items[census->meetings.items[i / 2].stays[i % 2]].rival_count++;
    for (size_t i = 0; i < stays->list.count; i++) {
        stays->list.items[i].first_rival = total;
        total += stays->list.items[i].rival_count;
        stays->list.items[i].rival_count = 0;
    }
    for (size_t i = 0; i < 2 * census->meetings.count; i++) {
        const struct meeting *meeting = &census->meetings.items[i / 2];
        struct spw_stay *stay = &stays->list.items[meeting->stays[i % 2]];

        stays->rivals.items[stay->first_rival + stay->rival_count++] =
            (struct spw_rival){meeting->stays[1 - i % 2], meeting->weight};
    }
    for (uint32_t i = 0; i < stays->list.count; i++)
        forbid_sharers(census, i);
    return 0;
}

int spw_list_stays(const struct spw_seating *seating, const struct spw_absences *absences,
                   double slack, struct spw_stays *stays)
{
    const struct spw_graph *graph = seating->brief->graph;
    struct census census = {
        .seating = seating,
        .brief = seating->brief,
        .absences = absences,
        .stays = stays,
        .stay_of = spw_allocate(graph->uses.count, sizeof(uint32_t)),
        .shared_with = spw_allocate(graph->uses.count, sizeof(uint32_t)),
        .period_ns = absences->start_ns[graph->steps.count],
        .slack = slack,
    };
    int status =
        census.stay_of && census.shared_with ? census.period_ns > LONGEST_PERIOD_NS : -ENOMEM;

    stays->list.count = 0;
    if (!status)
        status = find_stays(&census);
    if (!status)
        status = find_meetings(&census);
    if (!status)
        status = list_rivals(&census);
    free(census.meetings.items);
    free(census.shared_with);
    free(census.stay_of);
    return status;
}

void spw_stays_free(struct spw_stays *stays)
{
    free(stays->list.items);
    free(stays->rivals.items);
}
