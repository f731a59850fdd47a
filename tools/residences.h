/* --keep and --evict, which choose tensors by patterns of their names. */
#ifndef TOOLS_RESIDENCES_H
#define TOOLS_RESIDENCES_H

#include "flags.h"

extern const struct flag keep_flag, evict_flag;

/* Each is a list of globs with commas between them, or NULL. */
struct residences {
    const char *kept, *evicted;
};

/* A tensor that matches both is kept. Fails for a pattern that matches nothing. */
int residences_apply(struct residences residences, spw_program *program);

#endif
