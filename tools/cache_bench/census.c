#include "cache_bench/census.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/units.h"
#include "cache_bench/tray.h"
#include "host/kernel_file.h"
#include "json.h"
#include "stat.h"
#include "time_text.h"

#define TRAY_BYTES (8 * SPW_MIB)

static uint64_t resident_bytes(void)
{
    return spw_kernel_number("/proc/self", "smaps_rollup", "Anonymous:", 0);
}

/* The first count misses io_uring and read-ahead, and the second a file system in memory. */
static void count_reads(uint64_t counts_bytes[2])
{
    counts_bytes[0] = spw_kernel_number("/proc/self", "io", "rchar:", 0);
    counts_bytes[1] = spw_kernel_number("/proc/self", "io", "read_bytes:", 0);
}

/* With as many of the blocks as it takes, from `first` on and `step` apart. */
static void load_tray(const struct block_census *census, struct tray *tray, uint64_t first,
                      uint64_t step)
{
    tray->count = spw_min(tray->capacity, spw_divide_up(census->block_count - first, step));
    for (size_t i = 0; i < tray->count; i++)
        tray->blocks[i] = (struct block_key){.low = first + i * step};
}

static int put_all(const struct block_census *census, struct testbed *testbed, struct tray *tray)
{
    int status = 0;

    for (uint64_t first = 0; !status && first < census->block_count; first += tray->count) {
        progress_show(&testbed->progress, 0, "block", first, census->block_count);
        load_tray(census, tray, first, 1);
        tray_write_blocks(tray);
        status = tray_put(tray, testbed->cache, (struct spw_batch){0});
        if (!status)
            status = spw_cache_wait(testbed->cache, tray->request, SPW_FOREVER, NULL, NULL);
    }
    return status ? status : spw_cache_flush(testbed->cache, SPW_FOREVER);
}

static int check_all(const struct block_census *census, spw_cache *cache, struct tray *tray)
{
    int status = 0;

    for (uint64_t first = 0; !status && first < census->block_count; first += tray->count) {
        size_t present_count = 0;

        load_tray(census, tray, first, 1);
        status = spw_cache_match(cache, tray->keys, tray->count, &present_count);
        if (!status && present_count < tray->count)
            return spw_fail(-ENOENT,
                            "the cache has not kept block %" PRIu64 " of %" PRIu64
                            "; raise or unset cache.disk_size and cache.max_blocks",
                            first + present_count + 1, census->block_count);
    }
    load_tray(census, tray, 0, spw_max(census->block_count / tray->capacity, 1));
    tray_wipe(tray);
    if (!status)
        status = tray_get(tray, cache, (struct spw_batch){0});
    if (!status)
        status =
            spw_cache_wait(cache, tray->request, SPW_FOREVER, tray->statuses, tray->sizes_bytes);
    for (size_t i = 0; !status && i < tray->count; i++)
        if (!tray_has_block(tray, i))
            return spw_fail(-EBADMSG, "the cache served wrong bytes for block %" PRIu64,
                            tray->blocks[i].low + 1);
    return status;
}

/* Opens the cache, fills it if need be, and closes it again. */
static int take_stage(struct block_census *census, struct testbed *testbed, struct tray *tray,
                      struct census_stage *stage)
{
    uint64_t reads_before[2], reads_after[2];
    spw_stats *stats;

    malloc_trim(0); /* or what an earlier stage has freed would be reused unseen */
    uint64_t start_bytes = resident_bytes();
    count_reads(reads_before);
    uint64_t start_ns = spw_now_ns();
    int status = testbed_open_cache(testbed, "fill", census->block_bytes);
    if (!status && stage == &census->filled)
        status = put_all(census, testbed, tray);
    stage->time_ns = spw_now_ns() - start_ns;
    count_reads(reads_after);
    stage->read_bytes = spw_max(reads_after[0] - reads_before[0], reads_after[1] - reads_before[1]);
    stage->resident_bytes = spw_excess(resident_bytes(), start_bytes);

