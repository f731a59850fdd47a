/* The host arena: one mapping, bound to a node, faulted in and locked when it opens. */
#ifndef SPW_HOST_ARENA_H
#define SPW_HOST_ARENA_H

#include <stdbool.h>
#include <stdint.h>

#include "base/choices.h"
#include "base/fallback.h"
#include "host/node.h"

struct spw_arena_request {
    uint64_t size_bytes; /* more than 0 */
    enum spw_pages pages;
    int node; /* or SPW_NO_NODE, to leave placement to the kernel */
    bool lock;
};

/* What the kernel really gave, as checked after faulting it in. */
struct spw_arena {
    char *base;
    uint64_t mapped_bytes; /* the request, rounded up to a page */
    enum spw_pages pages;
    uint64_t huge_bytes; /* how much of it lies in huge pages */
    int node;            /* SPW_NO_NODE if unknown, or more than one */
    bool locked;
    uint64_t populate_ns;
    uint64_t lock_ns;
    unsigned process_epoch; /* of the process that has the mapping */
};

/* Whether this kind of page is allowed, and for `auto` wastes little. */
bool spw_arena_would_try(const struct spw_arena_request *request, enum spw_pages pages);

/* The kind of page that it is a fallback not to get. `auto` is content with either hugetlb size. */
enum spw_pages spw_arena_wanted_pages(const struct spw_arena_request *request);

/*
 * The arena starts as zeros. Fails with -ENOMEM if it does not fit, -EINVAL if there is no such
 * node, or the error of a forbidden fallback, and then leaves `arena` all zero and nothing mapped.
 */
int spw_arena_open(const struct spw_arena_request *request, struct spw_fallbacks *fallbacks,
                   struct spw_arena *arena);

/* Does nothing to an arena that is all zero, and unmaps nothing in a forked child. */
void spw_arena_close(struct spw_arena *arena);

#endif
