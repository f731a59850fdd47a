#include "cache_bench/testbed.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/choices.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cache_bench/tray.h"
#include "command.h"
#include "host/memory.h"
#include "run/tiers.h"

#define HUGE_PAGE_BYTES (2 * SPW_MIB)

enum { BLOCKS_IN_FLIGHT = 64 };

int testbed_set(struct testbed *testbed, const char *key, uint64_t value)
{
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, value);
    return spw_options_set(testbed->options, key, text);
}

uint64_t testbed_room_for(uint64_t block_count, uint64_t block_bytes)
{
    uint64_t slot_count = block_count + spw_divide_up(block_count, 4) + BLOCKS_IN_FLIGHT;
    uint64_t slot_bytes = block_slot_bytes(block_bytes);

    return spw_min(slot_count, SPW_MAX_SIZE_BYTES / slot_bytes) * slot_bytes;
}

static bool has_contents(const char *path)
{
    struct stat about;

    return stat(path, &about) == 0 && S_ISREG(about.st_mode) && about.st_size;
}

static bool is_sized(uint64_t size_bytes)
{
    return size_bytes && size_bytes != SPW_AUTO;
}

/* A store takes the place of the disk tier, and so a new one takes its size if that is set. */
static int size_store(struct testbed *testbed, const struct spw_settings *given,
                      uint64_t size_bytes)
{
    int status = testbed_set(testbed, "disk.size", 0);
    if (status || given->cache_disk_size != SPW_AUTO || has_contents(given->cache_path))
        return status;

    /* Its index takes up to a sixteenth of the file. */
    uint64_t file_bytes = spw_min(size_bytes + size_bytes / 15 + SPW_MIB, SPW_MAX_SIZE_BYTES);
    return testbed_set(testbed, "cache.disk_size",
                       is_sized(given->disk_size) ? given->disk_size : file_bytes);
}

int testbed_default_disk(struct testbed *testbed, uint64_t size_bytes)
{
    struct spw_settings given;

    spw_settings_from(testbed->options, &given);
    if (given.cache_path[0])
        return size_store(testbed, &given, size_bytes);
    if (given.cache_disk_size != SPW_AUTO || given.disk_size != SPW_AUTO)
        return 0;
    return testbed_set(testbed, "cache.disk_size", size_bytes);
}

/* SPW_AUTO if it is not set. */
static uint64_t size_of(const struct testbed *testbed, const char *key)
{
    uint64_t size_bytes;
    const char *text;

    if (spw_options_get(testbed->options, key, &text) || spw_parse_size(text, &size_bytes))
        return SPW_AUTO;
    return size_bytes;
}

int testbed_check_sizes(const struct testbed *testbed, uint64_t block_bytes)
{
    static const char *const keys[] = {"device.size",       "host.size",       "disk.size",
                                       "cache.device_size", "cache.host_size", "cache.disk_size"};

    for (size_t i = 0; i < SPW_COUNT(keys); i++) {
        uint64_t size_bytes = size_of(testbed, keys[i]);

        if (size_bytes && size_bytes < block_slot_bytes(block_bytes))
            return spw_fail(-EINVAL, "%s is %s, but one block takes %s; raise it, or set it to 0",
                            keys[i], SPW_SIZE(size_bytes), SPW_SIZE(block_slot_bytes(block_bytes)));
    }
    return 0;
}

int testbed_leave_out(struct testbed *testbed, const char *key)
{
    if (is_sized(size_of(testbed, key)))
        testbed_notice(testbed,
                       "%s is ignored, because this benchmark keeps its blocks on disk alone", key);
    return testbed_set(testbed, key, 0);
}

int testbed_use_disk_alone(struct testbed *testbed)
{
    static const char *const sizes[] = {"device.size", "cache.device_size", "cache.host_size"};
    struct spw_settings given;
    struct stat about;
    int status = 0;

    spw_settings_from(testbed->options, &given);
    if (lstat(given.cache_path, &about) == 0)
        return spw_fail(-EINVAL,
                        "cache.path is %s, which exists, but this benchmark needs a store of its "
                        "own; name a new file with --cache-path",
                        SPW_QUOTE(given.cache_path));
    for (size_t i = 0; !status && i < SPW_COUNT(sizes); i++)
        status = testbed_leave_out(testbed, sizes[i]);
    return status;
}

static void log_message(void *testbed, const char *message)
{
    testbed_notice(testbed, "%s", message);
}

