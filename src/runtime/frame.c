/* Why a frame refuses a call. */
#include "runtime/frame.h"

static const char *describe_phase(enum spw_phase phase)
{
    switch (phase) {
    case SPW_IN_STEP:
        return "while a step is open";
    case SPW_BETWEEN_STEPS:
        return "between the steps of an iteration";
    case SPW_HALF_ABANDONED:
        return "until spw_frame_abandon() has succeeded";
    default:
        return "between iterations";
    }
}

void spw_frame_explain_refusal(const struct spw_frame *frame, unsigned phases, const char *call)
{
    if (!frame)
        spw_set_error("%s() was given NULL", call);
    else if (spw_manager_check_process(frame->program->manager))
        return;
    else if (!(frame->phase & phases))
        spw_set_error("%s() is not allowed %s", call, describe_phase(frame->phase));
    else if (!frame->replay)
        spw_set_error("%s() is for planned programs; this one %s from spw_step_use()", call,
                      frame->runner ? "learns" : "records");
    else
        spw_set_error("%s() is for programs that learn or record, and this one is planned", call);
}
