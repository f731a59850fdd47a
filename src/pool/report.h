/* A pool's reports, for people to read. Both calls need the pool's lock. */
#ifndef SPW_POOL_REPORT_H
#define SPW_POOL_REPORT_H

#include "pool/census.h"

/* It has room for every class, and for as much else as is ever listed. */
struct spw_report {
    size_t length;
    char text[12 * 1024];
};

/* `heading` may be NULL. */
void spw_report_memory(const struct spw_pool *pool, const char *heading, struct spw_report *report);

/* False if there are none. The text is one line, that fits an error message. */
bool spw_report_leaks(const struct spw_pool *pool, struct spw_report *report);

#endif
