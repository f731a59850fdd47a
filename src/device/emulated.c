/* The kinds without a GPU. A link's thread does each copy itself. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/units.h"
#include "device/backend.h"
#include "host/populate.h"
#include "spillway.h"

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* Sanitizers do not see non-temporal stores, so their builds copy with memcpy(). */
#if defined(__SSE2__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && \
    !__has_feature(address_sanitizer) && !__has_feature(thread_sanitizer)
#include <emmintrin.h>

enum { CACHE_LINE_BYTES = 64 };

/* Anything smaller may well stay in the cache until it is used. */
#define STREAMING_MIN_BYTES (256 * SPW_KIB)

/*
 * An ordinary store reads its cache line from memory first. A non-temporal one does not, which
 * nearly doubles the speed, but memcpy() uses those only for copies far larger than a chunk.
 */
static void copy_bytes(char *to, const char *from, uint64_t size_bytes)
{
    if (size_bytes < STREAMING_MIN_BYTES) {
        memcpy(to, from, size_bytes);
        return;
    }

    uint64_t head_bytes = -(uintptr_t)to % CACHE_LINE_BYTES;
    uint64_t tail_offset = head_bytes + spw_round_down(size_bytes - head_bytes, CACHE_LINE_BYTES);

    memcpy(to, from, head_bytes);
#pragma GCC unroll 4
    for (uint64_t i = head_bytes; i < tail_offset; i += sizeof(__m128i))
        _mm_stream_si128((void *)(to + i), _mm_loadu_si128((const void *)(from + i)));
    _mm_sfence(); /* no later store, such as an unlock, would order these by itself */
    memcpy(to + tail_offset, from + tail_offset, size_bytes - tail_offset);
}
#else
static void copy_bytes(char *to, const char *from, uint64_t size_bytes)
{
    memcpy(to, from, size_bytes);
}
#endif

static int copy(enum spw_direction direction, void *to, const void *from, uint64_t size_bytes,
                void *stream)
{
    (void)direction, (void)stream;
    copy_bytes(to, from, size_bytes);
    return 0;
}

static int fail_to_allocate(uint64_t size_bytes)
{
    return spw_fail(-ENOMEM, "cannot map %s for the emulated device: %s; lower device.size",
                    SPW_SIZE(size_bytes), spw_errno_text(errno));
}

static int allocate(uint64_t size_bytes, void **memory)
{
    void *mapping =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return fail_to_allocate(size_bytes);

    madvise(mapping, size_bytes, MADV_HUGEPAGE); /* only a matter of speed */
    /* After a fork, every write to an inherited page would fault. */
    int status = madvise(mapping, size_bytes, MADV_DONTFORK) ? fail_to_allocate(size_bytes) : 0;
    if (!status && spw_populate(mapping, size_bytes, SPW_PAGES_THP))
        status = spw_fail(-ENOMEM, "the emulated device: %s; lower device.size", spw_last_error());
    if (status) {
        munmap(mapping, size_bytes);
        return status;
    }
    *memory = mapping;
    return 0;
}

static void release(void *memory, uint64_t size_bytes)
{
    munmap(memory, size_bytes);
}

static int refuse_to_allocate(uint64_t size_bytes, void **memory)
{
    (void)memory;
    return spw_fail(-ENOMEM, "cannot allocate %s: a device of kind none has no memory",
                    SPW_SIZE(size_bytes));
}

static int describe(int index, struct spw_device_info *info)
{
    (void)index;
    snprintf(info->name, sizeof info->name, "%s", spw_device_kind_names[info->kind]);
    return 0;
}

const struct spw_backend spw_emulated_backend = {
    .describe = describe,
    .alignment_bytes = SPW_SECTOR_BYTES,
    .granule_bytes = SPW_SECTOR_BYTES,
    .allocate = allocate,
    .release = release,
    .copy = copy,
};

const struct spw_backend spw_none_backend = {
    .describe = describe,
    .alignment_bytes = SPW_SECTOR_BYTES,
    .granule_bytes = SPW_SECTOR_BYTES,
    .allocate = refuse_to_allocate,
    .copy = copy,
};
