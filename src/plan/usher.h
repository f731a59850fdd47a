/* Seats stays so that rivals overlap as little as they can. */
#ifndef SPW_PLAN_USHER_H
#define SPW_PLAN_USHER_H

#include "base/random.h"
#include "plan/stays.h"

struct spw_manner {
    /* Stays go largest first, by size times length to this power, give or take this share. */
    double length_power, noise;
    uint32_t rounds; /* in which each one that overlaps may then move */
};

/* Sets the seats of all uses that swap. The window must hold each step's. */
int spw_usher(struct spw_seating *seating, const struct spw_stays *stays, struct spw_manner manner,
              struct spw_random *random);

#endif
