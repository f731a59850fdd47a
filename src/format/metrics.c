#include "format/metrics.h"

#include <string.h>

#include "base/tiers.h"

static const struct spw_metric of_manager[] = {
    {"<tier>.size_bytes", SPW_METRIC_GAUGE, "spillway_tier_size_bytes", "The size of the tier."},
    {"<tier>.reserved_bytes", SPW_METRIC_GAUGE, "spillway_tier_reserved_bytes",
     "What programs, pools and staging have reserved."},
    {"<tier>.peak_bytes", SPW_METRIC_GAUGE, "spillway_tier_peak_bytes",
     "The most that was ever reserved."},
    {"<tier>.borrowed_bytes", SPW_METRIC_GAUGE, "spillway_tier_borrowed_bytes",
     "What caches have borrowed, and yield on demand."},
    {"<link>.bytes", SPW_METRIC_COUNTER, "spillway_link_bytes_total",
     "Bytes that have crossed the link."},
    {"<link>.busy_ns", SPW_METRIC_COUNTER, "spillway_link_busy_seconds_total",
     "Time with at least one chunk on the link."},
    {"<link>.errors", SPW_METRIC_COUNTER, "spillway_link_errors_total", "Chunks that failed."},
    {"<link>.latency_count", SPW_METRIC_HISTOGRAM, "spillway_link_latency_seconds",
     "How long each chunk took to cross the link."},
    {"manager.fallbacks", SPW_METRIC_GAUGE, "spillway_fallbacks",
     "How many things the machine could not give."},
    {"fallback.<topic>", SPW_METRIC_INFO, "spillway_fallback_info",
     "The cause and remedy of each fallback."},
    {"device.kind", SPW_METRIC_INFO, "spillway_device_info", "The device in use."},
    {"device.name", SPW_METRIC_DETAIL, NULL, NULL},
    {"host.pages", SPW_METRIC_INFO, "spillway_host_info",
     "The pages and the NUMA node of the arena."},
    {"host.numa_node", SPW_METRIC_DETAIL, NULL, NULL},
    {"host.mapped_bytes", SPW_METRIC_GAUGE, "spillway_host_mapped_bytes",
     "The size of the arena's mapping."},
    {"host.huge_bytes", SPW_METRIC_GAUGE, "spillway_host_huge_bytes",
     "How much of the arena is in huge pages."},
    {"host.staging_bytes", SPW_METRIC_GAUGE, "spillway_host_staging_bytes",
     "The arena's slots between disk and device."},
    {"host.locked", SPW_METRIC_GAUGE, "spillway_host_locked",
     "1 if the arena is locked in memory."},
    {"host.registered_pieces", SPW_METRIC_GAUGE, "spillway_host_registered_pieces",
     "The pieces in which CUDA pinned the arena."},
    {"host.populate_ns", SPW_METRIC_GAUGE, "spillway_host_populate_seconds",
     "What faulting the arena in took."},
    {"host.lock_ns", SPW_METRIC_GAUGE, "spillway_host_lock_seconds",
     "What locking the arena took."},
    {"host.register_ns", SPW_METRIC_GAUGE, "spillway_host_register_seconds",
     "What pinning the arena for CUDA took."},
    {"disk.engine", SPW_METRIC_INFO, "spillway_disk_info",
     "The engine and the paths of the disk tier."},
    {"disk.path", SPW_METRIC_DETAIL, NULL, NULL},
    {"disk.direct", SPW_METRIC_GAUGE, "spillway_disk_direct", "1 if every drive uses direct I/O."},
    {"disk.registered_buffers", SPW_METRIC_GAUGE, "spillway_disk_registered_buffers",
     "1 if every ring has registered buffers."},
    {"disk.registered_bytes", SPW_METRIC_GAUGE, "spillway_disk_registered_bytes",
     "How much of the arena those cover."},
    {"disk.checksums", SPW_METRIC_GAUGE, "spillway_disk_checksums",
     "1 if what goes to disk is checksummed."},
    {"disk.checksum_errors", SPW_METRIC_COUNTER, "spillway_disk_checksum_errors_total",
     "Chunks that were read with wrong bytes."},
    {"disk.chunk_bytes", SPW_METRIC_GAUGE, "spillway_disk_chunk_bytes",
     "The most that one request moves."},
    {"disk.queue_depth", SPW_METRIC_GAUGE, "spillway_disk_queue_depth",
     "Chunks that may be in flight for each drive and direction."},
    {"disk.drives", SPW_METRIC_GAUGE, "spillway_disk_drives",
     "The drives that the tier is striped over."},
    {"disk.degraded_drives", SPW_METRIC_GAUGE, "spillway_disk_degraded_drives",
     "Drives that are failing or retired."},
    {"disk.unanswered_ns", SPW_METRIC_GAUGE, "spillway_disk_unanswered_seconds",
     "The age of the oldest request in flight."},
    {"disk.unanswered_path", SPW_METRIC_INFO, "spillway_disk_unanswered_info",
     "Where the oldest request in flight went."},
    {"drive.<drive>.path", SPW_METRIC_INFO, "spillway_drive_info",
     "The path, block device and NUMA node of the drive."},
    {"drive.<drive>.device", SPW_METRIC_DETAIL, NULL, NULL},
    {"drive.<drive>.numa_node", SPW_METRIC_DETAIL, NULL, NULL},
    {"drive.<drive>.state", SPW_METRIC_STATE, "spillway_drive_state",
     "1 for the state that the drive is in."},
    {"drive.<drive>.raw", SPW_METRIC_GAUGE, "spillway_drive_raw",
     "1 for a block device, and 0 for a directory."},
    {"drive.<drive>.direct", SPW_METRIC_GAUGE, "spillway_drive_direct",
     "1 if the drive uses direct I/O."},
    {"drive.<drive>.threads", SPW_METRIC_GAUGE, "spillway_drive_threads",
     "The threads or rings that serve the drive."},
    {"drive.<drive>.sqpoll", SPW_METRIC_GAUGE, "spillway_drive_sqpoll",
     "1 if the kernel polls for requests."},
    {"drive.<drive>.iopoll", SPW_METRIC_GAUGE, "spillway_drive_iopoll",
     "1 if completions are polled for."},
    {"drive.<drive>.share", SPW_METRIC_GAUGE, "spillway_drive_share",
     "Its part of the stripes, against the other drives'."},
    {"drive.<drive>.read_bytes", SPW_METRIC_COUNTER, "spillway_drive_read_bytes_total",
     "Bytes read from the drive."},
    {"drive.<drive>.written_bytes", SPW_METRIC_COUNTER, "spillway_drive_written_bytes_total",
     "Bytes written to the drive."},
    {"drive.<drive>.errors", SPW_METRIC_COUNTER, "spillway_drive_errors_total",
     "Requests that failed or gave wrong bytes."},
    {0},
};

