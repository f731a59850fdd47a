/* Seeded programs with every kind of tensor and of use. */
#ifndef TESTS_SUPPORT_RANDOM_PROGRAM_H
#define TESTS_SUPPORT_RANDOM_PROGRAM_H

#include "support/test.h"

spw_program *random_program(uint64_t seed, uint64_t max_tensor_bytes);

#endif
