#include "base/name_index.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/thread.h"

struct spw_name_slot {
    uint32_t hash; /* 0 while the slot is empty */
    uint32_t number;
};

static uint32_t hash_of(const struct spw_name_index *index, const char *name)
{
    return (uint32_t)XXH3_64bits_withSeed(name, strlen(name), index->seed) | UINT32_C(1) << 31;
}

void spw_name_index_free(struct spw_name_index *index)
{
    free(index->slots);
    *index = (struct spw_name_index){0};
}

bool spw_name_index_find(const struct spw_name_index *index, const char *name,
                         const char *(*name_of)(const void *owner, uint32_t number),
                         const void *owner, uint32_t *number)
{
    if (!index->name_count)
        return false;

    uint32_t hash = hash_of(index, name);
    for (size_t at = hash;; at++) {
        struct spw_name_slot slot = index->slots[at & (index->slot_count - 1)];

        if (!slot.hash)
            return false;
        if (slot.hash == hash && strcmp(name_of(owner, slot.number), name) == 0) {
            *number = slot.number;
            return true;
        }
    }
}

static void insert(struct spw_name_slot *slots, size_t slot_count, struct spw_name_slot slot)
{
    size_t at = slot.hash;

    while (slots[at & (slot_count - 1)].hash)
        at++;
    slots[at & (slot_count - 1)] = slot;
}

bool spw_name_index_reserve(struct spw_name_index *index)
{
    if (2 * index->name_count < index->slot_count)
        return true;

    size_t slot_count = spw_max(2 * index->slot_count, 64);
    struct spw_name_slot *slots = spw_allocate(slot_count, sizeof *slots);
    if (!slots)
        return false;
    /* With a seed that differs each time, no file can be made of names that collide. */
    if (!index->slots)
        index->seed = spw_mix(spw_now_ns() ^ spw_mix((uintptr_t)slots));
    for (size_t i = 0; index->slots && i < index->slot_count; i++)
        if (index->slots[i].hash)
            insert(slots, slot_count, index->slots[i]);
    free(index->slots);
    index->slots = slots;
    index->slot_count = slot_count;
    return true;
}

void spw_name_index_add(struct spw_name_index *index, const char *name, uint32_t number)
{
    insert(index->slots, index->slot_count, (struct spw_name_slot){hash_of(index, name), number});
    index->name_count++;
}
