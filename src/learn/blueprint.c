#include "learn/blueprint.h"

#include <stdlib.h>

const struct spw_slot spw_no_slot = {.next = &spw_no_slot};

static const struct spw_slot *slot_of(const struct spw_blueprint *blueprint, uint32_t life)
{
    return life == SPW_NONE ? &spw_no_slot : &blueprint->slots[life];
}

const struct spw_slot *spw_blueprint_first_slot(const struct spw_blueprint *blueprint,
                                                uint32_t tensor)
{
    if (!blueprint || tensor >= blueprint->tensor_count)
        return &spw_no_slot;
    return slot_of(blueprint, blueprint->first_slots[tensor]);
}

static void draft_slot(struct spw_blueprint *blueprint, const struct spw_life *life,
                       struct spw_slot *slot)
{
    uint64_t size_bytes = spw_align_up(life->size_bytes, SPW_MIN_ALIGNMENT);

    *slot = (struct spw_slot){
        .buffer_bytes = life->first == SPW_NONE ? 0 : size_bytes,
        .kept_bytes = life->outlasts ? size_bytes : 0,
        .filling_bytes = spw_filling_bytes(size_bytes),
        .alignment_bytes = UINT64_C(1) << life->alignment_bits,
        .next = slot_of(blueprint, life->next),
        .first = life->first,
        .end = life->last + 1,
        .tensor = life->tensor,
    };
    blueprint->sized_count += size_bytes != 0;
    blueprint->kept_bytes += slot->kept_bytes;
    if (slot->buffer_bytes)
        blueprint->alignment_bytes = spw_max(blueprint->alignment_bytes, slot->alignment_bytes);
}

int spw_blueprint_draft(const struct spw_lore *lore, uint64_t guard_bytes,
                        struct spw_blueprint **blueprint)
{
    struct spw_blueprint *drafted = spw_allocate(1, sizeof *drafted);
    if (!drafted)
        return -ENOMEM;

    *drafted = (struct spw_blueprint){
        .references = 1,
        .version = lore->version,
        .slots = spw_allocate(lore->lives.count, sizeof *drafted->slots),
        .first_slots = spw_allocate(lore->keys.count, sizeof *drafted->first_slots),
        .slot_count = lore->lives.count,
        .tensor_count = lore->keys.count,
        .position_count = lore->position_count,
        .guard_bytes = guard_bytes,
        .alignment_bytes = SPW_MIN_ALIGNMENT,
    };
    if (!drafted->slots || !drafted->first_slots) {
        spw_blueprint_release(drafted);
        return -ENOMEM;
    }
    for (size_t i = 0; i < lore->lives.count; i++)
        draft_slot(drafted, &lore->lives.items[i], &drafted->slots[i]);
    for (size_t i = 0; i < lore->keys.count; i++)
        drafted->first_slots[i] = lore->keys.items[i].first_life;
    *blueprint = drafted;
    return 0;
}

static struct spw_layout_buffer describe_slot(const void *context, size_t index)
{
    const struct spw_blueprint *blueprint = context;
    const struct spw_slot *slot = &blueprint->slots[index];

    if (!slot->buffer_bytes)
        return (struct spw_layout_buffer){0};
    return (struct spw_layout_buffer){.lower = slot->first,
                                      .upper = slot->end,
                                      .size_bytes = slot->buffer_bytes + blueprint->guard_bytes,
                                      .alignment_bytes = slot->alignment_bytes};
}

int spw_blueprint_lay_out(struct spw_blueprint *blueprint, const struct spw_layout_goal *goal)
{
    struct spw_packing_list list = {blueprint->slot_count, describe_slot, blueprint};
    uint64_t *offsets = spw_allocate(list.count, sizeof *offsets);
    int status = offsets ? spw_pack(&list, goal, offsets, &blueprint->packing) : -ENOMEM;

    for (size_t i = 0; !status && i < list.count; i++)
        blueprint->slots[i].offset = offsets[i];
    free(offsets);
    return status;
}

void spw_blueprint_release(struct spw_blueprint *blueprint)
{
    if (!blueprint || atomic_fetch_sub(&blueprint->references, 1) > 1)
        return;
    free(blueprint->first_slots);
    free(blueprint->slots);
    free(blueprint);
}
