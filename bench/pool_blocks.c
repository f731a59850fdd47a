/* Live blocks that are replaced at random, and never touched. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "pool.h"

enum { LIVE_BLOCKS = 4096, SMALLEST_BYTES = 256 };
enum { ALLOCATOR_COUNT = 1 + PEER_COUNT }; /* Spillway is the first */

struct replacement {
    uint32_t slot, size_bytes;
};

/* Each thread has its own replacements, which are the same for every allocator. */
struct script {
    struct replacement *replacements[MAX_THREADS];
    uint64_t count;
};

/* Every library is entered by one indirect call, with no wrapper or PLT entry between. */
struct allocator {
    const char *name;
    const struct script *script;
    const struct peer *peer; /* NULL for Spillway */
    spw_pool *pool;
    __typeof__(spw_pool_allocate) *pool_allocate;
    __typeof__(spw_pool_free) *pool_free;
};

struct worker {
    const struct allocator *allocator;
    const struct replacement *replacements;
    void *blocks[LIVE_BLOCKS];
};

/* Sizes are log-uniform. The first replacements fill each slot in turn. */
static struct script write_script(uint64_t seed, uint64_t count, uint64_t largest_bytes)
{
    struct script script = {.count = spw_max(count, LIVE_BLOCKS)};
    struct spw_random random = {seed};

    for (unsigned thread = 0; thread < MAX_THREADS; thread++) {
        script.replacements[thread] = allocate_apart(script.count * sizeof(struct replacement));
        for (uint32_t i = 0; i < script.count; i++) {
            double fraction = ldexp((double)spw_random_next(&random), -64);
            double size_bytes =
                SMALLEST_BYTES * pow((double)largest_bytes / SMALLEST_BYTES, fraction);

            script.replacements[thread][i] = (struct replacement){
                .slot = i < LIVE_BLOCKS ? i : spw_random_below(&random, LIVE_BLOCKS),
                .size_bytes = (uint32_t)size_bytes};
        }
    }
    return script;
}

static void free_script(struct script *script)
{
    for (unsigned thread = 0; thread < MAX_THREADS; thread++)
        free(script->replacements[thread]);
}

static void *prepare(const void *subject, unsigned thread)
{
    struct worker *worker = allocate_apart(sizeof *worker);

    worker->allocator = subject;
    worker->replacements = worker->allocator->script->replacements[thread];
    return worker;
}

static void replace_in_pool(void *prepared)
{
    struct worker *worker = prepared;
    const struct allocator allocator = *worker->allocator;
    const struct replacement *end = worker->replacements + allocator.script->count;

    for (const struct replacement *next = worker->replacements; next < end; next++) {
        void **block = &worker->blocks[next->slot];

        require(allocator.pool_free(allocator.pool, *block));
        require(allocator.pool_allocate(allocator.pool, next->size_bytes, NULL, block));
    }
}

static void replace_in_peer(void *prepared)
{
    struct worker *worker = prepared;
    const struct peer peer = *worker->allocator->peer;
    const struct replacement *end = worker->replacements + worker->allocator->script->count;

    for (const struct replacement *next = worker->replacements; next < end; next++) {
        void **block = &worker->blocks[next->slot];

        peer.free(*block);
        *block = peer.malloc(next->size_bytes);
        if (!*block)
            give_up("%s is out of memory", worker->allocator->name);
    }
}

static void finish(void *prepared)
{
    struct worker *worker = prepared;
    const struct allocator *allocator = worker->allocator;

    for (size_t i = 0; i < LIVE_BLOCKS; i++) {
        if (allocator->peer)
            allocator->peer->free(worker->blocks[i]);
        else
            require(spw_pool_free(allocator->pool, worker->blocks[i]));
    }
    free(worker);
}

static struct allocator allocator_of(const struct bench *bench, size_t index,
                                     const struct script *script)
{
    if (index > 0)
        return (struct allocator){bench->peers[index - 1].name, script,
                                  .peer = &bench->peers[index - 1]};
    return (struct allocator){"Spillway",        script,       NULL, bench->pool,
                              spw_pool_allocate, spw_pool_free};
}

static struct trial trial_of(const struct allocator *allocator, unsigned thread_count)
{
    static const struct work pool_work = {prepare, replace_in_pool, finish};
    static const struct work peer_work = {prepare, replace_in_peer, finish};

    return (struct trial){.work = allocator->peer ? &peer_work : &pool_work,
                          .subject = allocator,
                          .thread_count = thread_count,
                          .operation_count = allocator->script->count};
}

static void compare(const struct bench *bench, const char *title, uint64_t count,
                    uint64_t largest_bytes)
{
    struct script script = write_script(bench->seed, count, largest_bytes);
    struct allocator allocators[ALLOCATOR_COUNT];
    struct trial trials[ALLOCATOR_COUNT];

    for (size_t i = 0; i < ALLOCATOR_COUNT; i++) {
        allocators[i] = allocator_of(bench, i, &script);
        trials[i] = trial_of(&allocators[i], 1);
    }
    trials_run(trials, ALLOCATOR_COUNT, bench->round_count);

    print_head(title, "| | Free and allocate, ns | Over Spillway's |");
    for (size_t i = 0; i < ALLOCATOR_COUNT; i++) {
        printf("| %s |", allocators[i].name);
        print_time(&trials[i]);
        if (i > 0)
            print_ratio(&trials[i], &trials[0]);
        puts(i > 0 ? "" : " |");
    }
    free_script(&script);
}

void bench_small_blocks(const struct bench *bench)
{
    compare(bench, "4,096 live blocks of 256 B to 32 KiB", bench->operation_count, 32 * SPW_KIB);
}

void bench_mixed_blocks(const struct bench *bench)
{
    compare(bench, "4,096 live blocks of 256 B to 4 MiB", bench->operation_count / 8, 4 * SPW_MIB);
}

static void compare_scaling(const struct bench *bench, const char *title, uint64_t count,
                            uint64_t largest_bytes)
{
    struct script script = write_script(bench->seed, count, largest_bytes);
    struct allocator allocators[ALLOCATOR_COUNT];
    struct trial trials[ALLOCATOR_COUNT * MAX_THREADS];

    for (size_t i = 0; i < ALLOCATOR_COUNT; i++) {
        allocators[i] = allocator_of(bench, i, &script);
        for (unsigned extra = 0; extra < MAX_THREADS; extra++)
            trials[i * MAX_THREADS + extra] = trial_of(&allocators[i], 1 + extra);
    }
    trials_run(trials, SPW_COUNT(trials), bench->round_count);

    print_head(title, SCALING_COLUMNS);
    for (size_t i = 0; i < ALLOCATOR_COUNT; i++)
        print_scaling(allocators[i].name, &trials[i * MAX_THREADS]);
    free_script(&script);
}

void bench_threads(const struct bench *bench)
{
    compare_scaling(bench, "4,096 live blocks of 256 B to 32 KiB for each thread",
                    bench->operation_count, 32 * SPW_KIB);
    compare_scaling(bench, "4,096 live blocks of 256 B to 4 MiB for each thread",
                    bench->operation_count / 8, 4 * SPW_MIB);
}
