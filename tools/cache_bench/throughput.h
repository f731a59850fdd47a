/* How fast a cache on disk alone takes and serves blocks, once it is full and evicting. */
#ifndef TOOLS_CACHE_BENCH_THROUGHPUT_H
#define TOOLS_CACHE_BENCH_THROUGHPUT_H

#include "cache_bench/testbed.h"
#include "cache_bench/traffic.h"
#include "value_list.h"

enum workload { ONLY_PUTS, ONLY_GETS, GETS_UNDER_PUTS, WORKLOADS };

struct workload_result {
    struct spell_figures figures;
    uint64_t read_bytes, written_bytes, eviction_count; /* as the cache counted them */
};

struct throughput_row {
    struct traffic_shape shape;
    struct workload_result results[WORKLOADS];
};

struct throughput {
    struct value_list block_sizes;
    uint64_t in_flight_blocks, batch_blocks; /* or 0, for what suits each size */
    uint64_t time_ns;                        /* of each workload */

    /* What it found. */
    struct throughput_row rows[MOST_LISTED_VALUES];
    uint64_t disk_bytes; /* the cache's space for blocks */
    bool is_persistent;
    spw_stats *machine; /* the manager's; the caller destroys them */
};

int throughput_run(struct throughput *throughput, struct testbed *testbed);

void throughput_print_text(const struct throughput *throughput);
int throughput_print_json(const struct throughput *throughput);

#endif
