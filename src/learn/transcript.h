/* Between what a program has learned and a graph, which is what a trace holds. */
#ifndef SPW_LEARN_TRANSCRIPT_H
#define SPW_LEARN_TRANSCRIPT_H

#include "learn/lore.h"

/* Studies the graph's steps as a first iteration. The lore covers its tensors. */
int spw_transcript_read(const struct spw_graph *graph, struct spw_lore *lore);

/* Fills an empty graph with the lore's recording, at the learned sizes. */
int spw_transcript_write(const struct spw_lore *lore, const struct spw_graph *keys,
                         struct spw_graph *graph);

#endif