    if (!status)
        status = spw_cache_stats(testbed->cache, &stats);
    if (status)
        return status;
    stage->metadata_bytes = stat_number(stats, "cache", "metadata_bytes");
    spw_stats_destroy(stats);
    status = check_all(census, testbed->cache, tray);
    return status ? status : testbed_close_cache(testbed);
}

/* So that reopening reads the drive, as it would after a reboot. */
static void drop_from_page_cache(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return;
    posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    close(fd);
}

int block_census_run(struct block_census *census, struct testbed *testbed)
{
    uint64_t slot_bytes = block_slot_bytes(census->block_bytes);
    size_t slot_count = spw_max(TRAY_BYTES / slot_bytes, 1);
    struct spw_settings given;
    struct tray tray = {0};

    spw_settings_from(testbed->options, &given);
    census->is_persistent = given.cache_path[0];
    int status = testbed_use_disk_alone(testbed);
    if (!status)
        status = testbed_leave_out(testbed, "host.size");
    if (!status)
        status = testbed_check_sizes(testbed, census->block_bytes);
    if (!status)
        status = testbed_default_disk(testbed,
                                      testbed_room_for(census->block_count, census->block_bytes));
    if (!status)
        status = testbed_open(testbed);
    if (!status)
        status = testbed_take_buffers(testbed, slot_count * slot_bytes, false);
    if (!status)
        status = tray_create(testbed->buffers, census->block_bytes, slot_count, &tray);
    if (!status)
        status = take_stage(census, testbed, &tray, &census->filled);
    if (!status && census->is_persistent) {
        drop_from_page_cache(given.cache_path);
        status = take_stage(census, testbed, &tray, &census->reopened);
    }
    tray_free(&tray);
    return testbed_close(testbed, status);
}

static double beyond_key(const struct block_census *census, uint64_t total_bytes)
{
    return (double)total_bytes / (double)census->block_count - (double)sizeof(struct block_key);
}

static void print_stage(const struct block_census *census, const char *label,
                        const struct census_stage *stage)
{
    printf("%-9s %10s %10s %9.1f %9.1f\n", label, TIME(stage->time_ns), SPW_SIZE(stage->read_bytes),
           beyond_key(census, stage->resident_bytes), beyond_key(census, stage->metadata_bytes));
}

void block_census_print_text(const struct block_census *census)
{
    printf("%s of %s. Memory is in bytes for each, beyond its key of %zu.\n\n",
           SPW_COUNTED(census->block_count, "block"), SPW_SIZE(census->block_bytes),
           sizeof(struct block_key));
    printf("%-9s %10s %10s %9s %9s\n", "", "Time", "Read", "Resident", "Metadata");
    print_stage(census, "Filled", &census->filled);
    if (census->is_persistent)
        print_stage(census, "Reopened", &census->reopened);
}

static json_t *stage_object(const struct block_census *census, const struct census_stage *stage)
{
    json_t *object = json_object();

    report_put(&object, "time_s", report_seconds(stage->time_ns));
    report_put(&object, "read_bytes", report_whole(stage->read_bytes));
    report_put(&object, "resident_bytes_per_block",
               json_real(beyond_key(census, stage->resident_bytes)));
    report_put(&object, "metadata_bytes_per_block",
               json_real(beyond_key(census, stage->metadata_bytes)));
    return object;
}

int block_census_print_json(const struct block_census *census)
{
    json_t *object = json_object();

    report_put(&object, "blocks", report_whole(census->block_count));
    report_put(&object, "block_bytes", report_whole(census->block_bytes));
    report_put(&object, "key_bytes", report_whole(sizeof(struct block_key)));
    report_put(&object, "filled", stage_object(census, &census->filled));
    report_put(&object, "reopened",
               census->is_persistent ? stage_object(census, &census->reopened) : json_null());
    return report_print_object(object);
}
