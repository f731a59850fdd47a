/*
 * Counts allocations, on any thread, inside the C library or out. It is all in this header, since
 * every test would take a malloc() that it found in the library of doubles.
 */
#ifndef TESTS_SUPPORT_COUNTED_HEAP_H
#define TESTS_SUPPORT_COUNTED_HEAP_H

#include <stdatomic.h>

#include "support/rig.h"

static atomic_ulong heap_allocations;

/* For tests that leave threads idle: under a sanitizer each allocates whenever it first runs. */
static _Thread_local unsigned long this_threads_allocations;

static void note_allocation(void)
{
    heap_allocations++;
    this_threads_allocations++;
}

#if SANITIZED
int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                              void (*on_free)(const volatile void *));

static void count_allocation(const volatile void *memory, size_t size)
{
    note_allocation();
}

static void ignore_free(const volatile void *memory)
{
}

__attribute__((constructor)) static void install_hooks(void)
{
    __sanitizer_install_malloc_and_free_hooks(count_allocation, ignore_free);
}
#else
#define COUNTED(name, real, parameters, arguments)               \
    void *real parameters;                                       \
    __attribute__((visibility("default"))) void *name parameters \
    {                                                            \
        note_allocation();                                       \
        return real arguments;                                   \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
COUNTED(malloc, __libc_malloc, (size_t size), (size))
COUNTED(calloc, __libc_calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, __libc_realloc, (void *memory, size_t size), (memory, size))
COUNTED(aligned_alloc, __libc_memalign, (size_t alignment, size_t size), (alignment, size))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

#endif
