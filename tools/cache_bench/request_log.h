/* A log of requests: a JSON object on each line, whose hash_ids lists its prefix blocks in order.
 */
#ifndef TOOLS_CACHE_BENCH_REQUEST_LOG_H
#define TOOLS_CACHE_BENCH_REQUEST_LOG_H

#include "base/array.h"
#include "cache_bench/block_key.h"

struct logged_request {
    uint32_t first, count; /* of the log's keys */
    uint32_t line_number;
};

struct request_log {
    const char *path;
    SPW_ARRAY(struct block_key) keys; /* an id has the same key in every log */
    SPW_ARRAY(struct logged_request) requests;
    uint64_t distinct_count; /* of keys */
    uint64_t longest_count;  /* of keys in one request */
};

/* `path` must outlive the log, which is to be freed after a failure too. */
int request_log_read(const char *path, struct request_log *log);
void request_log_free(struct request_log *log);

#endif
