/* Outputs that the caller holds. */
#ifndef SPW_RUNTIME_OUTPUT_H
#define SPW_RUNTIME_OUTPUT_H

#include "runtime/frame.h"

/* Gives back the room of a hold that failed, once no copy writes there any more. */
void spw_frame_release_unheld(struct spw_frame *frame);

#endif
