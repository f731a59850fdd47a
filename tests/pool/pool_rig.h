/* What the pools' tests share: one open pool, on each kind of memory in turn. */
#ifndef TESTS_POOL_POOL_RIG_H
#define TESTS_POOL_POOL_RIG_H

#include <pthread.h>
#include <stdatomic.h>

#include "support/rig.h"

enum site { ON_HOST, ON_EMULATED, ON_CUDA };

/* What the running test works on. */
extern enum site site;
extern spw_manager *manager;
extern spw_pool *pool;

/* The latest message in the log since the pool was opened, and how many there were. */
extern char last_logged[16 * 1024];
extern unsigned logged_count;

/* Runs the tests on the host, the emulated device and, in a build with CUDA, the fake GPU. */
int run_on_each_site(const struct CMUnitTest *tests, size_t count);

/* Opens a manager whose tier has this size, and a pool with no redzone unless `settings` say so. */
void open_pool(uint64_t tier_bytes, const char *settings);
spw_pool *open_other_pool(const char *settings);

/* Closes both, whatever blocks are left. It is every test's teardown. */
int close_pool(void **state);

#define POOL_TEST(function) cmocka_unit_test_teardown(function, close_pool)

/* The arguments set its fields by name. */
#define REQUEST(...) \
    (&(struct spw_allocation){.struct_size = sizeof(struct spw_allocation), __VA_ARGS__})

char *allocate(uint64_t size_bytes, const struct spw_allocation *request);
char *allocate_from(spw_pool *source, uint64_t size_bytes);

/* Gives the status of an allocation, and frees the block. */
int try_size(uint64_t size_bytes, const struct spw_allocation *request);

uint64_t pool_number(const char *name);

/* What the pools and programs have taken of the pool's tier. */
uint64_t tier_reserved_bytes(void);

/* From 1 to 2^bits, with each doubling as likely as any other. */
uint64_t random_size(uint64_t *seed, unsigned bits);

/* Marks every unit of a block and its last byte, so any overlap with another would show. */
void stamp(void *block, uint64_t size_bytes, uint64_t mark);
bool has_stamp(void *block, uint64_t size_bytes, uint64_t mark);

/* A thread that allocates from the pool, with a timeout that only a hang would miss. */
struct waiter {
    uint64_t size_bytes, timeout_ns;
    void *stream;
    pthread_t thread;
    void *block;
    int status;
};

void start_waiter(struct waiter *waiter);

/* Starts it, and returns once it is in line. */
void queue_waiter(struct waiter *waiter);

/* Waits for it to end, and gives its block. */
void *served_block(struct waiter *waiter);

void await_waiting(uint64_t count);

/* Runs `body` in a child, where a failed assertion is fatal. Gives the status of waitpid(). */
int run_in_child(void (*body)(void));

/* The context of watch_regions(), a visitor that keeps a list. Starts all zero. */
struct region_list {
    struct listed_region {
        char *start;
        uint64_t size_bytes;
    } items[256];
    size_t count;
    unsigned taken_count, mistake_count;
    unsigned refuses_nth; /* taken region, counting from 1 */
    int refusal;
};

int watch_regions(void *context, enum spw_region_event event, void *start, uint64_t size_bytes);
bool regions_hold(const struct region_list *list, const void *block, uint64_t size_bytes);

#endif
