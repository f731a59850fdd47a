/*
 * The exact search: finds a layout within a capacity, or proves that there is none. It builds from
 * the bottom up, as MiniMalloc does (Moffitt, 2023), but it explains each failure, jumps back to
 * its cause, remembers it, and restarts often with new preferences.
 */
#ifndef SPW_LAYOUT_SEARCH_H
#define SPW_LAYOUT_SEARCH_H

#include "layout/meter.h"
#include "layout/problem.h"

/* Each step looks at every piece, so the search is no use for more than this. */
enum { SPW_MAX_SEARCHED_PIECES = 4096 };

enum spw_verdict { SPW_UNDECIDED, SPW_FOUND, SPW_IMPOSSIBLE };

struct spw_search;

/* Fixed items are within the capacity, or at least within its last grain. */
int spw_search_create(const struct spw_problem *problem, uint64_t capacity_bytes, uint64_t seed,
                      struct spw_meter *meter, struct spw_search **search);
void spw_search_destroy(struct spw_search *search);

/* Goes on until the meter reads `until_steps`. Returns a verdict, or an error. */
int spw_search_run(struct spw_search *search, uint64_t until_steps);

/* Of the layout that it found. */
const uint64_t *spw_search_offsets(const struct spw_search *search);

/* 1, 1, 2, 1, 1, 2, 4, ... from index 1: Luby, Sinclair and Zuckerman's lengths for restarts. */
uint64_t spw_luby(uint64_t index);

#endif
