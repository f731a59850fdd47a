/* All that tuning measures, in order and within the time limit. */
#ifndef TOOLS_TUNE_STAGES_H
#define TOOLS_TUNE_STAGES_H

#include "spillway.h"
#include "tune/findings.h"

struct tune_request {
    const spw_options *options; /* whichever knob they set is held */
    uint64_t start_ns, limit_ns, stall_timeout_ns;
};

int stages_run(const struct tune_request *request, struct findings *findings);

#endif
