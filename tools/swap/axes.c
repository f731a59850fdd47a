#include "swap/axes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/decimal.h"
#include "base/text.h"
#include "base/units.h"
#include "swap/rig.h"

enum { MOST_IN_FLIGHT = 65536 };

const struct axis_about axes[AXES] = {
    [AXIS_PAGES] = {{"host-pages", "auto|1g|2m|thp|4k,...", "The arena's pages.", NULL, NULL},
                    "host.pages",
                    "host_pages",
                    "pages",
                    SPW_OPTION_CHOICE,
                    false},
    [AXIS_NODE] = {{"host-numa-node", "N,...", "The arena's NUMA node.", NULL, NULL},
                   "host.numa_node",
                   "host_numa_node",
                   "node",
                   SPW_OPTION_NUMBER,
                   false},
    [AXIS_ENGINE] = {{"disk-engine", "auto|io_uring|threads,...", "How disk I/O is issued.", NULL,
                      NULL},
                     "disk.engine",
                     "disk_engine",
                     "engine",
                     SPW_OPTION_CHOICE,
                     true},
    [AXIS_THREADS] = {{"disk-threads", "N,...", "Rings or threads for each drive.", NULL, NULL},
                      "disk.threads",
                      "disk_threads",
                      "threads",
                      SPW_OPTION_NUMBER,
                      true},
    [AXIS_CHECKSUMS] = {{"disk-checksums", "true|false,...", "Whether disk data is checksummed.",
                         NULL, NULL},
                        "disk.checksums",
                        "disk_checksums",
                        "checksums",
                        SPW_OPTION_BOOLEAN,
                        true},
    [AXIS_CHUNK] = {{"disk-chunk-size", "SIZE,...", "The most that one disk request moves.", NULL,
                     NULL},
                    "disk.chunk_size",
                    "disk_chunk_bytes",
                    "chunk",
                    SPW_OPTION_SIZE,
                    true},
    [AXIS_DEPTH] = {{"disk-queue-depth", "N,...",
                     "Disk requests in flight for each drive and direction.", NULL, NULL},
                    "disk.queue_depth",
                    "disk_queue_depth",
                    "depth",
                    SPW_OPTION_NUMBER,
                    true},
    [AXIS_BLOCK] = {{"block-size", "SIZE,...",
                     "The size of each transfer. The default is 64K,1M,16M.", NULL, NULL},
                    NULL,
                    "block_bytes",
                    "block",
                    SPW_OPTION_SIZE,
                    false},
    [AXIS_IN_FLIGHT] =
        {{"in-flight", "N,...",
          "Blocks in flight in each direction. The default is enough to fill the queue.", NULL,
          NULL},
         NULL,
         "in_flight",
         "in flight",
         SPW_OPTION_NUMBER,
         false},
};

static uint64_t value_of(const struct spw_option *option, const struct spw_settings *settings)
{
    const void *field = (const char *)settings + option->field_offset;

    if (option->type == SPW_OPTION_CHOICE)
        return (uint64_t)(*(const int *)field);
    return option->type == SPW_OPTION_BOOLEAN ? *(const bool *)field : *(const uint64_t *)field;
}

static int parse_option(const void *option, const char *text, uint64_t *value)
{
    struct spw_settings settings;
    int status = spw_option_parse(option, text, &settings);

    if (!status)
        *value = value_of(option, &settings);
    return status;
}

static int parse_block_size(const void *context, const char *text, uint64_t *value)
{
    int status = size_syntax.parse(context, text, value);

    return status || *value ? status : spw_fail(-EINVAL, "a block has at least 1 byte");
}

static int parse_in_flight(const void *context, const char *text, uint64_t *value)
{
    (void)context;
    if (!spw_parse_whole(text, value) && *value && *value <= MOST_IN_FLIGHT)
        return 0;
    return spw_fail(-EINVAL, "it takes whole numbers from 1 to %d", MOST_IN_FLIGHT);
}

int axis_read(enum axis axis, const struct flag *flag, spw_options *options,
              struct value_list *list)
{
    const struct axis_about *about = &axes[axis];
    struct value_syntax syntax = {axis == AXIS_BLOCK ? parse_block_size : parse_in_flight,
                                  .plural = "values"};

