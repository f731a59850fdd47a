/* Opens the tiers for a run, with the defaults that the command adds to the library's. */
#ifndef TOOLS_RUN_TIERS_H
#define TOOLS_RUN_TIERS_H

#include <stdbool.h>

#include "run/compute.h"

/* Changes `options`. `compute` is what suits the device that it got. */
int tiers_open(spw_options *options, spw_program *program, bool is_demo, spw_manager **manager,
               struct compute **compute);

/* Only the manager. A device.kind of auto becomes cuda in `options`, or emulated with a notice. */
int tiers_open_manager(spw_options *options, spw_manager **manager);

#endif
