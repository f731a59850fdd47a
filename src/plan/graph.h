/* A program as declared: its tensors, and the steps that use them. */
#ifndef SPW_PLAN_GRAPH_H
#define SPW_PLAN_GRAPH_H

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/name_index.h"
#include "base/numbers.h"
#include "spillway.h"

/* With these limits no sum of sizes or times, over all frames, overflows 64 bits. */
#define SPW_MAX_TENSORS (1u << 22)
#define SPW_MAX_STEPS (1u << 22)
#define SPW_MAX_USES (1u << 24)
#define SPW_MAX_TOTAL_BYTES (1024 * SPW_TIB)
#define SPW_MAX_TOTAL_NS (1000000 * SPW_NS_PER_S)

#define SPW_MIN_ALIGNMENT 256u

/* In place of a tensor, step or operation number. */
#define SPW_NONE UINT32_MAX

/* What of the caller's holds a const or state tensor, in place of a home in a lower tier. */
enum spw_lender { SPW_LENDER_NONE, SPW_LENDER_MEMORY, SPW_LENDER_FILE };

struct spw_graph_tensor {
    char *name;
    uint64_t size_bytes;
    enum spw_tensor_kind kind;
    uint32_t alignment_bytes;
    uint32_t storage; /* the tensor that holds its bytes: itself, unless it is a view */
    uint64_t storage_offset;
    uint32_t first_step, last_step; /* of its storage's uses, or SPW_NONE */
    bool starts_with_read;          /* its first use needs earlier contents */
    enum spw_residence residence;
    enum spw_lender lender;
    uintptr_t lent_address; /* in memory */
    struct spw_loan *loan;  /* of a file; only the runtime looks at it */
};

/* How one step uses one storage. Views are resolved, and empty tensors have no uses. */
struct spw_use {
    uint32_t tensor;
    bool reads, writes;
};

struct spw_graph_step {
    char *name;
    uint64_t duration_ns;
    uint32_t first_use, use_count;                  /* in `uses`, sorted by tensor */
    uint32_t first_listed, read_count, write_count; /* in `listed`: the reads, then the writes */
};

struct spw_graph {
    uint32_t generation; /* the upper half of its handles */
    SPW_ARRAY(struct spw_graph_tensor) tensors;
    SPW_ARRAY(struct spw_graph_step) steps;
    SPW_ARRAY(struct spw_use) uses;
    SPW_ARRAY(spw_tensor) listed;
    struct spw_name_index by_name; /* of the tensors */
    uint64_t total_bytes, total_ns;
    uint32_t alignment_bytes; /* the largest that any tensor needs */
};

/* Indexed by enum spw_tensor_kind, and ended by NULL. */
extern const char *const spw_tensor_kind_names[];

void spw_graph_init(struct spw_graph *graph);
void spw_graph_free(struct spw_graph *graph);

/* Both check everything, limits and names included, and change nothing if they fail. */
int spw_graph_add_tensor(struct spw_graph *graph, const struct spw_tensor_info *info,
                         spw_tensor *tensor);
int spw_graph_add_step(struct spw_graph *graph, const struct spw_step_info *info);

/* The tensor with this name, or 0. */
spw_tensor spw_graph_find(const struct spw_graph *graph, const char *name);

static inline spw_tensor spw_graph_handle(const struct spw_graph *graph, uint32_t index)
{
    return (uint64_t)graph->generation << 32 | index;
}

/* Fails for a handle of another graph. */
int spw_graph_index(const struct spw_graph *graph, spw_tensor tensor, uint32_t *index);

/* The number of the step's use of a storage, or SPW_NONE. */
uint32_t spw_graph_find_use(const struct spw_graph *graph, uint32_t step, uint32_t storage);

/* Whether tensors of this kind are there before an iteration, as well as after it. */
static inline bool spw_kind_is_lasting(enum spw_tensor_kind kind)
{
    return kind == SPW_TENSOR_CONST || kind == SPW_TENSOR_STATE;
}

/* Whether tensors of this kind outlast an iteration. */
static inline bool spw_kind_persists(enum spw_tensor_kind kind)
{
    return spw_kind_is_lasting(kind) || kind == SPW_TENSOR_OUTPUT;
}

/* Whether this tensor has bytes of its own that outlast an iteration. */
static inline bool spw_graph_has_home(const struct spw_graph *graph, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &graph->tensors.items[index];

    return spw_kind_persists(tensor->kind) && tensor->storage == index && tensor->size_bytes;
}

#endif