    if (about->key)
        syntax =
            (struct value_syntax){parse_option, spw_option_find(about->key), .plural = "values"};
    if (about->type == SPW_OPTION_SIZE || about->type == SPW_OPTION_NUMBER) {
        syntax.stepping = about->type == SPW_OPTION_SIZE ? "1M:4M:1M" : "1:3:1";
        syntax.doubling = about->type == SPW_OPTION_SIZE ? "64K:4M" : "1:64";
    }
    int status = value_list_read(flag, &syntax, list);
    if (status || !about->key || list->count != 1)
        return status;
    list->count = 0;
    return axis_apply(axis, list->items[0], options);
}

static struct axis_text exact_text(enum axis axis, uint64_t value)
{
    struct axis_text text = {"auto"};

    if (value == NO_VALUE)
        return (struct axis_text){"-"};
    if (axes[axis].type == SPW_OPTION_BOOLEAN)
        return value ? (struct axis_text){"true"} : (struct axis_text){"false"};
    if (value != SPW_AUTO && axes[axis].type == SPW_OPTION_CHOICE)
        snprintf(text.text, sizeof text.text, "%s",
                 spw_option_find(axes[axis].key)->choices[value]);
    else if (value != SPW_AUTO)
        snprintf(text.text, sizeof text.text, "%" PRIu64, value);
    return text;
}

/* Sizes are never rounded, or two rows could look alike. */
struct axis_text axis_text(enum axis axis, uint64_t value)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct axis_text text;
    size_t unit = 0;

    if (axes[axis].type != SPW_OPTION_SIZE || value >= NO_VALUE)
        return exact_text(axis, value);
    for (; value % SPW_KIB == 0 && unit + 1 < SPW_COUNT(units); unit++)
        value /= SPW_KIB;
    snprintf(text.text, sizeof text.text, "%" PRIu64 " %s", value, units[unit]);
    return text;
}

int axis_apply(enum axis axis, uint64_t value, spw_options *options)
{
    return spw_options_set(options, axes[axis].key, exact_text(axis, value).text);
}

uint64_t axis_value_in(enum axis axis, const spw_manager *manager)
{
    const struct spw_stripes *stripes = &manager->disk.stripes;

    if (axes[axis].is_for_disk && !stripes->drive_count)
        return NO_VALUE;
    switch (axis) {
    case AXIS_PAGES:
        return manager->arena.pages;
    case AXIS_NODE:
        return manager->arena.node == SPW_NO_NODE ? NO_VALUE : (uint64_t)manager->arena.node;
    case AXIS_ENGINE:
        return stripes->drives[0].engine_kind;
    case AXIS_THREADS:
        return stripes->drives[0].engine->traits.thread_count;
    case AXIS_CHECKSUMS:
        return manager->settings.disk_checksums;
    case AXIS_CHUNK:
        return manager->chunking.chunk_bytes;
    default:
        return spw_divide_up(manager->chunking.depth, stripes->drive_count);
    }
}

const char *fallback_on(const struct spw_fallbacks *fallbacks, const char *topic)
{
    for (size_t i = 0; i < fallbacks->count; i++)
        if (!strcmp(fallbacks->entries[i].topic, topic))
            return fallbacks->entries[i].message;
    return NULL;
}

int axis_confirm(enum axis axis, const spw_manager *manager)
{
    const char *key = axes[axis].key, *fallback = fallback_on(&manager->fallbacks, key);
    uint64_t asked = value_of(spw_option_find(key), &manager->settings);
    uint64_t given = axis_value_in(axis, manager);
    struct spw_chunking full = rig_full_chunking(&manager->settings);

    if ((axis == AXIS_CHUNK || axis == AXIS_DEPTH) &&
        spw_staging_bytes(manager->chunking) != spw_staging_bytes(full))
        return spw_fail(
            -ENOTSUP,
            "a host of %s stages only %u chunks of %s each way, and not %u of %s; raise "
            "host.size to %s",
            SPW_SIZE(manager->tiers[SPW_TIER_HOST].size_bytes), manager->chunking.depth,
            SPW_SIZE(manager->chunking.chunk_bytes), full.depth, SPW_SIZE(full.chunk_bytes),
            SPW_SIZE(4 * spw_staging_bytes(full)));
    /* The first of every choice is auto. */
    if (asked == (axes[axis].type == SPW_OPTION_CHOICE ? 0 : SPW_AUTO))
        return 0;
    if (fallback)
        return spw_fail(-ENOTSUP, "%s", fallback);
    if (given == asked || given == NO_VALUE)
        return 0;
    return spw_fail(-ENOTSUP, "%s of %s gives %s", key, axis_text(axis, asked).text,
                    axis_text(axis, given).text);
}