static const struct spw_metric of_pool[] = {
    {"pool.size_bytes", SPW_METRIC_GAUGE, "spillway_pool_size_bytes",
     "The most that the pool may take of its tier."},
    {"pool.regions", SPW_METRIC_GAUGE, "spillway_pool_regions", "Regions that it has of its tier."},
    {"pool.reserved_bytes", SPW_METRIC_GAUGE, "spillway_pool_reserved_bytes",
     "The size of its regions."},
    {"pool.peak_bytes", SPW_METRIC_GAUGE, "spillway_pool_peak_bytes",
     "The most that it ever had of its tier."},
    {"pool.free_bytes", SPW_METRIC_GAUGE, "spillway_pool_free_bytes",
     "What is free in its regions, outside slabs."},
    {"pool.largest_free_bytes", SPW_METRIC_GAUGE, "spillway_pool_largest_free_bytes",
     "The largest free range."},
    {"pool.on_streams_bytes", SPW_METRIC_GAUGE, "spillway_pool_on_streams_bytes",
     "Freed, but still in use on a stream."},
    {"pool.blocks", SPW_METRIC_GAUGE, "spillway_pool_blocks", "Live blocks."},
    {"pool.requested_bytes", SPW_METRIC_GAUGE, "spillway_pool_requested_bytes",
     "What was asked for the live blocks."},
    {"pool.allocated_bytes", SPW_METRIC_GAUGE, "spillway_pool_allocated_bytes",
     "What the live blocks take."},
    {"pool.allocations", SPW_METRIC_COUNTER, "spillway_pool_allocations_total",
     "Blocks that were allocated."},
    {"pool.frees", SPW_METRIC_COUNTER, "spillway_pool_frees_total", "Blocks that were freed."},
    {"pool.waiting", SPW_METRIC_GAUGE, "spillway_pool_waiting", "Callers in line for a block."},
    {"pool.waits", SPW_METRIC_COUNTER, "spillway_pool_waits_total",
     "Callers that had to wait for a block."},
    {"pool.exhaustions", SPW_METRIC_COUNTER, "spillway_pool_exhaustions_total",
     "Callers that got no block."},
    {"pool.membarrier", SPW_METRIC_GAUGE, "spillway_pool_membarrier",
     "1 unless the pool must do without membarrier."},
    {"pool.report", SPW_METRIC_NONE, NULL, NULL},
    {"class.<class>.blocks", SPW_METRIC_GAUGE, "spillway_pool_class_blocks",
     "Live blocks of the size class."},
    {"class.<class>.requested_bytes", SPW_METRIC_GAUGE, "spillway_pool_class_requested_bytes",
     "What was asked for them."},
    {"class.<class>.allocated_bytes", SPW_METRIC_GAUGE, "spillway_pool_class_allocated_bytes",
     "What they take."},
    {"class.<class>.allocations", SPW_METRIC_COUNTER, "spillway_pool_class_allocations_total",
     "Allocations in the size class."},
    {"class.<class>.frees", SPW_METRIC_COUNTER, "spillway_pool_class_frees_total",
     "Frees in the size class."},
    {"holder.<holder>.requested_bytes", SPW_METRIC_GAUGE, "spillway_pool_holder_requested_bytes",
     "What was asked for the holder's live blocks."},
    {0},
};

