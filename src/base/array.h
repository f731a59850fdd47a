/* Heap arrays. */
#ifndef SPW_BASE_ARRAY_H
#define SPW_BASE_ARRAY_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

/* A growing array. All zero is empty; free() its items when done. */
#define SPW_ARRAY(type)  \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

/* Makes room for `extra` more items. False, with the error message set, if memory runs out. */
#define SPW_ARRAY_RESERVE(array, extra)                                           \
    spw_array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra), \
                   sizeof *(array)->items)

/* Yields 0 or -ENOMEM. */
#define SPW_ARRAY_PUSH(array, ...) \
    (SPW_ARRAY_RESERVE(array, 1) ? ((array)->items[(array)->count++] = (__VA_ARGS__), 0) : -ENOMEM)

bool spw_array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_bytes);

/* calloc() that sets the error message, and gives NULL only on failure, even for no items. */
void *spw_allocate(size_t count, size_t item_bytes) __attribute__((malloc));

#define SPW_CONTAINER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#endif
