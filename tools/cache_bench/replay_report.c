#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "cache_bench/replay.h"
#include "json.h"
#include "stat.h"
#include "time_text.h"

static double hit_ratio_of(const struct log_replay *replay)
{
    return (double)replay->hit_count / (double)spw_max(replay->log->keys.count, 1);
}

static uint64_t cache_number(const struct log_replay *replay, const char *name)
{
    return stat_number(replay->stats, "cache", name);
}

static uint64_t hits_in(const struct log_replay *replay, int tier)
{
    char name[32];

    snprintf(name, sizeof name, "%s.hits", spw_tier_names[tier]);
    return cache_number(replay, name);
}

void log_replay_print_text(const struct log_replay *replay)
{
    const struct request_log *log = replay->log;

    printf("Requests    %zu, with %s of %s, %" PRIu64 " of them distinct\n", log->requests.count,
           SPW_COUNTED(log->keys.count, "block"), SPW_SIZE(replay->block_bytes),
           log->distinct_count);
    printf("Capacity    %s, by the policy %s\n", SPW_COUNTED(replay->capacity_count, "block"),
           stat_text(replay->stats, "cache", "policy"));
    if (replay->warm_count)
        printf("At start    %s in the store\n", SPW_COUNTED(replay->warm_count, "block"));
    printf("Hit ratio   %.4f\n", hit_ratio_of(replay));
    printf("Hits        %" PRIu64, replay->hit_count);
    for (int tier = 0; tier < SPW_TIERS; tier++)
        printf("%s %s %" PRIu64, tier ? "," : ":", spw_tier_names[tier], hits_in(replay, tier));
    printf("\nEvictions   %" PRIu64 "\n", cache_number(replay, "evictions"));
    if (replay->refused_count)
        printf("Refused     %s, for lack of room or of write budget\n",
               SPW_COUNTED(replay->refused_count, "put"));
    if (cache_number(replay, "corrupt_blocks"))
        printf("Corrupt     %s, which the cache did not serve\n",
               SPW_COUNTED(cache_number(replay, "corrupt_blocks"), "block"));
    printf("Disk        %s read, %s written\n", SPW_SIZE(cache_number(replay, "read_bytes")),
           SPW_SIZE(cache_number(replay, "written_bytes")));
    printf("Time        %s\n", TIME(replay->time_ns));
    printf("Mismatches  %" PRIu64 "\n", replay->mismatch_count);
}

int log_replay_print_json(const struct log_replay *replay)
{
    static const char *const statistics[] = {"evictions", "corrupt_blocks", "read_bytes",
                                             "written_bytes", "metadata_bytes"};
    json_t *object = json_object(), *tiers = json_object();

    for (int tier = 0; tier < SPW_TIERS; tier++)
        report_put(&tiers, spw_tier_names[tier], report_whole(hits_in(replay, tier)));
    report_put(&object, "hit_ratio", json_real(hit_ratio_of(replay)));
    report_put(&object, "mismatches", report_whole(replay->mismatch_count));
    report_put(&object, "policy", report_string(stat_text(replay->stats, "cache", "policy")));
    report_put(&object, "block_bytes", report_whole(replay->block_bytes));
    report_put(&object, "capacity_blocks", report_whole(replay->capacity_count));
    report_put(&object, "blocks_at_start", report_whole(replay->warm_count));
    report_put(&object, "requests", report_whole(replay->log->requests.count));
    report_put(&object, "blocks", report_whole(replay->log->keys.count));
    report_put(&object, "distinct_blocks", report_whole(replay->log->distinct_count));
    report_put(&object, "hits", report_whole(replay->hit_count));
    report_put(&object, "hits_by_tier", tiers);
    report_put(&object, "refused_puts", report_whole(replay->refused_count));
    for (size_t i = 0; i < SPW_COUNT(statistics); i++)
        report_put(&object, statistics[i], report_whole(cache_number(replay, statistics[i])));
    report_put(&object, "time_s", report_seconds(replay->time_ns));
    return report_print_object(object);
}
