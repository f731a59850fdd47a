#include "disk/reuse.h"

#include <unistd.h>

#include "base/numbers.h"
#include "spillway.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

enum { CACHE_LINE_BYTES = 64 };

/* A guest may be told of all its host's caches together, but a core can use at most this. */
#define MOST_CACHE_BYTES (32 * SPW_MIB)

/* Each group of AMD's cores has a last-level cache of its own. */
static uint64_t private_cache_bytes(void)
{
    unsigned eax, ebx, ecx, edx;
    bool can_flush = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && ebx & bit_CLFLUSHOPT;
    long size_bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);

    if (!can_flush || !__builtin_cpu_is("amd") || size_bytes <= 0)
        return 0;
    return spw_min((uint64_t)size_bytes, MOST_CACHE_BYTES);
}

__attribute__((target("clflushopt"))) static void flush(char *memory, uint64_t size_bytes)
{
    for (uint64_t i = 0; i < size_bytes; i += CACHE_LINE_BYTES)
        _mm_clflushopt(memory + i);
}
#else
static uint64_t private_cache_bytes(void)
{
    return 0;
}

static void flush(char *memory, uint64_t size_bytes)
{
    (void)memory, (void)size_bytes;
}
#endif

/* A cache keeps some lines for longer than its size would suggest. */
uint64_t spw_reuse_horizon(const struct spw_hardware *hardware)
{
    return spw_hardware_is_virtio(hardware) ? 3 * private_cache_bytes() : 0;
}

#define PEEK(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define POKE(field, value) atomic_store_explicit(&(field), (value), memory_order_relaxed)

bool spw_reuse_note(struct spw_reuse *reuse, const void *memory, uint64_t size_bytes)
{
    uint64_t now = atomic_fetch_add_explicit(&reuse->clock_bytes, size_bytes, memory_order_relaxed);
    /* A block counts for the read that covers its first byte, so neighbours do not share one. */
    uint64_t first = spw_divide_up((uintptr_t)memory, SPW_IO_UNIT_BYTES);
    uint64_t end = spw_divide_up((uintptr_t)memory + size_bytes, SPW_IO_UNIT_BYTES);
    bool is_recent = false;

    for (uint64_t block = first; block < end; block++) {
        size_t slot = block % SPW_REUSE_SLOTS;

        is_recent |= PEEK(reuse->slots[slot].block) == block &&
                     now - PEEK(reuse->slots[slot].read_at) < reuse->horizon_bytes;
        POKE(reuse->slots[slot].block, block);
        POKE(reuse->slots[slot].read_at, now);
    }
    return is_recent;
}

bool spw_reuse_prepare(struct spw_reuse *reuse, char *memory, uint64_t size_bytes)
{
    bool is_recent = spw_reuse_note(reuse, memory, size_bytes);

    if (is_recent)
        flush(memory, size_bytes);
    return is_recent;
}
