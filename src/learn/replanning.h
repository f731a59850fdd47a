/* Keeps a learner's plan up with its lore, on a thread of its own. */
#ifndef SPW_LEARN_REPLANNING_H
#define SPW_LEARN_REPLANNING_H

#include "learn/learner.h"

int spw_replanning_start(struct spw_learner *learner);
void spw_replanning_stop(struct spw_learner *learner);

/* Says that the lore may have changed. Needs the learner's lock, and may drop it for a while. */
void spw_replanning_prompt(struct spw_learner *learner);

int spw_replanning_await(struct spw_learner *learner, uint64_t deadline_ns);
int spw_replanning_freeze(struct spw_learner *learner, uint64_t deadline_ns);

#endif