static const struct spw_metric of_program[] = {
    {"program.tensors", SPW_METRIC_GAUGE, "spillway_program_tensors", "The program's tensors."},
    {"program.steps", SPW_METRIC_GAUGE, "spillway_program_steps", "Steps in an iteration."},
    {"program.largest_step_bytes", SPW_METRIC_GAUGE, "spillway_program_largest_step_bytes",
     "What the largest step needs."},
    {"program.const_bytes", SPW_METRIC_GAUGE, "spillway_program_const_bytes",
     "The weights that a program that learns has loaded."},
    {"program.iterations", SPW_METRIC_COUNTER, "spillway_program_iterations_total",
     "Iterations that have ended."},
    {"program.stall_count", SPW_METRIC_HISTOGRAM, "spillway_program_stall_seconds",
     "How long each step waited that found its tensors not ready."},
    {"<tier>.reserved_bytes", SPW_METRIC_GAUGE, "spillway_program_reserved_bytes",
     "What the program holds of the tier."},
    {"<link>.iteration_bytes", SPW_METRIC_GAUGE, "spillway_iteration_bytes",
     "What one iteration moves over the link."},
    {"iteration.copies", SPW_METRIC_GAUGE, "spillway_iteration_copies", "Copies in one iteration."},
    {"iteration.ideal_ns", SPW_METRIC_GAUGE, "spillway_iteration_ideal_seconds",
     "The sum of the steps' declared times."},
    {"iteration.compute_ns", SPW_METRIC_GAUGE, "spillway_iteration_compute_seconds",
     "The sum of the steps' measured times."},
    {"iteration.predicted_ns", SPW_METRIC_GAUGE, "spillway_iteration_predicted_seconds",
     "An iteration's time, as simulated."},
    {"plan.height_bytes", SPW_METRIC_GAUGE, "spillway_plan_height_bytes",
     "The height of the static layout."},
    {"plan.lower_bound_bytes", SPW_METRIC_GAUGE, "spillway_plan_lower_bound_bytes",
     "The peak of live bytes in the layout."},
    {"plan.output_bytes", SPW_METRIC_GAUGE, "spillway_plan_output_bytes",
     "A frame's blocks for outputs."},
    {"plan.tensors", SPW_METRIC_GAUGE, "spillway_plan_tensors", "Tensors in the layout."},
    {"plan.sharing_tensors", SPW_METRIC_GAUGE, "spillway_plan_sharing_tensors",
     "Those that share bytes with another."},
    {"plan.frozen", SPW_METRIC_GAUGE, "spillway_plan_frozen", "1 if the plan will never change."},
    {"plan.attempts", SPW_METRIC_COUNTER, "spillway_plan_attempts_total",
     "Plannings in the background."},
    {"plan.replans", SPW_METRIC_COUNTER, "spillway_plan_replans_total",
     "Plans adopted in place of another."},
    {"plan.migrated_bytes", SPW_METRIC_COUNTER, "spillway_plan_migrated_bytes_total",
     "Moved to take tensors to a plan's homes."},
    {"plan.overflows", SPW_METRIC_COUNTER, "spillway_plan_overflows_total",
     "Tensors that found no slot, and came from the pool."},
    {"plan.unbuffered_iterations", SPW_METRIC_COUNTER, "spillway_plan_unbuffered_iterations_total",
     "Iterations that found no room for a buffer."},
    {"plan.demand_iterations", SPW_METRIC_COUNTER, "spillway_plan_demand_iterations_total",
     "Iterations that paged on demand."},
    {"plan.departures", SPW_METRIC_COUNTER, "spillway_plan_departures_total",
     "Iterations that did not follow the plan."},
    {0},
};

