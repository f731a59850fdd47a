/* Finds a number by its name. The names stay with their owner, so an entry is 8 bytes. */
#ifndef SPW_BASE_NAME_INDEX_H
#define SPW_BASE_NAME_INDEX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zero is empty. It holds fewer than 2^31 names. */
struct spw_name_index {
    struct spw_name_slot *slots;
    size_t slot_count, name_count;
    uint64_t seed;
};

void spw_name_index_free(struct spw_name_index *index);

/* `name_of` gives the name that a number was added under. */
bool spw_name_index_find(const struct spw_name_index *index, const char *name,
                         const char *(*name_of)(const void *owner, uint32_t number),
                         const void *owner, uint32_t *number);

/* Makes room for one more name. False, with the error message set, if memory runs out. */
bool spw_name_index_reserve(struct spw_name_index *index);

/* Needs that room, and a name that is not there yet. */
void spw_name_index_add(struct spw_name_index *index, const char *name, uint32_t number);

#endif
