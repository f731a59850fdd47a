/* The bytes that each version of each tensor must hold. Every word depends on its position. */
#ifndef TOOLS_RUN_PATTERN_H
#define TOOLS_RUN_PATTERN_H

#include <stdbool.h>
#include <stdint.h>

#include "base/numbers.h"

static inline uint64_t pattern_seed(uint64_t tensor_index, uint64_t version)
{
    return spw_mix(spw_mix(tensor_index + 1) + version);
}

/* `data` holds the tensor's bytes from `offset` on, which is a multiple of 8. */
void pattern_write(char *data, uint64_t seed, uint64_t offset, uint64_t size_bytes);
bool pattern_matches(const char *data, uint64_t seed, uint64_t offset, uint64_t size_bytes);

#endif
