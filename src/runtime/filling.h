/* How much of each const or state tensor the caller has supplied. Not thread-safe. */
#ifndef SPW_RUNTIME_FILLING_H
#define SPW_RUNTIME_FILLING_H

#include "plan/graph.h"

struct spw_filled {
    uint64_t size_bytes;           /* from the start */
    uint64_t torn_start, torn_end; /* what failed writes may have left half done */
};

struct spw_filling {
    const struct spw_graph *graph;
    enum spw_tensor_kind kind;
    struct spw_filled *tensors;
    size_t missing_count; /* tensors of that kind that steps use, and that are not whole */
};

int spw_filling_init(struct spw_filling *filling, const struct spw_graph *graph,
                     enum spw_tensor_kind kind);
void spw_filling_free(struct spw_filling *filling);

/* Fails if a write from `offset_bytes` would leave a hole before it. */
int spw_filling_check_write(const struct spw_filling *filling, uint32_t tensor,
                            uint64_t offset_bytes);
void spw_filling_record_write(struct spw_filling *filling, uint32_t tensor, uint64_t offset_bytes,
                              uint64_t size_bytes, bool succeeded);

/* Both give -ENODATA. */
int spw_filling_check_read(const struct spw_filling *filling, uint32_t tensor,
                           uint64_t offset_bytes, uint64_t size_bytes);
int spw_filling_check_all(const struct spw_filling *filling);

#endif
