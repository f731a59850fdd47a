/* One copy that is seen out, however long it takes, for the calls that take no timeout. */
#ifndef SPW_TRANSFER_CARRY_H
#define SPW_TRANSFER_CARRY_H

#include "transfer/mover.h"

/* At most one side is on disk. `tensor` is for messages. */
int spw_carry(struct spw_mover *mover, const char *tensor, struct spw_endpoint from,
              struct spw_endpoint to, uint64_t size_bytes);

#endif
