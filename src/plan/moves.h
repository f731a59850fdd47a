/* The loads and stores that a seating calls for, whatever lies below the compute tier. */
#ifndef SPW_PLAN_MOVES_H
#define SPW_PLAN_MOVES_H

#include "plan/seating.h"

enum spw_move_kind { SPW_MOVE_STEP, SPW_MOVE_LOAD, SPW_MOVE_STORE };

struct spw_move {
    enum spw_move_kind kind;
    uint32_t subject;   /* the step or the part */
    uint64_t offset;    /* of the part, in the frame segment */
    uint32_t next_load; /* the later move that loads these same bytes, or SPW_NONE */
    uint32_t written;   /* of a store: how many steps run before it can start */
    uint32_t due;       /* of one at the end: the next iteration's move that waits for it */
};

/* All zero is empty. Each store comes as late as it can, and each load just before its step. */
struct spw_moves {
    SPW_ARRAY(struct spw_move) list;
    SPW_ARRAY(struct spw_move) primes; /* loads of what each iteration finds left by the last */
};

/* Replaces what `moves` held. */
int spw_list_moves(const struct spw_seating *seating, struct spw_moves *moves);
void spw_moves_free(struct spw_moves *moves);

#endif
