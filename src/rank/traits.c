#include "rank/traits.h"

#include "base/numbers.h"

enum {
    LENGTHS = 7, /* of a run of new blocks, by doublings */
    SEQUELS = 3, /* the new blocks after one that returned: up to 1, up to 3, or more */
    USE_GROUPS = 6,
    POPULAR_USES = 32, /* as of a system prompt; no more are counted */

    /* The traits of a new block are its class. */
    LOOSE = 1, /* in no chain */
    LAST,      /* of its batch: often part-filled, so that the next turn has another key for it */
    OPENING,   /* by length: a run that starts a chain, or follows a popular prefix */
    CONTINUING = OPENING + LENGTHS, /* by length: one that follows another block that returned */

    RETURNED = CONTINUING + LENGTHS /* by uses, and then by sequel */
};

_Static_assert((int)RETURNED == SPW_FIRST_RETURNED_CLASS, "the new classes come first");
_Static_assert(RETURNED + USE_GROUPS * SEQUELS + 1 == SPW_CLASSES, "the popular have the last");

static unsigned floor_log2(uint64_t value)
{
    return 63 - (unsigned)__builtin_clzll(value | 1);
}

static unsigned uses_of(uint8_t traits)
{
    return traits < RETURNED ? 1 : 2 + (unsigned)(traits - RETURNED) / SEQUELS;
}

static unsigned sequel_of(uint8_t traits)
{
    return (unsigned)(traits - RETURNED) % SEQUELS;
}

static bool is_regular(uint8_t traits)
{
    return traits >= RETURNED && uses_of(traits) < POPULAR_USES;
}

static uint64_t blocks_left(const struct spw_occasion *occasion)
{
    return spw_excess(occasion->count, occasion->position);
}

uint8_t spw_traits_of_new(const struct spw_occasion *occasion, uint8_t parent_traits)
{
    if (!occasion->is_chain)
        return LOOSE;
    if (blocks_left(occasion) <= 1)
        return LAST;
    if (occasion->position && parent_traits >= OPENING && parent_traits < RETURNED)
        return parent_traits;
    return (uint8_t)((is_regular(parent_traits) ? CONTINUING : OPENING) +
                     spw_min(floor_log2(blocks_left(occasion) - 1), LENGTHS - 1));
}

uint8_t spw_traits_of_returned(uint8_t traits)
{
    return (uint8_t)(RETURNED + SEQUELS * (spw_min(uses_of(traits) + 1, POPULAR_USES) - 2));
}

uint8_t spw_traits_with_sequel(uint8_t traits, const struct spw_occasion *occasion)
{
    if (!is_regular(traits) || sequel_of(traits))
        return traits;
    return (uint8_t)(traits + spw_min(floor_log2(blocks_left(occasion)), SEQUELS - 1));
}

unsigned spw_class_of(uint8_t traits)
{
    static const uint8_t group_of_uses[] = {[2] = 0, 1, 1, 2, 2, 2, 2, 3, 3,
                                            3,       3, 4, 4, 4, 4, 4, 4};

    if (!is_regular(traits))
        return traits < RETURNED ? traits : SPW_CLASSES - 1;
    unsigned uses = uses_of(traits);
    unsigned group = uses < SPW_COUNT(group_of_uses) ? group_of_uses[uses] : USE_GROUPS - 1;
    return RETURNED + group * SEQUELS + sequel_of(traits);
}
