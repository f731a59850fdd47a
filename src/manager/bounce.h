/* Memory outside the budgets, for bytes to pass through where direct I/O cannot reach their own. */
#ifndef SPW_MANAGER_BOUNCE_H
#define SPW_MANAGER_BOUNCE_H

#include <stdbool.h>
#include <stdint.h>

struct spw_manager;

/* All zero is one that is not mapped. */
struct spw_bounce {
    char *slots;
    uint64_t size_bytes;
    bool is_pinned;
};

struct spw_bounce_request {
    uint64_t size_bytes;
    bool is_lazy;         /* pages come as they are touched, unless a GPU needs them pinned */
    const char *contents; /* for messages, such as "files" */
    const char *topic;    /* of the fallback, if the GPU cannot pin it */
};

/* Thread-safe. After a failure it is not mapped. */
int spw_bounce_map(struct spw_manager *manager, struct spw_bounce_request request,
                   struct spw_bounce *bounce);
void spw_bounce_unmap(struct spw_manager *manager, const struct spw_bounce *bounce);

#endif