void testbed_notice(struct testbed *testbed, const char *format, ...)
{
    char message[SPW_MESSAGE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (testbed->progress.on_terminal)
        fputs(PROGRESS_CLEAR_LINE, stderr);
    command_notice(NULL, message);
}

uint64_t testbed_device_bytes(const struct testbed *testbed)
{
    struct spw_settings given;

    spw_settings_from(testbed->options, &given);
    uint64_t size_bytes = spw_min(given.device_size, given.cache_device_size);
    return given.device_kind == SPW_DEVICE_NONE || size_bytes == SPW_AUTO ? 0 : size_bytes;
}

int testbed_open(struct testbed *testbed)
{
    spw_options *options = testbed->options;
    struct spw_settings given;
    int status = 0;

    spw_settings_from(options, &given);
    spw_options_set_log(options, log_message, testbed);
    if (!testbed_device_bytes(testbed))
        status = spw_options_set(options, "device.size", "0");
    if (!status && !given.disk_path[0] && given.disk_size && given.cache_disk_size)
        status = spw_options_set(options, "disk.path", SPW_DEFAULT_DISK_PATH);
    if (!status)
        status = tiers_open_manager(options, &testbed->manager);
    if (!status)
        status = watchdog_start(&testbed->watchdog, testbed->manager, testbed->stall_timeout_ns);
    return status;
}

static int take_from_arena(struct testbed *testbed, uint64_t size_bytes, void **memory)
{
    struct spw_allocation request = {.struct_size = sizeof request,
                                     .alignment_bytes = SPW_SECTOR_BYTES};
    int status = spw_pool_open(testbed->manager, SPW_TIER_HOST, NULL, &testbed->pool);

    if (!status)
        status = spw_pool_allocate(testbed->pool, size_bytes, &request, memory);
    return status ? spw_fail(status, "no room for the buffers: %s", spw_last_error()) : 0;
}

static int take_from_heap(uint64_t size_bytes, void **memory)
{
    size_bytes = spw_round_up(size_bytes, HUGE_PAGE_BYTES);
    if (size_bytes > spw_memory_available())
        return spw_fail(-ENOMEM, "the buffers take %s, but only %s of memory is available",
                        SPW_SIZE(size_bytes), SPW_SIZE(spw_memory_available()));
    *memory = aligned_alloc(HUGE_PAGE_BYTES, size_bytes);
    if (!*memory)
        return spw_fail_memory();
    madvise(*memory, size_bytes, MADV_HUGEPAGE); /* small pages are only slower */
    return 0;
}

int testbed_take_buffers(struct testbed *testbed, uint64_t size_bytes, bool in_arena)
{
    void *memory = NULL;
    int status = in_arena ? take_from_arena(testbed, size_bytes, &memory)
                          : take_from_heap(size_bytes, &memory);

    testbed->buffers = memory;
    if (!status)
        pattern_write(memory, pattern_seed(0, 0), 0, size_bytes);
    return status;
}

int testbed_open_cache(struct testbed *testbed, const char *benchmark, uint64_t block_bytes)
{
    char layout[48];
    struct spw_namespace space = {.struct_size = sizeof space,
                                  .model = "spillway bench cache",
                                  .revision = benchmark,
                                  .layout = layout};

    snprintf(layout, sizeof layout, "blocks of %" PRIu64 " bytes", block_bytes);
    return spw_cache_open(testbed->manager, &space, NULL, &testbed->cache);
}

int testbed_close_cache(struct testbed *testbed)
{
    int status = spw_cache_close(testbed->cache);

    testbed->cache = NULL;
    return status;
}

int testbed_close(struct testbed *testbed, int status)
{
    char message[SPW_MESSAGE_BYTES];

    snprintf(message, sizeof message, "%s", spw_last_error());
    int closed = testbed_close_cache(testbed);
    if (!status)
        snprintf(message, sizeof message, "%s", spw_last_error());

    if (testbed->pool)
        spw_pool_free(testbed->pool, testbed->buffers);
    else
        free(testbed->buffers);
    spw_pool_close(testbed->pool);
    watchdog_stop(&testbed->watchdog);
    spw_manager_close(testbed->manager);
    progress_clear(&testbed->progress);
    *testbed = (struct testbed){.options = testbed->options,
                                .stall_timeout_ns = testbed->stall_timeout_ns,
                                .progress = testbed->progress};
    return spw_fail(status ? status : closed, "%s", message);
}
