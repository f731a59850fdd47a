/* Merges the order of one episode into that of the lore. */
#ifndef SPW_LEARN_TIMELINE_H
#define SPW_LEARN_TIMELINE_H

#include "learn/lore.h"

/*
 * Afterwards a plan fits the episode, and all that one fitted before. With `replaces`, the lives
 * in the episode forget what they were before. `lore->episode_lives` says which they are.
 */
int spw_timeline_merge(struct spw_lore *lore, const struct spw_episode *episode, bool replaces,
                       bool *changed);

#endif
