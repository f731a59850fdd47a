/* The built-in program: one decode step of a transformer too large for its memory. */
#ifndef TOOLS_RUN_DEMO_H
#define TOOLS_RUN_DEMO_H

#include "spillway.h"

#define DEMO_NAME "built-in transformer decode"

/* The size of each memory tier unless set. The weights are nearly twice the two together. */
#define DEMO_TIER_SIZE "192M"

/* Adds the tensors and steps to an empty program. */
int demo_declare(spw_program *program);

#endif
