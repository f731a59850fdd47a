/* The files in formats/N are of version N, as users have them. They never change, and must open. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cache_bench/request_log.h"
#include "config/settings.h"
#include "disk/label.h"
#include "format/layout_input.h"
#include "store/format.h"
#include "support/rig.h"
#include "support/text_file.h"

#define STORED(name) "tests/promises/formats/1/" name

static char unpacked[PATH_MAX];

static void unpack(const char *path)
{
    char command[2 * PATH_MAX];

    snprintf(unpacked, sizeof unpacked, "%s/spillway-stored-%d", test_directory(), getpid());
    snprintf(command, sizeof command, "gzip -dc %s >'%s'", path, unpacked);
    assert_int_equal(system(command), 0);
}

static int remove_unpacked(void **state)
{
    return unlink(unpacked);
}

static spw_cache *open_namespace(spw_manager *manager, const char *revision)
{
    struct spw_namespace space = {.struct_size = sizeof space,
                                  .model = "model",
                                  .revision = revision,
                                  .dtype = "f16",
                                  .layout = "paged",
                                  .rank = 3};
    spw_cache *cache;

    assert_ok(spw_cache_open(manager, &space, NULL, &cache));
    return cache;
}

/* Byte i of a block is (first + i) % 251. */
static void assert_block(spw_cache *cache, const char *name, unsigned first, uint64_t size_bytes)
{
    static uint8_t bytes[128 * SPW_KIB];
    struct spw_batch batch = {.struct_size = sizeof batch,
                              .keys = &(struct spw_key){name, strlen(name)},
                              .key_count = 1,
                              .buffers = &(struct spw_buffer){bytes, sizeof bytes}};
    spw_request request;
    uint64_t found_bytes;

    assert_ok(spw_cache_get(cache, &batch, &request));
    assert_int_equal(spw_cache_wait(cache, request, PATIENCE_NS, NULL, &found_bytes),
                     size_bytes == SPW_ABSENT ? -ENOENT : 0);
    if (size_bytes == SPW_ABSENT)
        return;
    assert_int_equal(found_bytes, size_bytes);
    for (uint64_t i = 0; i < size_bytes; i++)
        assert_int_equal(bytes[i], (first + i) % 251);
}

static void assert_store(const char *path)
{
    unpack(path);
    spw_manager *manager = open_manager("device.kind=none host.size=8M cache.path=%s", unpacked);

    spw_cache *cache = open_namespace(manager, "main");
    assert_block(cache, "empty", 0, 0);
    assert_block(cache, "small", 1, 1);
    assert_block(cache, "large", 4, 70001);
    assert_block(cache, "replaced", 5, 4096);
    assert_block(cache, "deleted", 0, SPW_ABSENT);
    assert_ok(spw_cache_close(cache));

    cache = open_namespace(manager, "old");
    assert_block(cache, "small", 9, 100);
    assert_block(cache, "large", 0, SPW_ABSENT);
    assert_ok(spw_cache_close(cache));
    spw_manager_close(manager);
}

static void a_store_gives_its_blocks(void **state)
{
    assert_store(STORED("cache.store.gz"));
}

static void a_store_that_was_flushed_but_not_closed_does_too(void **state)
{
    assert_store(STORED("unclosed.store.gz"));
}

static void a_raw_device_is_still_ours(void **state)
{
    unpack(STORED("device.img.gz"));
    int fd = open(unpacked, O_RDONLY | O_CLOEXEC);

    assert_ok(spw_label_check(fd, unpacked, 4 * SPW_MIB));
    close(fd);
}

static const struct {
    const char *name;
    uint64_t size_bytes, kind;
} tensors[] = {
    {"tokens", 16384, SPW_TENSOR_INPUT}, {"weight", 524288, SPW_TENSOR_CONST},
    {"hidden", 65536, SPW_TENSOR_TEMP},  {"past", 4097, SPW_TENSOR_STATE},
    {"logits", 4096, SPW_TENSOR_OUTPUT}, {"none", 0, SPW_TENSOR_CONST},
};

/* Each digit is an index of `tensors`. */
static const struct {
    const char *name;
    uint64_t duration_ns;
    const char *reads, *writes;
} steps[] = {
    {"embed", 12500, "01", "2"},
    {"attend", 3000, "23", "23"},
    {"wait", 1, "", ""},
    {"project", 40000, "25", "4"},
};

static void assert_uses(const spw_tensor *found, uint64_t count, const spw_tensor *all,
                        const char *digits)
{
    assert_int_equal(count, strlen(digits));
    for (size_t i = 0; i < count; i++)
        assert_int_equal(found[i], all[digits[i] - '0']);
}

static void a_trace_gives_its_program(void **state)
{
    struct spw_tensor_info tensor = {.struct_size = sizeof tensor};
    struct spw_step_info step = {.struct_size = sizeof step};
    spw_tensor all[SPW_COUNT(tensors)];
    spw_program *program;

    assert_ok(spw_program_read_trace(STORED("model.trace"), &program));
    for (size_t i = 0; i < SPW_COUNT(tensors); i++) {
        assert_ok(spw_program_describe_tensor(program, i, &tensor, &all[i]));
        assert_string_equal(tensor.name, tensors[i].name);
        assert_int_equal(tensor.size_bytes, tensors[i].size_bytes);
        assert_int_equal(tensor.kind, tensors[i].kind);
    }
    for (size_t i = 0; i < SPW_COUNT(steps); i++) {
        assert_ok(spw_program_describe_step(program, i, &step));
        assert_string_equal(step.name, steps[i].name);
        assert_int_equal(step.duration_ns, steps[i].duration_ns);
        assert_uses(step.reads, step.read_count, all, steps[i].reads);
        assert_uses(step.writes, step.write_count, all, steps[i].writes);
    }
    assert_int_equal(spw_program_describe_step(program, SPW_COUNT(steps), &step), -ENOENT);
    spw_program_destroy(program);
}

