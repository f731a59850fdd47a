/*
 * Tells AddressSanitizer which bytes of a pool may be touched. Its functions are weak here, so a
 * program that was built with it is watched even if the library was not.
 */
#ifndef SPW_POOL_SANITIZER_H
#define SPW_POOL_SANITIZER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPW_IF_LINKED __attribute__((weak, visibility("default")))

SPW_IF_LINKED void __asan_poison_memory_region(const volatile void *start, size_t size_bytes);
SPW_IF_LINKED void __asan_unpoison_memory_region(const volatile void *start, size_t size_bytes);

static inline bool spw_sanitizer_is_present(void)
{
    return __asan_poison_memory_region != NULL;
}

static inline void spw_sanitizer_forbid(bool is_watched, uint64_t address, uint64_t size_bytes)
{
    if (__builtin_expect(is_watched, false))
        __asan_poison_memory_region((void *)address, size_bytes);
}

static inline void spw_sanitizer_allow(bool is_watched, uint64_t address, uint64_t size_bytes)
{
    if (__builtin_expect(is_watched, false))
        __asan_unpoison_memory_region((void *)address, size_bytes);
}

#endif
