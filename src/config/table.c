#include "config/table.h"

#include "base/choices.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/units.h"

#define FIELD(name)                                      \
    .field_offset = offsetof(struct spw_settings, name), \
    .field_bytes = sizeof(((struct spw_settings *)0)->name)

#define NUMBER(from, to) .type = SPW_OPTION_NUMBER, .values = "N", .least = (from), .most = (to)
#define SIZE_IN(from, to) .type = SPW_OPTION_SIZE, .values = "SIZE", .least = (from), .most = (to)
#define SIZE SIZE_IN(0, SPW_MAX_SIZE_BYTES)
#define BANDWIDTH \
    .type = SPW_OPTION_BANDWIDTH, .values = "SIZE/s", .least = 1, .most = SPW_MAX_SIZE_BYTES
#define DURATION(most_s) \
    .type = SPW_OPTION_DURATION, .values = "TIME", .most = (most_s)*SPW_NS_PER_S
#define CHOICE(names, text) .type = SPW_OPTION_CHOICE, .values = (text), .choices = (names)
#define BOOLEAN .type = SPW_OPTION_BOOLEAN, .values = "true|false"
#define NUMBERS(from, to) \
    .type = SPW_OPTION_NUMBERS, .values = "N,...", .least = (from), .most = (to)
#define PATHS .type = SPW_OPTION_PATH, .values = "PATH,..."

