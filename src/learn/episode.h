/* An episode is what one iteration did: the tensors that it bore, and what each step named. */
#ifndef SPW_LEARN_EPISODE_H
#define SPW_LEARN_EPISODE_H

#include "plan/graph.h"

/* Where a birth's bytes are. */
enum spw_abode {
    SPW_NOWHERE,    /* it is empty */
    SPW_IN_SLOT,    /* of the frame's buffer */
    SPW_IN_KEPT,    /* a block that the frame keeps for it */
    SPW_IN_POOL,    /* a block that goes when it does */
    SPW_IN_CALLERS, /* the same, unless it lasts to the end, when the caller gets it */
};

/* One life of a temp, input or output. A key that is released can have another. */
struct spw_birth {
    uint64_t size_bytes;
    uint32_t births_at_death, steps_at_death; /* how many the iteration had had by then */
    uint32_t tensor;
    uint8_t alignment_bits;
    bool is_unmanaged;
    bool outlasts; /* the iteration */

    /* The rest is the frame's own. */
    uint8_t abode;
    uint32_t names; /* its own key and its views, as far as they are live */
    const struct spw_slot *slot;
    char *memory;
    struct spw_share *share; /* of a block in the pool, once an output holds that too */
};

/* With this bit an origin is the number of a const or state tensor, and else that of a birth. */
#define SPW_LASTING (UINT32_C(1) << 31)

/* An operand. After a step's last comes one whose tensor is SPW_NONE. */
struct spw_mention {
    uint32_t tensor;
    uint32_t origin; /* of its bytes; another's if it is a view */
    uint32_t access;
};

struct spw_episode {
    SPW_ARRAY(struct spw_birth) births;
    SPW_ARRAY(struct spw_mention) mentions;
};

static inline uint8_t spw_alignment_bits(uint64_t alignment_bytes)
{
    return (uint8_t)(63 - __builtin_clzll(alignment_bytes | SPW_MIN_ALIGNMENT));
}

#endif
