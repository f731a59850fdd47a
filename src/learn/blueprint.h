/* The plan of a program that learns: a slot for each life. Once it is laid out it never changes. */
#ifndef SPW_LEARN_BLUEPRINT_H
#define SPW_LEARN_BLUEPRINT_H

#include <stdatomic.h>

#include "learn/lore.h"
#include "plan/packing.h"

struct spw_slot {
    uint64_t offset;
    uint64_t buffer_bytes; /* its size if it is in the buffer, and else 0 */
    uint64_t filling_bytes, alignment_bytes;
    const struct spw_slot *next; /* for the key's next life */
    uint32_t first, end;         /* it is this life's during the positions [first, end) */
    uint64_t kept_bytes;         /* its size if it outlasts the iteration, in a block of its own */
    uint32_t tensor;
};

/* Nothing fits it, and it is its own next. */
extern const struct spw_slot spw_no_slot;

struct spw_blueprint {
    atomic_uint references;
    uint64_t version; /* of the lore */
    struct spw_slot *slots;
    uint32_t *first_slots; /* by tensor, or SPW_NONE */
    size_t slot_count, tensor_count;
    size_t sized_count; /* slots that are not empty */
    uint32_t position_count;
    uint64_t guard_bytes; /* after each slot */
    uint64_t alignment_bytes, kept_bytes;
    struct spw_packing packing;
};

/* Copies what it needs of the lore, which is quick. */
int spw_blueprint_draft(const struct spw_lore *lore, uint64_t guard_bytes,
                        struct spw_blueprint **blueprint);

/* Finds the offsets, which takes as long as the goal allows. */
int spw_blueprint_lay_out(struct spw_blueprint *blueprint, const struct spw_layout_goal *goal);

/* Takes NULL too. */
void spw_blueprint_release(struct spw_blueprint *blueprint);

/* Likewise. */
const struct spw_slot *spw_blueprint_first_slot(const struct spw_blueprint *blueprint,
                                                uint32_t tensor);

#endif
