/* The stand-in for a model's kernels: writes and checks patterns, wherever tensors lie. */
#ifndef TOOLS_RUN_COMPUTE_H
#define TOOLS_RUN_COMPUTE_H

#include "run/pattern.h"
#include "spillway.h"

enum verify { VERIFY_FULL, VERIFY_SAMPLE };

/* A sample is this much at the start of each block, and at the end of the tensor. */
#define SAMPLE_BYTES UINT64_C(32)

/* `count` runs of `width_bytes`, one in each block from `offset` on. */
struct rows {
    uint64_t offset, width_bytes, count;
};

/* The most bytes that a `struct rows` covers. */
#define ROWS_MAX_BYTES (8 * SPW_MIB)

/* Each operation is finished when it returns. */
struct compute {
    void *stream;
    int (*write)(struct compute *compute, char *tensor, uint64_t seed, struct rows rows);
    /* Returns 1 if a byte differs. */
    int (*check)(struct compute *compute, char *tensor, uint64_t seed, struct rows rows);
    void (*close)(struct compute *compute);
};

/* For tensors in host memory. */
struct compute *compute_on_cpu(void);

int compute_open_cuda(int device_index, struct compute **compute);

int compute_write(struct compute *compute, enum verify verify, void *tensor, uint64_t size_bytes,
                  uint64_t seed);

/* Returns 1 if a byte differs. */
int compute_check(struct compute *compute, enum verify verify, void *tensor, uint64_t size_bytes,
                  uint64_t seed);

/* For `data` that holds the rows `pitch_bytes` apart. */
void rows_write(char *data, uint64_t pitch_bytes, uint64_t seed, struct rows rows);
bool rows_match(const char *data, uint64_t pitch_bytes, uint64_t seed, struct rows rows);

#endif
