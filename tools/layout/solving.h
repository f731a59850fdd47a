/* Runs the solver so that Ctrl-C keeps its best layout, and a terminal shows that it is at work. */
#ifndef TOOLS_LAYOUT_SOLVING_H
#define TOOLS_LAYOUT_SOLVING_H

#include "format/buffer_list.h"
#include "layout/request.h"

/* All but the first mean that the layout exceeds the capacity. */
enum verdict { VERDICT_OK, VERDICT_IMPOSSIBLE, VERDICT_NOT_FOUND, VERDICT_CANCELLED };

struct solution {
    const struct request *request;
    const struct spw_buffer_list *list;

    uint64_t *offsets_bytes; /* the caller frees them, even after a failure */
    struct spw_layout_result result;
    enum verdict verdict;
    bool was_interrupted;
    uint64_t wall_ns, cpu_ns;
};

/* Fills in the rest from `request` and `list`. Fails only if there is no layout at all. */
int solution_find(struct solution *solution);

static inline bool solution_is_optimal(const struct solution *solution)
{
    return solution->result.height_bytes == solution->result.proved_bound_bytes;
}

#endif
