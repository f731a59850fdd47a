/* Runs a frame of a planned program call by call, and knows what each of its tensors must hold. */
#ifndef TESTS_RUNTIME_WALKER_H
#define TESTS_RUNTIME_WALKER_H

#include "learn/worker.h"
#include "support/rig.h"

struct walked_tensor {
    struct spw_tensor_info info;
    spw_tensor handle;
    bool is_used; /* so far in the latest iteration */
    char *bytes;  /* its latest contents */
    char *input;  /* what the frame was given, if it is an input */
};

/* Every call fails the test on an error. The program has no views. */
struct walker {
    spw_program *program;
    spw_frame *frame;
    struct worker worker;
    bool expects_zeros;
    uint64_t seed;
    struct walked_tensor *tensors;
    size_t tensor_count, step_count, steps_run;
};

/* Opens a frame, and loads the const and state tensors. Those that are lent it reads instead. */
struct walker walker_open(spw_program *program, bool is_on_gpu);
void walker_close(struct walker *walker);

struct walked_tensor *walker_find(struct walker *walker, spw_tensor handle);

void walker_begin(struct walker *walker);
/* Launches the work of the step that has begun, and checks that its tensors can be looked up. */
void walker_compute(struct walker *walker);
void walker_run_steps(struct walker *walker, size_t count);
void walker_iterate(struct walker *walker);

/* Gives the status of reading the tensor back, and fails the test if that gives a wrong byte. */
int walker_read_back(struct walker *walker, const struct walked_tensor *tensor);
void walker_write_state(struct walker *walker, const struct walked_tensor *tensor);

/* Plans a seeded program so that it swaps, and opens its frame. It holds the only manager. */
struct walker walker_open_random(uint64_t seed, const char *kind, const char *settings);

#endif