const struct spw_option spw_option_table[] = {
    {"device.kind", FIELD(device_kind), CHOICE(spw_device_kind_names, "auto|cuda|emulated|none"),
     .default_value = "auto",
     .help = "What the device tier is. auto takes cuda where it is usable; emulated stands in "
             "for a GPU with host memory."},
    {"device.index", FIELD(device_index), NUMBER(0, 1023), .default_value = "0",
     .help = "Which GPU to use, as CUDA numbers them."},
    {"device.size", FIELD(device_size), SIZE, .default_value = "auto",
     .help = "The most device memory that plans may take; 0 means no device tier. auto is 90% of "
             "the GPU's free memory, or a quarter of available memory if emulated."},
    {"device.headroom", FIELD(device_headroom), SIZE, .default_value = "0",
     .help = "Device memory kept out of a program's default budget."},
    {"device.bandwidth", FIELD(device_bandwidth), BANDWIDTH, .default_value = "auto",
     .help = "The speed between host and device that plans assume. auto is the measured speed, "
             "or a typical one until then."},
    {"device.latency", FIELD(device_latency), DURATION(10), .default_value = "auto",
     .help = "The delay of a copy between host and device that plans assume. auto is 0 if the "
             "bandwidth is given, and otherwise a typical one."},

    {"host.size", FIELD(host_size), SIZE, .default_value = "auto",
     .help = "The size of the pinned arena, staging included; 0 means no host tier. auto is "
             "1 GiB, or a quarter of available memory if that is less."},
    {"host.headroom", FIELD(host_headroom), SIZE, .default_value = "0",
     .help = "Host memory kept out of a program's default budget."},
    {"host.pages", FIELD(host_pages), CHOICE(spw_pages_names, "auto|1g|2m|thp|4k"),
     .default_value = "auto",
     .help = "The arena's pages: hugetlb (1g, 2m), transparent huge (thp) or plain (4k). auto "
             "takes the largest to be had that wastes little."},
    {"host.numa_node", FIELD(host_numa_node), NUMBER(0, 1023), .default_value = "auto",
     .help = "The NUMA node that the arena is bound to. auto is the GPU's node, or unbound "
             "without one."},
    {"host.lock", FIELD(host_lock), BOOLEAN, .default_value = "true",
     .help = "Lock the arena in memory, so that it is never swapped out."},

    {"disk.path", FIELD(disk_path), PATHS, .default_value = "",
     .help = "Up to 32 directories or formatted block devices to stripe over; /var/tmp if only "
             "disk.size is set. With neither there is no disk tier."},
    {"disk.size", FIELD(disk_size), SIZE, .default_value = "auto",
     .help = "The space on all drives together, allocated at open; 0 means no disk tier. auto "
             "grows to what plans need."},
    {"disk.shares", FIELD(disk_shares), NUMBERS(1, 1000000), .default_value = "auto",
     .help = "Each drive's part of the stripes, in the order of disk.path. auto goes by their "
             "read speeds, measured at open."},
    {"disk.engine", FIELD(disk_engine), CHOICE(spw_disk_engine_names, "auto|io_uring|threads"),
     .default_value = "auto",
     .help = "How disk I/O is issued. auto takes io_uring, or threads where that is denied."},
    {"disk.threads", FIELD(disk_threads), NUMBER(1, 256), .default_value = "auto",
     .help = "How many threads issue and checksum each drive's I/O. auto is 1 with io_uring, "
             "where each has a ring, and otherwise 32."},
    {"disk.sqpoll", FIELD(disk_sqpoll), BOOLEAN, .default_value = "false",
     .help = "A kernel thread for each ring polls for requests. It takes a core while there are "
             "any."},
    {"disk.iopoll", FIELD(disk_iopoll), BOOLEAN, .default_value = "false",
     .help = "Poll the drives for completions, in place of interrupts. It needs NVMe poll queues, "
             "and takes a core for each busy ring."},
    {"disk.checksums", FIELD(disk_checksums), BOOLEAN, .default_value = "true",
     .help = "Checksum what goes to disk, and check it when it comes back."},
    {"disk.chunk_size", FIELD(disk_chunk_size), SIZE_IN(SPW_IO_UNIT_BYTES, 64 * SPW_MIB),
     .multiple_of = SPW_IO_UNIT_BYTES, .default_value = "1M",
     .help = "The most that one disk request moves: a multiple of 64K, up to 64M."},
    {"disk.queue_depth", FIELD(disk_queue_depth), NUMBER(1, 1024), .default_value = "32",
     .help = "How many chunks may be in flight for each drive and direction, from 1 to 1024. "
             "Up to 8 small transfers count as one."},
    {"disk.read_bandwidth", FIELD(disk_read_bandwidth), BANDWIDTH, .default_value = "auto",
     .help = "The disk read speed that plans assume. auto is the measured speed, or a typical "
             "one until then."},
    {"disk.write_bandwidth", FIELD(disk_write_bandwidth), BANDWIDTH, .default_value = "auto",
     .help = "The disk write speed that plans assume. auto is the measured speed, or a typical "
             "one until then."},
    {"disk.latency", FIELD(disk_latency), DURATION(10), .default_value = "auto",
     .help = "The delay of a disk request that plans assume. auto is 0 if the bandwidth is given, "
             "and otherwise a typical one."},
    {"disk.duplex", FIELD(disk_duplex), CHOICE(spw_duplex_names, "auto|full|half"),
     .default_value = "auto",
     .help = "Whether plans assume that the disk reads and writes at once (full), or shares its "
             "time between them (half). auto is full if both bandwidths are given."},

    {"pool.size", FIELD(pool_size), SIZE, .default_value = "auto",
     .help = "The most that a pool takes of its tier. auto is all of it."},
    {"pool.region_size", FIELD(pool_region_size), SIZE_IN(SPW_SECTOR_BYTES, SPW_MAX_SIZE_BYTES),
     .multiple_of = SPW_SECTOR_BYTES, .default_value = "auto",
     .help = "How much a pool takes at a time: a multiple of 4K. auto is about an eighth of "
             "pool.size, from 2 MiB to 1 GiB."},
    {"pool.redzone", FIELD(pool_redzone), SIZE_IN(0, SPW_MIB), .default_value = "auto",
     .help = "Bytes left unused after each block. auto is 256 where AddressSanitizer watches the "
             "pool, and otherwise 0."},

    {"program.max_frames", FIELD(program_max_frames), NUMBER(1, 1024), .default_value = "1",
     .help = "How many frames of a planned program may be open at once, from 1 to 1024."},
    {"program.device_size", FIELD(program_device_size), SIZE, .default_value = "auto",
     .help = "A program's budget of device memory. auto is what is free, less device.headroom."},
    {"program.host_size", FIELD(program_host_size), SIZE, .default_value = "auto",
     .help = "A program's budget of host memory. auto is what is free, less host.headroom."},
    {"program.disk_size", FIELD(program_disk_size), SIZE, .default_value = "auto",
     .help = "A program's budget of disk space. auto is what is free."},
    {"program.layout", FIELD(program_layout),
     CHOICE(spw_layout_algorithm_names, "auto|bump|groups|greedy"), .default_value = "auto",
     .help = "The layout algorithm for temps and inputs. bump reuses nothing."},
    {"program.policy", FIELD(program_policy), CHOICE(spw_policy_names, "overlap|serial"),
     .default_value = "overlap",
     .help = "overlap runs copies behind the steps. serial, a baseline, has steps wait for each."},
    {"program.plan_time", FIELD(program_plan_time), DURATION(86400), .default_value = "8s",
     .help = "How long a plan that swaps may be improved. The first one is always finished."},
    {"program.drift", FIELD(program_drift), NUMBER(0, 1000), .default_value = "25",
     .help = "A plan that swaps is remade once measured step times or link speeds are this many "
             "percent off what it assumed; 0 means never."},
    {"program.shrink_after", FIELD(program_shrink_after), NUMBER(0, 1000000000),
     .default_value = "256",
     .help = "After this many smaller iterations in a row, a learned size shrinks; 0 means never."},
    {"program.keep_buffer", FIELD(program_keep_buffer), BOOLEAN, .default_value = "true",
     .help = "A frame of a program that learns keeps its buffer between iterations. Otherwise it "
             "returns it to the pool."},
    {"program.manage_outputs", FIELD(program_manage_outputs), BOOLEAN, .default_value = "true",
     .help = "If false, the outputs of a program that learns are plain pool blocks, which the "
             "caller frees."},
    {"program.zero", FIELD(program_zero), BOOLEAN, .default_value = "false",
     .help = "Temps and outputs start as zeros, so that no iteration sees another's bytes."},
    {"program.check", FIELD(program_check), BOOLEAN, .default_value = "false",
     .help = "Check the tensors at every step, and poison dead ones. It is slow."},

    {"cache.path", FIELD(cache_path), .type = SPW_OPTION_FILE, .values = "PATH",
     .default_value = "",
     .help = "The store: a file in which a cache outlasts its process. Without one, it uses the "
             "disk tier and leaves nothing behind."},
    {"cache.device_size", FIELD(cache_device_size), SIZE, .default_value = "auto",
     .help = "The most device memory that a cache borrows. auto is all of device.size if that is "
             "set, and otherwise none."},
    {"cache.host_size", FIELD(cache_host_size), SIZE, .default_value = "auto",
     .help = "The most host memory that a cache borrows. auto is all that is free."},
    {"cache.disk_size", FIELD(cache_disk_size), SIZE, .default_value = "auto",
     .help = "A cache's space on disk, taken at open. auto is half of what is free, up to 16 GiB; "
             "but a store keeps the size that it has, and without one all of a disk.size is used."},
    {"cache.max_blocks", FIELD(cache_max_blocks), NUMBER(1, 1000000000), .default_value = "auto",
     .help = "The most blocks in all tiers together. auto is as many as fit."},
    {"cache.policy", FIELD(cache_policy), CHOICE(spw_eviction_names, "auto|lru"),
     .default_value = "auto",
     .help = "Which blocks are evicted. auto learns which ones return, and follows chains and "
             "hints."},
    {"cache.write_budget", FIELD(cache_write_budget), SIZE, .default_value = "auto",
     .help = "The most bytes of blocks that a cache writes to disk in each cache.write_period. "
             "auto is no limit."},
    {"cache.write_period", FIELD(cache_write_period), DURATION(2678400), .least = 1,
     .default_value = "1h", .help = "How often the write budget is renewed."},
    {"cache.zero_copy", FIELD(cache_zero_copy), CHOICE(spw_zero_copy_names, "always|auto|never"),
     .default_value = "always",
     .help =
         "Whether a drive reads and writes callers' aligned buffers directly. auto suits "
         "buffers with small pages: it copies them for a virtio drive, which is slow with those."},

    {"strict", FIELD(strict), BOOLEAN, .default_value = "false",
     .help = "Make every fallback an error."},
};

_Static_assert(SPW_COUNT(spw_option_table) == SPW_OPTION_COUNT, "count the options again");

const struct spw_option *spw_option_nearest(const char *key)
{
    /* As a whole, SPILLWAY_HOST_SIZE is nearer to program.host_size than to its own key. */
    const char *unprefixed = spw_skip_word(key, "spillway_");
    struct spw_suggestion suggestion = {.word = unprefixed ? unprefixed : key};
    const struct spw_option *nearest = spw_option_table;

    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        spw_suggestion_consider(&suggestion, spw_option_table[i].key);
        if (suggestion.nearest == spw_option_table[i].key)
            nearest = &spw_option_table[i];
    }
    return nearest;
}

const struct spw_option *spw_option_find(const char *key)
{
    const struct spw_option *nearest = spw_option_nearest(key);

    if (spw_same_word(key, nearest->key))
        return nearest;
    spw_set_error("unknown option %s; did you mean '%s'?", SPW_QUOTE(key), nearest->key);
    return NULL;
}
