/*
 * Makes a refutation say more, by changing items' places in a layout that it would allow. In both
 * calls, the premises cannot all hold, and `choice` is the one about the item being refuted.
 */
#ifndef SPW_LAYOUT_SYMMETRY_H
#define SPW_LAYOUT_SYMMETRY_H

#include "layout/premises.h"
#include "layout/trail.h"

enum { SPW_MAX_TWINS = 64 };

/*
 * Lying on items that live within its own lifetime is no way out for the chosen one: it could sink
 * beneath them, which has just failed. So it must lie on one that sticks out. This is what spares
 * the search every order of a stack.
 */
void spw_skip_stacks(struct spw_premises *premises, const struct spw_trail *trail,
                     struct spw_premise *choice);

/*
 * Lists the items equal to the chosen one, and makes the premises refute them too. Returns how
 * many.
 */
uint32_t spw_enlist_twins(struct spw_premises *premises, const struct spw_trail *trail,
                          struct spw_premise *choice, uint32_t twins[SPW_MAX_TWINS]);

#endif
