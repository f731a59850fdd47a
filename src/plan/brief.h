/* The brief: a program on a machine, with the tables that every stage of planning reads. */
#ifndef SPW_PLAN_BRIEF_H
#define SPW_PLAN_BRIEF_H

#include "plan/machine.h"

/*
 * Tensors swap in parts, each on its own. So a load can follow a store through the same range,
 * only what is overwritten has to leave, and a tensor can be split between host and disk.
 */
struct spw_part {
    uint64_t offset_bytes, size_bytes;
    uint32_t tensor;
};

/* What comes after a use. */
struct spw_gap_after {
    uint32_t step; /* of the use itself */
    uint32_t next; /* the tensor's next use; its first if it persists, or else SPW_NONE */
};

struct spw_brief {
    const struct spw_graph *graph;
    const struct spw_machine *machine;
    struct spw_gap_after *gaps; /* by use */
    uint64_t *start_ns;         /* by step were there no stalls, and then the iteration's end */
    SPW_ARRAY(struct spw_part) parts;
    uint32_t *first_parts;  /* by tensor, and then their count */
    uint64_t part_bytes;    /* no part is larger */
    uint64_t small_bytes;   /* tensors below this size take a trifle of the compute tier together */
    uint64_t granule_bytes; /* of seatings in which tensors swap */
    bool has_lower_tier, has_lender;
};

/* Freeing is allowed after a failure. */
int spw_brief_init(struct spw_brief *brief, const struct spw_graph *graph,
                   const struct spw_machine *machine);
void spw_brief_free(struct spw_brief *brief);

static inline uint64_t spw_length_ns(const struct spw_brief *brief, uint32_t step)
{
    return brief->start_ns[step + 1] - brief->start_ns[step];
}

static inline const struct spw_graph_tensor *spw_tensor_of_use(const struct spw_brief *brief,
                                                               uint32_t use)
{
    return &brief->graph->tensors.items[brief->graph->uses.items[use].tensor];
}

/* Whether the tensor's bytes must survive from this use to its next. */
static inline bool spw_outlives_use(const struct spw_brief *brief, uint32_t use)
{
    uint32_t next = brief->gaps[use].next;

    return next != SPW_NONE && (brief->graph->uses.items[next].reads ||
                                spw_kind_persists(spw_tensor_of_use(brief, use)->kind));
}

/* The step of the next use, counted on past the last one if it is the next iteration's. */
static inline uint32_t spw_next_step(const struct spw_brief *brief, uint32_t use)
{
    uint32_t next = brief->gaps[use].next;

    return brief->gaps[next].step + (next <= use ? (uint32_t)brief->graph->steps.count : 0);
}

/* Whether the caller wants the tensor out of the compute tier after this use. */
static inline bool spw_is_forced_out(const struct spw_brief *brief, uint32_t use)
{
    return spw_tensor_of_use(brief, use)->residence == SPW_RESIDENCE_WHILE_USED &&
           spw_outlives_use(brief, use) && spw_next_step(brief, use) > brief->gaps[use].step + 1;
}

/* The links to and from the tier just below the one that steps compute from. */
static inline enum spw_link spw_load_link(const struct spw_machine *machine)
{
    return machine->compute_tier == SPW_TIER_DEVICE ? SPW_LINK_TO_DEVICE : SPW_LINK_DISK_READ;
}

static inline enum spw_link spw_store_link(const struct spw_machine *machine)
{
    return machine->compute_tier == SPW_TIER_DEVICE ? SPW_LINK_FROM_DEVICE : SPW_LINK_DISK_WRITE;
}

#endif
