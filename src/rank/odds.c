#include "rank/odds.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"

/*
 * Reviews come this far apart, except early on, when each finds much more evidence than the last.
 */
enum { MOST_REVIEW_TICKS = 64, REVIEWS_PER_DOUBLING = 256 };

/* It takes the return of this many runs to outweigh what is expected of a group of classes. */
#define LEVEL_DOUBT_RUNS 2.0f  /* as to how often it returns */
#define SHAPE_DOUBT_RUNS 16.0f /* and as to at which age */

#define NEIGHBOUR_WEIGHT 0.9f /* of the next band's evidence, beside a band's own */

/* That of some classes together. */
struct evidence {
    float returns[SPW_BANDS], waited_ticks[SPW_BANDS];
    float run_keys; /* how many keys make one independent observation */
    unsigned bands;
};

static void gather(const struct spw_census *census, unsigned first_class, unsigned end_class,
                   struct evidence *evidence)
{
    float keys = 1, runs = 1;

    for (unsigned band = 0; band < evidence->bands; band++) {
        float returns = 0, waited_ticks = 0;

        for (unsigned class = first_class; class < end_class; class ++) {
            returns += census->returns[band][class];
            waited_ticks += census->waited_ticks[band][class];
        }
        evidence->returns[band] = returns;
        evidence->waited_ticks[band] = waited_ticks;
    }
    for (unsigned class = first_class; class < end_class; class ++) {
        keys += census->keys[class];
        runs += census->runs[class];
    }
    evidence->run_keys = keys / runs;
}

/* Gives each band the sum of all, weighted by how near they are. */
static void blur(float *values, unsigned bands)
{
    float above[SPW_BANDS], sum = 0;

    for (unsigned band = bands; band--;) {
        above[band] = sum;
        sum = NEIGHBOUR_WEIGHT * (sum + values[band]);
    }
    sum = 0;
    for (unsigned band = 0; band < bands; band++) {
        sum = NEIGHBOUR_WEIGHT * sum + values[band];
        values[band] = sum + above[band];
    }
}

/*
 * Turns a wider group's rates into those of a part of it. They are scaled by how the part compares
 * in the bands around, and give way to its own where it has enough evidence.
 */
static void refine(float *rates, const struct evidence *evidence)
{
    float level_doubt = LEVEL_DOUBT_RUNS * evidence->run_keys;
    float shape_doubt = SHAPE_DOUBT_RUNS * evidence->run_keys;
    float seen[SPW_BANDS], expected[SPW_BANDS];

    for (unsigned band = 0; band < evidence->bands; band++) {
        seen[band] = evidence->returns[band];
        expected[band] = rates[band] * evidence->waited_ticks[band];
    }
    blur(seen, evidence->bands);
    blur(expected, evidence->bands);
    for (unsigned band = 0; band < evidence->bands; band++) {
        float scaled = rates[band] * (seen[band] + level_doubt) / (expected[band] + level_doubt);

        rates[band] = scaled * (evidence->returns[band] + shape_doubt) /
                      (scaled * evidence->waited_ticks[band] + shape_doubt);
    }
}

static float plain_rate(const struct evidence *evidence, unsigned band)
{
    return evidence->returns[band] / (evidence->waited_ticks[band] + 1);
}

static void pool(struct spw_odds *odds, const struct spw_census *census, unsigned bands)
{
    struct evidence evidence = {.bands = bands};

    gather(census, 0, SPW_CLASSES, &evidence);
    for (unsigned band = 0; band < bands; band++)
        odds->pooled_rates[band] =
            (plain_rate(&evidence, band - (band > 0)) + 2 * plain_rate(&evidence, band) +
             plain_rate(&evidence, band + (band + 1 < bands))) /
            4;
    memcpy(odds->returned_rates, odds->pooled_rates, sizeof odds->returned_rates);
    gather(census, SPW_FIRST_RETURNED_CLASS, SPW_CLASSES, &evidence);
    refine(odds->returned_rates, &evidence);
}

/* What comes of keeping one key through some bands. */
struct stretch {
    float hits, ticks;
};

static struct stretch through_band(unsigned band, float rate)
{
    float ticks = spw_band_ticks(band), hits = -expm1f(-rate * ticks);

    return (struct stretch){hits, hits > 1e-6f ? hits / rate : ticks};
}

/*
 * A block is worth its hits per tick if it is kept for the best time, which is its Gittins index.
 * From the oldest band down, each takes in the stretches after it for as long as they raise that.
 */
static void appraise(float *worth, const float *rates, unsigned bands)
{
    struct stretch later[SPW_BANDS];
    unsigned count = 0;

    for (unsigned band = bands; band--;) {
        struct stretch best = through_band(band, rates[band]);

        while (count && later[count - 1].hits * best.ticks > best.hits * later[count - 1].ticks) {
            struct stretch next = later[--count];
            float still_waiting = 1 - best.hits;

            best.hits += still_waiting * next.hits;
            best.ticks += still_waiting * next.ticks;
        }
        later[count++] = best;
        worth[band] = best.hits / best.ticks;
    }
}

static void review(struct spw_odds *odds, const struct spw_census *census, unsigned class,
                   unsigned bands)
{
    struct evidence evidence = {.bands = bands};
    float rates[SPW_BANDS];

    memcpy(rates, class < SPW_FIRST_RETURNED_CLASS ? odds->pooled_rates : odds->returned_rates,
           sizeof rates);
    gather(census, class, class + 1, &evidence);
    refine(rates, &evidence);
    appraise(odds->worth[class], rates, bands);
}

void spw_odds_tick(struct spw_odds *odds, struct spw_census *census, uint64_t now,
                   uint64_t memory_ticks)
{
    if (now < odds->next_review)
        return;

    unsigned class = odds->next_class, bands = spw_band_of(0, now) + 1;
    odds->next_review = now + spw_min(now / REVIEWS_PER_DOUBLING, MOST_REVIEW_TICKS);
    odds->next_class = (class + 1) % SPW_CLASSES;
    if (class == 0) {
        float share = expf(-(float)(now - odds->last_round) / (float)memory_ticks);

        odds->last_round = now;
        spw_census_fade(census, bands, share);
        pool(odds, census, bands);
    }
    review(odds, census, class, bands);
}
