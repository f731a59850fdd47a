/* Described machines, and what the planner makes of a program on them. */
#ifndef TESTS_PLAN_MODEL_MACHINE_H
#define TESTS_PLAN_MODEL_MACHINE_H

#include "plan/planner.h"
#include "runtime/program.h"
#include "support/rig.h"

#define ROOMY (UINT64_C(1) << 50)

/* Every link moves a byte a nanosecond. A size of 0 is an absent tier. Planning has no deadline. */
struct spw_machine machine_of(uint64_t device_bytes, uint64_t host_bytes, uint64_t disk_bytes);

struct outcome {
    uint64_t iteration_ns, ideal_ns, bytes[SPW_LINKS];
    uint64_t primed_bytes, host_to_disk_bytes, split_count; /* of tensors, between host and disk */
};

/* Destroys the program. */
struct outcome outcome_of(spw_program *program, struct spw_machine machine);

/* Each step uses one tensor of LAYER_BYTES, which a link moves in 100 ms. State is updated. */
#define LAYER_BYTES UINT64_C(100003840)
spw_program *layers(int count, const char *kind, int step_ms);

#endif
