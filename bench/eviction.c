/* The hit ratio of `auto` beside that of `lru`, from the ranking alone: no byte is stored. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "cache_bench/request_log.h"
#include "rank/replay.h"

static const char usage[] =
    "Usage: eviction [REQUESTS.jsonl [BLOCKS...]]\n\n"
    "Replays a log at these capacities, or at every doubling from 10 blocks. With no log it\n"
    "replays generated traffic of many kinds and lengths, which takes a few minutes.\n";

#define TOLERANCE 0.005

enum { LEAST_BLOCKS = 10, SEEDS = 16, FIRST_SEED = 1000 /* the tests use the lowest */ };

static void compare_on_kind(size_t kind)
{
    static const size_t lengths[] = {3000, 12000, 50000, 200000};
    unsigned replays = 0, losses = 0;
    double sum = 0, least = 1, most = -1;

    for (uint32_t i = 0; i < SEEDS; i++) {
        struct traffic traffic =
            traffic_make(kind, FIRST_SEED + i, lengths[i % SPW_COUNT(lengths)]);

        for (uint32_t blocks = LEAST_BLOCKS + i; blocks < traffic.key_count; blocks *= 2) {
            double gain = replay_gain(&traffic, blocks, CALLER_PLAIN);

            replays++;
            losses += gain < -TOLERANCE;
            sum += gain;
            least = gain < least ? gain : least;
            most = gain > most ? gain : most;
        }
        traffic_free(&traffic);
    }
    printf("| %s | %u | %+.4f | %+.4f | %+.4f | %u |\n", traffic_name(kind), replays, least,
           sum / replays, most, losses);
    fflush(stdout);
}

static int compare_on_generated(void)
{
    printf("| Traffic | Replays | Least gain | Mean | Most | Losses over %g |\n", TOLERANCE);
    puts("|---|---|---|---|---|---|");
    for (size_t kind = 0; kind < traffic_kinds; kind++)
        compare_on_kind(kind);
    return 0;
}

static int compare_keys(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct block_key));
}

/* A key's number is where a search finds it among all of them, sorted. */
static int number_keys(const struct request_log *log, struct traffic *traffic)
{
    struct block_key *sorted = spw_allocate(log->keys.count, sizeof *sorted);

    if (!sorted)
        return -ENOMEM;
    for (size_t i = 0; i < log->keys.count; i++)
        sorted[i] = log->keys.items[i];
    qsort(sorted, log->keys.count, sizeof *sorted, compare_keys);
    for (size_t i = 0; i < log->requests.count; i++) {
        const struct logged_request *request = &log->requests.items[i];

        for (uint32_t j = 0; j < request->count; j++) {
            const struct block_key *found = bsearch(&log->keys.items[request->first + j], sorted,
                                                    log->keys.count, sizeof *sorted, compare_keys);

            traffic_add_key(traffic, (uint32_t)(found - sorted));
        }
        traffic_end_request(traffic);
    }
    free(sorted);
    return 0;
}

static void compare_at(const struct traffic *traffic, uint32_t blocks)
{
    double by_lru = replay_hit_ratio(traffic, SPW_EVICT_LRU, blocks, CALLER_PLAIN);
    double by_auto = replay_hit_ratio(traffic, SPW_EVICT_AUTO, blocks, CALLER_PLAIN);

    printf("| %u | %.4f | %.4f | %+.4f |\n", blocks, by_lru, by_auto, by_auto - by_lru);
}

/* 0 if it is no capacity. */
static uint32_t read_blocks(const char *text)
{
    char *end;
    long long blocks = strtoll(text, &end, 10);

    return *end || blocks < 0 || blocks > INT32_MAX ? 0 : (uint32_t)blocks;
}

static int compare_on_log(const char *path, char **capacities)
{
    struct request_log log = {0};
    struct traffic traffic = {0};
    bool has_failed = request_log_read(path, &log) || number_keys(&log, &traffic);

    if (has_failed) {
        fprintf(stderr, "eviction: %s\n", spw_last_error());
    } else {
        puts("| Blocks | lru | auto | Gain |\n|---|---|---|---|");
        for (uint32_t blocks = LEAST_BLOCKS; !*capacities && blocks / 2 < log.distinct_count;
             blocks *= 2)
            compare_at(&traffic, blocks);
        for (; *capacities; capacities++)
            compare_at(&traffic, read_blocks(*capacities));
    }
    traffic_free(&traffic);
    request_log_free(&log);
    return has_failed ? 2 : 0;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return compare_on_generated();
    if (strcmp(argv[1], "--help") == 0) {
        fputs(usage, stdout);
        return 0;
    }
    for (int i = 2; i < argc; i++)
        if (!read_blocks(argv[i])) {
            fprintf(stderr, "eviction: capacity %d is not a whole number from 1 to %d\n\n%s", i - 1,
                    INT32_MAX, usage);
            return 2;
        }
    return compare_on_log(argv[1], argv + 2);
}