static const struct spw_metric of_cache[] = {
    {"cache.policy", SPW_METRIC_INFO, "spillway_cache_info", "The eviction policy and the store."},
    {"cache.path", SPW_METRIC_DETAIL, NULL, NULL},
    {"cache.blocks", SPW_METRIC_GAUGE, "spillway_cache_blocks", "Blocks that are present."},
    {"cache.payload_bytes", SPW_METRIC_GAUGE, "spillway_cache_payload_bytes",
     "Their sizes together."},
    {"cache.hits", SPW_METRIC_NONE, NULL, NULL},
    {"cache.misses", SPW_METRIC_COUNTER, "spillway_cache_misses_total",
     "Keys that a get did not find."},
    {"cache.puts", SPW_METRIC_COUNTER, "spillway_cache_puts_total", "Keys that were put."},
    {"cache.duplicate_puts", SPW_METRIC_COUNTER, "spillway_cache_duplicate_puts_total",
     "Puts of the bytes that their key already had."},
    {"cache.evictions", SPW_METRIC_COUNTER, "spillway_cache_evictions_total",
     "Blocks that were given up for room."},
    {"cache.corrupt_blocks", SPW_METRIC_COUNTER, "spillway_cache_corrupt_blocks_total",
     "Blocks that failed their checksum."},
    {"cache.shared_reads", SPW_METRIC_COUNTER, "spillway_cache_shared_reads_total",
     "Gets that were served by another's read."},
    {"cache.reads", SPW_METRIC_COUNTER, "spillway_cache_reads_total", "Reads from disk."},
    {"cache.read_bytes", SPW_METRIC_COUNTER, "spillway_cache_read_bytes_total",
     "Bytes of blocks read from disk."},
    {"cache.writes", SPW_METRIC_COUNTER, "spillway_cache_writes_total", "Writes to disk."},
    {"cache.written_bytes", SPW_METRIC_COUNTER, "spillway_cache_written_bytes_total",
     "Bytes of blocks written to disk."},
    {"cache.skipped_writes", SPW_METRIC_COUNTER, "spillway_cache_skipped_writes_total",
     "Blocks not written, for lack of budget or room."},
    {"cache.failed_writes", SPW_METRIC_COUNTER, "spillway_cache_failed_writes_total",
     "Blocks whose write failed."},
    {"cache.commits", SPW_METRIC_COUNTER, "spillway_cache_commits_total",
     "Commits of the store's index."},
    {"cache.commit_failing", SPW_METRIC_GAUGE, "spillway_cache_commit_failing",
     "1 if the latest commit failed."},
    {"cache.leases", SPW_METRIC_GAUGE, "spillway_cache_leases", "Leases that are held."},
    {"cache.requests", SPW_METRIC_GAUGE, "spillway_cache_requests",
     "Requests that have not been waited for."},
    {"cache.yielded_bytes", SPW_METRIC_COUNTER, "spillway_cache_yielded_bytes_total",
     "Memory given back to programs and pools."},
    {"cache.metadata_bytes", SPW_METRIC_GAUGE, "spillway_cache_metadata_bytes",
     "Heap for the index, its keys and the ranking."},
    {"cache.get_latency_count", SPW_METRIC_HISTOGRAM, "spillway_cache_get_latency_seconds",
     "How long each batch of gets took."},
    {"cache.put_latency_count", SPW_METRIC_HISTOGRAM, "spillway_cache_put_latency_seconds",
     "How long each batch of puts took."},
    {"cache.<tier>.blocks", SPW_METRIC_GAUGE, "spillway_cache_tier_blocks",
     "Blocks with a copy in the tier."},
    {"cache.<tier>.hits", SPW_METRIC_COUNTER, "spillway_cache_hits_total",
     "Gets that the tier served."},
    {"cache.<tier>.used_bytes", SPW_METRIC_GAUGE, "spillway_cache_used_bytes",
     "What blocks take of the tier."},
    {"cache.<tier>.size_bytes", SPW_METRIC_GAUGE, "spillway_cache_size_bytes",
     "What the cache has of the tier."},
    {"cache.disk.free_bytes", SPW_METRIC_GAUGE, "spillway_cache_disk_free_bytes",
     "Space on disk that no block has."},
    {0},
};

