/* A store in a folder of its own, and a model of the records that it should hold. */
#ifndef TESTS_STORE_LEDGER_H
#define TESTS_STORE_LEDGER_H

#include <limits.h>

#include "store/format.h"
#include "support/rig.h"

extern char store_path[PATH_MAX];
extern struct spw_fallbacks store_fallbacks;

/* Make the folder, and remove it. That fails if anything but the store is left there. */
int store_folder_make(void **state);
int store_folder_remove(void **state);

#define STORE_TEST(test) \
    cmocka_unit_test_setup_teardown(test, store_folder_make, store_folder_remove)

/* The same for an empty file in memory, which is faster to rewrite. */
int store_memory_make(void **state);
int store_memory_remove(void **state);

#define STORE_MEMORY_TEST(test) \
    cmocka_unit_test_setup_teardown(test, store_memory_make, store_memory_remove)

/* With a NULL model, only to read. */
int try_store(const char *model, uint64_t size_bytes, struct spw_store **store);

/* These go straight to the file, past any double of pwrite(). */
void store_peek(void *data, uint64_t size_bytes, uint64_t offset);
void store_poke(const void *data, uint64_t size_bytes, uint64_t offset);
void store_flip(uint64_t offset);

/* Of the file's length and bytes. */
uint64_t store_digest(void);

enum { LEDGER_KEYS = 48, LEDGER_STORE_BYTES = 2 * SPW_MIB };

/* All of a record follows from its key's number and these. Version 0 is absent. */
struct holdings {
    uint32_t versions[LEDGER_KEYS], places[LEDGER_KEYS];
};

struct ledger {
    uint64_t seed;
    uint32_t last_version, snapshot_count;
    struct holdings committed, attempted; /* they differ after a commit has failed */
};

/* Commits changes to about so many random keys, or tries those of a failed commit again. */
int ledger_commit(struct ledger *ledger, struct spw_store *store, unsigned change_count);

/* Loads the store, and fails the test if any record is not one that a ledger makes. */
struct holdings ledger_load(struct spw_store *store);

/* The same from store_path, only reading. `facts` may be NULL. */
struct holdings ledger_read(struct spw_store_facts *facts);

/* Each key is as it was committed or as it was attempted. */
void assert_either(const struct holdings *found, const struct ledger *ledger);

#endif
