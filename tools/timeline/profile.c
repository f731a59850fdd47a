#include "timeline/profile.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "timeline/occupancy.h"

static void choose_iterations(const struct recording *recording, struct profile *profile)
{
    uint64_t end = recording->iteration_count, end_ns = 0;

    end -= end > recording->first_steady + 1;
    uint64_t first = spw_max(recording->first_steady, spw_excess(end, MOST_PROFILED_ITERATIONS));

    for (size_t i = 0; i < recording->events.count; i++) {
        const struct event *event = &recording->events.items[i];

        if (event->kind != SPW_EVENT_STEP || event->iteration >= end)
            continue;
        if (event->iteration + 1 >= first && event->iteration + 1 < end)
            profile->starts_ns[event->iteration + 1 - first] = event->end_ns;
        end_ns = event->end_ns;
    }
    profile->first_iteration = first;
    profile->iteration_count = end - first;
    profile->span_ns = spw_max(end_ns - profile->starts_ns[0], 1);
}

double profile_column(const struct profile *profile, uint64_t time_ns)
{
    uint64_t within_ns = spw_min(spw_excess(time_ns, profile->starts_ns[0]), profile->span_ns);

    return (double)within_ns / (double)profile->span_ns * PROFILE_COLUMNS;
}

/* Gives whether any of that time is in the profile. */
static bool spread(struct profile *profile, enum row row, uint64_t start_ns, uint64_t end_ns,
                   double value)
{
    double left = profile_column(profile, start_ns), right = profile_column(profile, end_ns);

    for (int column = (int)left; left < right && column < right; column++)
        profile->rows[row][column] += value * (fmin(right, column + 1) - fmax(left, column));
    return left < right;
}

/* Going back from the last to end, it is easy to count once what copies under way share. */
static void add_events(const struct recording *recording, struct profile *profile)
{
    uint64_t counted_ns[SPW_LINKS] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};

    for (size_t i = recording->events.count; i--;) {
        const struct event *event = &recording->events.items[i];

        if (event->kind == SPW_EVENT_STEP)
            spread(profile, ROW_STEPS, event->start_ns, event->end_ns, 1);
        for (enum spw_link link = 0; link < SPW_LINKS; link++) {
            if (!event_takes_link(event, link))
                continue;
            spread(profile, ROW_FIRST_LINK + link, event->start_ns,
                   spw_min(event->end_ns, counted_ns[link]), 1);
            counted_ns[link] = spw_min(counted_ns[link], event->start_ns);
        }
    }
}

static int add_stalls(const struct recording *recording, struct profile *profile)
{
    struct stalls stalls;
    int status = stalls_find(recording, &stalls);

    for (size_t i = 0; !status && i < stalls.list.count; i++) {
        const struct stall *stall = &stalls.list.items[i];

        if (spread(profile, ROW_STALLS, stall->start_ns, stall->end_ns, 1) &&
            stall_ns(stall) > stall_ns(&profile->longest_stall))
            profile->longest_stall = *stall;
    }
    free(stalls.list.items);
    return status;
}

static int add_tiers(const struct recording *recording, struct profile *profile)
{
    struct occupancy occupancy;
    int status = occupancy_find(recording, &occupancy);

    for (enum spw_tier tier = 0; !status && tier < SPW_TIERS; tier++) {
        const struct level *levels = occupancy.tiers[tier].items;

        for (size_t i = 0; i + 1 < occupancy.tiers[tier].count; i++)
            if (spread(profile, ROW_FIRST_TIER + tier, levels[i].start_ns, levels[i + 1].start_ns,
                       (double)levels[i].size_bytes))
                profile->peak_bytes[tier] =
                    spw_max(profile->peak_bytes[tier], levels[i].size_bytes);
    }
    occupancy_free(&occupancy);
    return status;
}

int profile_make(const struct recording *recording, struct profile *profile)
{
    *profile = (struct profile){0};
    choose_iterations(recording, profile);
    add_events(recording, profile);
    int status = add_stalls(recording, profile);
    return status ? status : add_tiers(recording, profile);
}

double profile_mean(const struct profile *profile, enum row row)
{
    double sum = 0;

    for (int column = 0; column < PROFILE_COLUMNS; column++)
        sum += profile->rows[row][column];
    return sum / PROFILE_COLUMNS;
}