static void assert_option(const spw_options *options, const char *key, const char *wanted)
{
    const char *value;

    assert_ok(spw_options_get(options, key, &value));
    assert_string_equal(value, wanted);
}

static void a_config_gives_its_settings(void **state)
{
    struct spw_settings settings;
    spw_options *options;

    assert_ok(spw_options_create(&options));
    assert_ok(spw_options_read_file(options, STORED("spillway.ini")));
    assert_option(options, "host.pages", "thp");
    assert_option(options, "disk.shares", "2,1");
    assert_option(options, "cache.policy", "lru");
    spw_settings_from(options, &settings);
    spw_options_destroy(options);

    assert_true(settings.strict);
    assert_int_equal(settings.device_size, 20 * SPW_GIB);
    assert_int_equal(settings.host_size, 1536 * SPW_MIB);
    assert_string_equal(settings.disk_path, "/mnt/nvme #1,/mnt/nvme2");
    assert_int_equal(settings.disk_queue_depth, 64);
    assert_int_equal(settings.disk_read_bandwidth, 3000000000);
    assert_int_equal(settings.disk_latency, 80000);
    assert_int_equal(settings.pool_region_size, 2 * SPW_MIB);
    assert_int_equal(settings.program_plan_time, 90 * SPW_NS_PER_S);
    assert_string_equal(settings.cache_path, "/var/lib/spillway/kv.store");
}

static void a_layout_problem_gives_its_buffers(void **state)
{
    static const struct spw_layout_gap wanted_gaps[] = {{2, 4, 0, 0}, {5, 7, 0, 256}};
    struct spw_buffer_list list;
    size_t gap_count;

    assert_ok(spw_layout_read_input(STORED("buffers.csv"), 0, (struct spw_notices){0}, &list));
    const struct spw_listed_buffer *buffers = list.buffers.items;

    assert_int_equal(list.buffers.count, 2);
    assert_string_equal(spw_buffer_list_id(&list, 0), "weights");
    assert_true(buffers[0].lower == -1 && buffers[0].upper == 9);
    assert_true(buffers[0].size_bytes == 4096 && buffers[0].alignment_bytes == 64);
    assert_string_equal(spw_buffer_list_id(&list, 1), "hidden, first");
    assert_true(buffers[1].lower == 1 && buffers[1].upper == 8);
    assert_true(buffers[1].size_bytes == 1024 && buffers[1].alignment_bytes == 1);
    assert_memory_equal(spw_buffer_list_gaps(&list, 1, &gap_count), wanted_gaps,
                        sizeof wanted_gaps);
    assert_int_equal(gap_count, 2);

    /* The offset binds, and the hint does not. */
    assert_ok(spw_layout_verify(list.layout, (uint64_t[]){128, 4224}, NULL));
    assert_int_equal(spw_layout_verify(list.layout, (uint64_t[]){0, 8192}, NULL), -EINVAL);
    spw_buffer_list_free(&list);
}

static void a_request_log_gives_its_requests(void **state)
{
    struct request_log log;

    assert_ok(request_log_read(STORED("requests.jsonl"), &log));
    assert_int_equal(log.requests.count, 2);
    assert_int_equal(log.requests.items[0].count, 3);
    assert_int_equal(log.requests.items[1].count, 4);
    assert_int_equal(log.distinct_count, 5);
    assert_memory_equal(log.keys.items, log.keys.items + 3, 2 * sizeof *log.keys.items);
    request_log_free(&log);
}

/* When this fails, store a file of the new version beside those of the old one, and test it. */
static void no_format_has_a_version_without_a_file(void **state)
{
    struct text_file trace = text_file_from("spillway-trace 2\n");
    struct text_file config = text_file_from("version = 2\n");
    spw_options *options = make_options("strict=false");
    spw_program *program;

    assert_int_equal(SPW_STORE_VERSION, 1);
    assert_fails(spw_program_read_trace(trace.path, &program), -EINVAL, "use a newer Spillway");
    assert_fails(spw_options_read_file(options, config.path), -EINVAL, "use a newer Spillway");
    spw_options_destroy(options);
    text_file_close(&trace);
    text_file_close(&config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_store_gives_its_blocks, remove_unpacked),
        cmocka_unit_test_teardown(a_store_that_was_flushed_but_not_closed_does_too,
                                  remove_unpacked),
        cmocka_unit_test_teardown(a_raw_device_is_still_ours, remove_unpacked),
        cmocka_unit_test(a_trace_gives_its_program),
        cmocka_unit_test(a_config_gives_its_settings),
        cmocka_unit_test(a_layout_problem_gives_its_buffers),
        cmocka_unit_test(a_request_log_gives_its_requests),
        cmocka_unit_test(no_format_has_a_version_without_a_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
