#include "rank/census.h"

#include <string.h>

#include "base/numbers.h"

/*
 * Ages are told on a row of clocks, one for each level, each half as fast as the one before. A key
 * is at the first level whose clock has made fewer than 2 * STEPS steps since its use. So all keys
 * of a band move to the next at once, and counting them by age takes no visit to any.
 */
enum {
    STEPS = 4,
    GRAIN_BITS = 4, /* the fastest clock steps every 16 ticks */
    LEVELS = SPW_BANDS / STEPS - 2,
    LAST_BAND = STEPS * (LEVELS + 1), /* of all that are too old for the last level */
    COUNTED_LEVEL = 4,                /* slower levels are still counted as often as this one */
    COUNT_TICKS = 1 << (GRAIN_BITS + COUNTED_LEVEL)
};

unsigned spw_band_of(uint64_t last_use, uint64_t now)
{
    uint64_t grains = (now >> GRAIN_BITS) - (last_use >> GRAIN_BITS);
    unsigned level = (unsigned)(__builtin_clzll(STEPS) - __builtin_clzll(grains | STEPS));
    uint64_t steps = (now >> GRAIN_BITS >> level) - (last_use >> GRAIN_BITS >> level);

    /* At 2 * STEPS it is in the first band of the next level, which has the same number. */
    return (unsigned)spw_min(STEPS * level + steps, LAST_BAND);
}

static unsigned first_band(unsigned level)
{
    return level ? STEPS * (level + 1) : 0;
}

float spw_band_ticks(unsigned band)
{
    unsigned level = band < STEPS ? 0 : band / STEPS - 1;
    float step_ticks = (float)(UINT64_C(1) << (GRAIN_BITS + level));

    /* Half of the keys that come up from the level below do so half-way through a step. */
    return level && band == first_band(level) ? 0.75f * step_ticks : step_ticks;
}

static void count_waiting(struct spw_census *census, unsigned band, float ticks)
{
    for (unsigned class = 0; class < SPW_CLASSES; class ++)
        census->waited_ticks[band][class] += ticks * (float)census->watched[band][class];
}

static void step(struct spw_census *census, unsigned level)
{
    unsigned first = first_band(level), next = first_band(level + 1);
    int32_t leaving[SPW_CLASSES];

    for (unsigned band = first; band < next && level <= COUNTED_LEVEL; band++)
        count_waiting(census, band, spw_band_ticks(band));
    memcpy(leaving, census->watched[next - 1], sizeof leaving);
    for (unsigned class = 0; class < SPW_CLASSES; class ++)
        census->watched[next][class] += leaving[class];
    memmove(census->watched[first + 1], census->watched[first],
            (next - first - 1) * sizeof leaving);
    memset(census->watched[first], 0, sizeof leaving);
}

void spw_census_tick(struct spw_census *census, uint64_t now)
{
    uint64_t stepping = spw_excess((uint64_t)__builtin_ctzll(now) + 1, GRAIN_BITS);

    if (now % COUNT_TICKS == 0)
        for (unsigned band = first_band(COUNTED_LEVEL + 1); band <= spw_band_of(0, now); band++)
            count_waiting(census, band, COUNT_TICKS);
    for (unsigned level = (unsigned)spw_min(stepping, LEVELS); level--;)
        step(census, level);
}

static void fade_row(float row[SPW_CLASSES], float share)
{
    const float least = 1e-6f; /* keeps clear of subnormal numbers, which are slow */

    for (unsigned class = 0; class < SPW_CLASSES; class ++)
        row[class] = (row[class] > least ? row[class] : 0) * share;
}

void spw_census_fade(struct spw_census *census, unsigned bands, float share)
{
    for (unsigned band = 0; band < bands; band++) {
        fade_row(census->returns[band], share);
        fade_row(census->waited_ticks[band], share);
    }
    fade_row(census->keys, share);
    fade_row(census->runs, share);
}

void spw_census_watch(struct spw_census *census, unsigned class, unsigned band, bool starts_run)
{
    census->watched[band][class]++;
    census->keys[class]++;
    if (starts_run)
        census->runs[class]++;
}

void spw_census_retract(struct spw_census *census, unsigned class, unsigned band, bool starts_run)
{
    spw_census_unwatch(census, class, band, false);
    if (census->keys[class] >= 1)
        census->keys[class]--;
    if (starts_run && census->runs[class] >= 1)
        census->runs[class]--;
}

void spw_census_unwatch(struct spw_census *census, unsigned class, unsigned band, bool has_returned)
{
    census->watched[band][class] -= census->watched[band][class] > 0;
    if (!has_returned)
        return;
    census->returns[band][class]++;
    /* It misses the next count, for about half of which it has waited. */
    census->waited_ticks[band][class] +=
        (band < first_band(COUNTED_LEVEL + 1) ? spw_band_ticks(band) : COUNT_TICKS) / 2;
}
