/* Which parts of a tensor a caller may copy in or out. */
#ifndef SPW_RUNTIME_PIECE_H
#define SPW_RUNTIME_PIECE_H

#include <stdint.h>

/* Fails unless this is a piece of the tensor that can be copied by itself. */
int spw_piece_check(const char *name, uint64_t tensor_bytes, uint64_t offset_bytes,
                    uint64_t size_bytes);

#endif