const char *const spw_metric_states[] = {"ok", "failing", "retired", NULL};

const struct spw_metric *spw_metrics_of(enum spw_subject subject)
{
    static const struct spw_metric *const tables[] = {of_manager, of_pool, of_program, of_cache};

    return tables[subject];
}

bool spw_excerpt_is(struct spw_excerpt excerpt, const char *text)
{
    return !strncmp(text, excerpt.start, excerpt.length) && !text[excerpt.length];
}

struct spw_excerpt spw_metric_key_label(const struct spw_metric *metric)
{
    const char *opening = strchr(metric->pattern, '<'), *start = opening ? opening + 1 : "";

    return (struct spw_excerpt){start, strcspn(start, ">")};
}

struct spw_excerpt spw_metric_text_label(const struct spw_metric *metric)
{
    const char *label = strrchr(metric->pattern, '.') + 1;

    if (metric->type != SPW_METRIC_STATE && metric->type != SPW_METRIC_INFO &&
        metric->type != SPW_METRIC_DETAIL)
        label = "";
    else if (*label == '<')
        label = "message";
    return (struct spw_excerpt){label, strlen(label)};
}

static bool is_among(struct spw_excerpt key, const char *const *names, size_t count)
{
    while (count--)
        if (spw_excerpt_is(key, names[count]))
            return true;
    return false;
}

bool spw_metric_matches(const struct spw_metric *metric, const char *name, struct spw_excerpt *key)
{
    struct spw_excerpt label = spw_metric_key_label(metric);

    *key = (struct spw_excerpt){name, 0};
    if (!label.length)
        return !strcmp(name, metric->pattern);

    const char *tail = label.start + label.length + 1;
    size_t head_length = (size_t)(label.start - metric->pattern) - 1;
    size_t length = strlen(name), fixed_length = head_length + strlen(tail);
    if (length <= fixed_length || strncmp(name, metric->pattern, head_length) != 0)
        return false;

    *key = (struct spw_excerpt){name + head_length, length - fixed_length};
    if (strcmp(key->start + key->length, tail) != 0)
        return false;
    if (spw_excerpt_is(label, "tier"))
        return is_among(*key, spw_tier_names, SPW_TIERS);
    return !spw_excerpt_is(label, "link") || is_among(*key, spw_link_names, SPW_LINKS);
}
