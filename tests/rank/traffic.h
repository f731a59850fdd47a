/* Seeded requests of many kinds, for the tests of eviction and for its benchmark. */
#ifndef TESTS_RANK_TRAFFIC_H
#define TESTS_RANK_TRAFFIC_H

#include <stdint.h>

#include "base/array.h"

struct traffic {
    SPW_ARRAY(uint32_t) keys; /* of one request after another */
    SPW_ARRAY(size_t) ends;   /* where each request's keys end */
    uint32_t key_count;       /* they are numbered from 0 */
};

/* These abort for lack of heap. */
void traffic_add_key(struct traffic *traffic, uint32_t key);
void traffic_end_request(struct traffic *traffic);
void traffic_free(struct traffic *traffic);

extern const size_t traffic_kinds;
const char *traffic_name(size_t kind);

/* About `length` blocks. The seed also picks the kind's proportions, such as how many talk at once.
 */
struct traffic traffic_make(size_t kind, uint64_t seed, size_t length);

#endif
