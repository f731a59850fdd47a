#include "plan/serial.h"

#include <stdlib.h>
#include <string.h>

#include "base/sort.h"
#include "plan/profile.h"
#include "plan/recipes.h"

enum { TENTHS = 10, LEAST_TENTHS = 5 };

/* For a layout, where this is only one of many seatings to try. */
enum { SIDELINE_WORK = 2 };

static uint64_t bytes_of_use(const struct spw_seating *seating, uint32_t use)
{
    return spw_seat_bytes(seating, seating->brief->graph->uses.items[use].tensor);
}

/* The bits of a positive double sort as its value does. */
static uint64_t gap_key(const struct spw_seating *seating, uint32_t use)
{
    const struct spw_brief *brief = seating->brief;
    double area = (double)bytes_of_use(seating, use) *
                  (spw_next_step(brief, use) - brief->gaps[use].step - 1);
    uint64_t key;

    memcpy(&key, &area, sizeof key);
    return key;
}

static int choose_leavers(struct spw_seating *seating, uint64_t room_bytes)
{
    const struct spw_brief *brief = seating->brief;
    struct spw_keyed *gaps = spw_sortable(brief->graph->uses.count);
    struct spw_profile profile = {0};
    size_t count = 0;
    int status = gaps ? spw_profile_init(&profile, (uint32_t)brief->graph->steps.count) : -ENOMEM;

    for (uint32_t use = 0; !status && use < brief->graph->uses.count; use++) {
        if (!spw_use_swaps(seating, use))
            continue;
        spw_profile_add(&profile, brief->gaps[use].step, brief->gaps[use].step + 1,
                        bytes_of_use(seating, use));
        if (spw_outlives_use(brief, use) && !seating->leaves[use])
            gaps[count++] = (struct spw_keyed){gap_key(seating, use), use};
    }
    if (!status)
        spw_sort(gaps, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t use = gaps[i].index, first = brief->gaps[use].step + 1,
                 end = spw_next_step(brief, use);
        uint64_t size_bytes = bytes_of_use(seating, use);

        seating->leaves[use] =
            first < end && spw_profile_peak(&profile, first, end) + size_bytes > room_bytes;
        if (!seating->leaves[use])
            spw_profile_add(&profile, first, end, size_bytes);
    }
    spw_profile_free(&profile);
    free(gaps);
    return status;
}

/* Each run of uses between two departures is one buffer of the layout. */
struct runs {
    const struct spw_seating *seating;
    uint32_t *first_uses;        /* by use: that of its run */
    struct spw_layout_gap *gaps; /* by first use: where a run that wraps round holds nothing */
};

static bool ends_run(const struct spw_seating *seating, uint32_t use)
{
    return !spw_outlives_use(seating->brief, use) || seating->leaves[use];
}

static void mark_run(struct runs *runs, uint32_t first_use)
{
    const struct spw_gap_after *gaps = runs->seating->brief->gaps;
    uint32_t use = first_use;

    for (runs->first_uses[use] = first_use; !ends_run(runs->seating, use);)
        runs->first_uses[use = gaps[use].next] = first_use;
    runs->gaps[first_use] =
        (struct spw_layout_gap){.lower = gaps[use].step + 1, .upper = gaps[first_use].step};
}

static void find_runs(struct runs *runs)
{
    const struct spw_seating *seating = runs->seating;
    const struct spw_brief *brief = seating->brief;

    for (uint32_t use = 0; use < brief->graph->uses.count; use++)
        runs->first_uses[use] = SPW_NONE;
    for (uint32_t use = 0; use < brief->graph->uses.count; use++)
        if (spw_use_swaps(seating, use) && ends_run(seating, use) &&
            brief->gaps[use].next != SPW_NONE)
            mark_run(runs, brief->gaps[use].next);
    for (uint32_t use = 0; use < brief->graph->uses.count; use++)
        if (spw_use_swaps(seating, use) && runs->first_uses[use] == SPW_NONE)
            mark_run(runs, use);
}

static struct spw_layout_buffer describe_run(const void *context, size_t use)
{
    const struct runs *runs = context;
    const struct spw_layout_gap *gap = &runs->gaps[use];
    struct spw_layout_buffer buffer = {.upper = (int64_t)runs->seating->brief->graph->steps.count};

    if (runs->first_uses[use] != use)
        return buffer;
    buffer.size_bytes = bytes_of_use(runs->seating, (uint32_t)use);
    buffer.alignment_bytes = runs->seating->granule_bytes;
    if (gap->lower > gap->upper) {
        buffer.lower = gap->upper;
        buffer.upper = gap->lower;
    } else {
        buffer.gaps = gap;
        buffer.gap_count = gap->lower < gap->upper;
    }
    return buffer;
}

/* Returns 1 if the layout is higher than the window. */
static int lay_out_runs(struct spw_seating *seating)
{
    size_t count = seating->brief->graph->uses.count;
    struct runs runs = {seating, spw_allocate(count, sizeof *runs.first_uses),
                        spw_allocate(count, sizeof *runs.gaps)};
    struct spw_packing_list list = {count, describe_run, &runs};
    bool is_baseline = seating->brief->machine->policy == SPW_POLICY_SERIAL;
    struct spw_layout_goal goal = {sizeof goal, seating->brief->machine->layout,
                                   .capacity_bytes = seating->window_bytes,
                                   .work_limit = is_baseline ? SPW_PACKING_WORK : SIDELINE_WORK};
    struct spw_packing packing = {0};
    int status = runs.first_uses && runs.gaps ? 0 : -ENOMEM;

    if (!status) {
        find_runs(&runs);
        status = spw_pack(&list, &goal, seating->seats, &packing);
    }
    for (uint32_t use = 0; !status && use < count; use++)
        if (runs.first_uses[use] != SPW_NONE)
            seating->seats[use] = seating->seats[runs.first_uses[use]];
    free(runs.first_uses);
    free(runs.gaps);
    return packing.height_bytes > seating->window_bytes ? 1 : status;
}

/* Without a leader, there is always time. */
static bool wants_another(const struct spw_contest *contest)
{
    return contest->latest_cost_ns == UINT64_MAX &&
           (!spw_contest_has_leader(contest) || spw_contest_is_open(contest));
}

int spw_enter_serial(struct spw_contest *contest, struct spw_stowage stowage)
{
    int status = 0;

    contest->latest_cost_ns = UINT64_MAX;
    for (uint64_t tenths = TENTHS; status >= 0 && wants_another(contest) && tenths >= LEAST_TENTHS;
         tenths--) {
        struct spw_seating seating;

        status = spw_seat_bound_tensors(contest, SPW_BOUND_STATIC, &seating);
        if (!status)
            status = choose_leavers(&seating, seating.window_bytes * tenths / TENTHS);
        if (!status) {
            spw_seating_settle_stayers(&seating, seating.leaves);
            status = lay_out_runs(&seating);
        }
        if (!status)
            status = spw_contest_enter(contest, &seating, stowage);
        spw_seating_free(&seating);
    }
    return status < 0 ? status : 0;
}
