/* Taking the caller's word on where a tensor is to be. */
#ifndef SPW_RUNTIME_PLACEMENT_H
#define SPW_RUNTIME_PLACEMENT_H

#include "runtime/loans.h"

/* Adds a tensor and places it, or does neither. */
int spw_program_add_lent(struct spw_program *program, const struct spw_tensor_info *info,
                         const struct spw_placement *placement,
                         const struct spw_file_identity *identity, spw_tensor *tensor);

/* Fails if any tensor has a placement, which only planning obeys. */
int spw_placements_check_none(const struct spw_graph *graph);

#endif
