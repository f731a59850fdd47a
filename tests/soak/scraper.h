/* A thread that scrapes all that is open, and checks the text and that no counter falls. */
#ifndef TESTS_SOAK_SCRAPER_H
#define TESTS_SOAK_SCRAPER_H

#include "soak/venue.h"

enum { VENUES = 2 };

struct scraper {
    struct venue *venues;
    pthread_t thread;
    atomic_bool must_stop;
};

void scraper_start(struct scraper *scraper, struct venue venues[VENUES]);
void scraper_stop(struct scraper *scraper);

#endif
