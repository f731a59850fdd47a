/* Finding a frame's tensors wherever they are, to copy them out. */
#ifndef SPW_RUNTIME_CONTENTS_H
#define SPW_RUNTIME_CONTENTS_H

#include "runtime/replay.h"

/* Fails unless it is an output that has contents. */
int spw_replay_find_output(struct spw_replay *replay, spw_tensor tensor,
                           const struct spw_graph_tensor **output);

/* As spw_frame_read(), for a frame that has been checked. */
int spw_frame_copy_out(spw_frame *frame, spw_tensor tensor, uint64_t offset_bytes, char *data,
                       uint64_t size_bytes, uint64_t deadline_ns);

/* During a visit, and at rest. The tensor may be on its way to a new plan's homes. */
struct spw_site spw_replay_find_latest(const struct spw_replay *replay, uint32_t tensor,
                                       uint64_t offset_bytes);

#endif
