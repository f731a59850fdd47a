/* A caller that lends one file and one block of memory, and knows what every byte must hold. */
#ifndef TESTS_RUNTIME_LENDER_H
#define TESTS_RUNTIME_LENDER_H

#include "runtime/walker.h"

enum lent_store { IN_MEMORY, IN_FILE, LENT_STORES };

struct lent_range {
    size_t tensor;
    enum lent_store store;
    uint64_t offset;
};

/* Every call fails the test on an error. The file has no name of its own, so it is never left. */
struct lender {
    int fd;
    char path[32];
    char *memory;
    char *images[LENT_STORES];
    uint64_t used_bytes[LENT_STORES]; /* the file ends there */
    struct lent_range ranges[32];
    size_t range_count;
};

struct lender lender_open(void);
void lender_close(struct lender *lender);

/* Lends tensor number `index` the store's next bytes, after a gap. Both get random contents. */
void lender_lend(struct lender *lender, spw_program *program, size_t index, enum lent_store store,
                 uint64_t gap_bytes, enum spw_residence residence);

/* Gives every tensor a random residence, and most const and state ones a home. */
void lender_place_at_random(struct lender *lender, spw_program *program, uint64_t *seed);

/* As the caller, changes one byte. */
void lender_flip(struct lender *lender, enum lent_store store, uint64_t offset);

/* That the walker's lent tensors are as the stores were left. */
void lender_assert_taken(const struct lender *lender, struct walker *walker);

/* That the stores hold the walker's lent tensors, and that no other byte has changed. */
void lender_assert_returned(struct lender *lender, const struct walker *walker);

#endif
