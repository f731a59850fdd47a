/*
 * Each thread's cache of free small blocks. Its owner uses it with no lock and no atomic
 * instruction, yet a full pool can take back what a sleeping or finished thread has left there.
 *
 * The two sides meet as in Dekker's algorithm: the owner sets `is_busy` and reads the gate, and the
 * pool shuts the gate and reads `is_busy`. Both need a barrier between. membarrier(2) lets the
 * pool, which seldom does this, pay for the owner's too.
 *
 * A cache belongs to the pool and is found by the thread's address. So nothing runs when a thread
 * ends, and the next to get that address inherits the cache.
 */
#ifndef SPW_POOL_CACHES_H
#define SPW_POOL_CACHES_H

#include <pthread.h>

#include "pool/slabs.h"

enum { SPW_CACHE_SLOT_BITS = 10, SPW_CACHE_SLOTS = 1 << SPW_CACHE_SLOT_BITS };

enum spw_gate {
    SPW_GATE_OPEN,
    SPW_GATE_FENCED, /* open, but membarrier(2) is denied, so owners need barriers of their own */
    SPW_GATE_SHUT
};

struct spw_shelf {
    struct spw_small_block *blocks;
    uint32_t count, capacity;
    _Atomic uint64_t allocations, frees; /* only the owner writes them */
};

struct spw_thread_cache {
    char apart[64]; /* from whatever the heap put before it */
    uintptr_t owner;
    atomic_bool is_busy;
    unsigned clan;
    struct spw_thread_cache *next;
    struct spw_shelf shelves[SPW_SMALL_CLASSES];
    struct spw_small_block room[];
};

/* But for the inline functions, calls need the pool's lock. */
struct spw_caches {
    _Atomic enum spw_gate gate;
    struct spw_thread_cache *_Atomic slots[SPW_CACHE_SLOTS];
    struct spw_thread_cache *all;
    struct spw_slabs *slabs;
    uint64_t shelf_bytes; /* about the most that one class keeps */
    unsigned count, clan_count, shutters;
    bool has_membarrier;
};

void spw_caches_init(struct spw_caches *caches, struct spw_slabs *slabs, uint64_t pool_bytes);
void spw_caches_free(struct spw_caches *caches);

/* Empties every cache, and keeps them all out of use until each such call has been undone. */
void spw_caches_shut(struct spw_caches *caches);
void spw_caches_reopen(struct spw_caches *caches);

/* That of this thread. */
unsigned spw_caches_clan(struct spw_caches *caches);

/* Stocks this thread's shelf from its clan's slabs, if it can have a cache. */
void spw_caches_stock(struct spw_caches *caches, unsigned size_class);

/* Makes room on that shelf likewise. */
void spw_caches_make_room(struct spw_caches *caches, unsigned size_class);

static inline uintptr_t spw_this_thread(void)
{
#if defined(__aarch64__) || (defined(__x86_64__) && (__GNUC__ >= 11 || __clang_major__ >= 14))
    return (uintptr_t)__builtin_thread_pointer();
#else
    return (uintptr_t)pthread_self();
#endif
}

/* The slot that has this thread's cache, or else would. */
static inline size_t spw_thread_cache_slot(const struct spw_caches *caches,
                                           struct spw_thread_cache **cache)
{
    uintptr_t thread = spw_this_thread();
    size_t slot = spw_hash_bits(thread, SPW_CACHE_SLOT_BITS);

    while ((*cache = atomic_load_explicit(&caches->slots[slot], memory_order_acquire)) &&
           SPW_UNLIKELY((*cache)->owner != thread))
        slot = (slot + 1) % SPW_CACHE_SLOTS;
    /* Makes the hand-over from a finished thread plain to a race detector. */
    if (*cache)
        (void)atomic_load_explicit(&(*cache)->is_busy, memory_order_acquire);
    return slot;
}

static inline void spw_thread_cache_leave(struct spw_thread_cache *cache)
{
    atomic_store_explicit(&cache->is_busy, false, memory_order_release);
}

/* This thread's cache, or NULL if it has none or the gate is shut. */
static inline struct spw_thread_cache *spw_thread_cache_enter(const struct spw_caches *caches)
{
    struct spw_thread_cache *cache;

    spw_thread_cache_slot(caches, &cache);
    if (SPW_UNLIKELY(!cache))
        return NULL;
    atomic_store_explicit(&cache->is_busy, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    if (SPW_LIKELY(atomic_load_explicit(&caches->gate, memory_order_acquire) == SPW_GATE_OPEN))
        return cache;

    atomic_exchange(&cache->is_busy, true);
    if (atomic_load(&caches->gate) != SPW_GATE_SHUT)
        return cache;
    spw_thread_cache_leave(cache);
    return NULL;
}

static inline void spw_count_one(_Atomic uint64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

/* Takes a block from this thread's cache and makes it live, or gives 0. */
static inline uint64_t spw_thread_cache_pop(const struct spw_caches *caches, unsigned size_class,
                                            uint32_t label)
{
    struct spw_thread_cache *cache = spw_thread_cache_enter(caches);
    uint64_t address = 0;

    if (SPW_UNLIKELY(!cache))
        return 0;
    struct spw_shelf *shelf = &cache->shelves[size_class];
    if (SPW_LIKELY(shelf->count)) {
        struct spw_small_block block = shelf->blocks[--shelf->count];

        atomic_store_explicit(block.label, label, memory_order_relaxed);
        spw_count_one(&shelf->allocations);
        address = block.address;
    }
    spw_thread_cache_leave(cache);
    return address;
}

/* False if this thread's cache cannot take the block. */
static inline bool spw_thread_cache_push(const struct spw_caches *caches, unsigned size_class,
                                         struct spw_small_block block)
{
    struct spw_thread_cache *cache = spw_thread_cache_enter(caches);

    if (SPW_UNLIKELY(!cache))
        return false;
    struct spw_shelf *shelf = &cache->shelves[size_class];
    bool has_room = shelf->count < shelf->capacity;
    if (SPW_LIKELY(has_room)) {
        shelf->blocks[shelf->count++] = block;
        spw_count_one(&shelf->frees);
    }
    spw_thread_cache_leave(cache);
    return has_room;
}

#endif
