/*
 * How long the keys of each class have waited at each age, and how many returned at it. A key is
 * watched from each use until the next, present or not, so the counts do not depend on what was
 * evicted. Keys that still wait count too, or young traffic would seem to return always.
 */
#ifndef SPW_RANK_CENSUS_H
#define SPW_RANK_CENSUS_H

#include "rank/traits.h"

/* Bands of age, four to each doubling. */
enum { SPW_BANDS = 128 };

/* All zero is empty. */
struct spw_census {
    int32_t watched[SPW_BANDS][SPW_CLASSES]; /* keys of that age now */

    /* These fade. */
    float returns[SPW_BANDS][SPW_CLASSES];
    float waited_ticks[SPW_BANDS][SPW_CLASSES];
    float keys[SPW_CLASSES], runs[SPW_CLASSES]; /* the keys of a run return together, or not */
};

unsigned spw_band_of(uint64_t last_use, uint64_t now);

/* How long a key stays in it. */
float spw_band_ticks(unsigned band);

/* The clock has moved on by one. */
void spw_census_tick(struct spw_census *census, uint64_t now);

/* Leaves this share of the evidence. */
void spw_census_fade(struct spw_census *census, unsigned bands, float share);

void spw_census_watch(struct spw_census *census, unsigned class, unsigned band, bool starts_run);

/* Takes back spw_census_watch(), for a key that belongs in another class. */
void spw_census_retract(struct spw_census *census, unsigned class, unsigned band, bool starts_run);

/* The key has returned, or else is lost from sight. */
void spw_census_unwatch(struct spw_census *census, unsigned class, unsigned band,
                        bool has_returned);

#endif
