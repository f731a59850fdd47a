/* Every reader refuses what is past its limits, or is no file of its kind, in little memory. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "cache_bench/request_log.h"
#include "format/layout_input.h"
#include "format/safetensors_index.h"
#include "store/format.h"
#include "support/rig.h"
#include "support/text_file.h"
#include "weights/shard.h"

#define TRACE "spillway-trace 1\n"
#define CSV "id,lower,upper,size\n"

#define CAP_BYTES (256 * SPW_MIB)
#define TIGHT_CAP_BYTES (48 * SPW_MIB)

typedef int reader(const char *path);

static int read_config(const char *path)
{
    spw_options *options;

    assert_ok(spw_options_create(&options));
    int status = spw_options_read_file(options, path);
    spw_options_destroy(options);
    return status;
}

static int read_trace(const char *path)
{
    struct spw_graph graph;

    spw_graph_init(&graph);
    int status = spw_trace_read(path, &graph);
    spw_graph_free(&graph);
    return status;
}

static int read_layout(const char *path)
{
    struct spw_buffer_list list;
    int status = spw_layout_read_input(path, 0, (struct spw_notices){0}, &list);

    spw_buffer_list_free(&list);
    return status;
}

static int read_log(const char *path)
{
    struct request_log log;
    int status = request_log_read(path, &log);

    request_log_free(&log);
    return status;
}

static int read_index(const char *path)
{
    spw_shard_entries entries = {0};
    int status = spw_safetensors_read_index(path, &entries);

    spw_shard_entries_free(&entries);
    return status;
}

static int read_shard(const char *path)
{
    struct spw_shard *shard;
    int status = spw_shard_open(path, &shard);

    if (!status)
        spw_shard_close(shard);
    return status;
}

static int refuse_block(void *context, const struct spw_record *record)
{
    return -EEXIST;
}

static int read_store(const char *path)
{
    struct spw_fallbacks fallbacks = {0};
    struct spw_store *store;

    int status = spw_store_open(&(struct spw_store_request){.path = path}, &fallbacks, &store);
    if (status)
        return status;
    status = spw_store_load(store, refuse_block, NULL);
    spw_store_close(store, false);
    return status;
}

/* The cap is on the whole process, and a sanitizer cannot live under one. */
static void expect_refusal(reader *read_file, const char *path, uint64_t cap_bytes, int expected,
                           const char *cause)
{
    struct rlimit usual;

    assert_ok(getrlimit(RLIMIT_AS, &usual));
    if (!SANITIZED)
        assert_ok(setrlimit(RLIMIT_AS, &(struct rlimit){cap_bytes, usual.rlim_max}));
    int status = read_file(path);
    assert_ok(setrlimit(RLIMIT_AS, &usual));
    assert_contains(spw_last_error(), cause);
    assert_contains(spw_last_error(), path);
    assert_int_equal(status, expected);
}

/* A text without an end: `start`, then `unit` over and over, with a serial number for any '$'. */
struct endless {
    reader *read_file;
    const char *start, *unit, *cause;
};

static _Noreturn void write_endlessly(int fd, const struct endless *text)
{
    static char buffer[64 << 10];
    const char *mark = strchr(text->unit, '$');
    char *end = stpcpy(buffer, text->start);

    for (unsigned serial = 0;; end = buffer) {
        while (end < buffer + sizeof buffer - 64)
            end = mark ? end + sprintf(end, "%.*s%u%s", (int)(mark - text->unit), text->unit,
                                       serial++, mark + 1)
                       : stpcpy(end, text->unit);
        if (write(fd, buffer, end - buffer) < 0)
            _exit(0);
    }
}

static void expect_stream_refused(const struct endless *text, uint64_t cap_bytes, int expected)
{
    char path[32];
    int ends[2];

    assert_ok(pipe(ends));
    pid_t writer = fork();
    assert_true(writer >= 0);
    if (!writer) {
        close(ends[0]);
        write_endlessly(ends[1], text);
    }
    close(ends[1]);
    snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    expect_refusal(text->read_file, path, cap_bytes, expected, text->cause);
    close(ends[0]);
    assert_int_equal(waitpid(writer, NULL, 0), writer);
}

static const struct {
    reader *read_file;
    uint64_t most_bytes;
} text_readers[] = {
    {read_config, SPW_MIB}, {read_trace, SPW_GIB},   {read_layout, SPW_GIB},
    {read_log, SPW_GIB},    {read_index, 100000000},
};

static void what_is_no_file_of_text_is_refused(void **state)
{
    for (size_t i = 0; i < SPW_COUNT(text_readers); i++) {
        reader *read_file = text_readers[i].read_file;

        expect_refusal(read_file, "/no/such/file", CAP_BYTES, -ENOENT, ": No such file");
        expect_refusal(read_file, "/dev", CAP_BYTES, -EISDIR, ": Is a directory");
        expect_refusal(read_file, "/dev/zero", CAP_BYTES, -EINVAL, ":1: a NUL byte");
    }
    expect_refusal(read_shard, "/dev/zero", CAP_BYTES, -EINVAL, "not a regular file");
    expect_refusal(read_store, "/dev/zero", CAP_BYTES, -EMEDIUMTYPE, "a store is a regular file");
}

static void expect_sparse_refused(reader *read_file, const void *start, size_t start_bytes,
                                  uint64_t file_bytes, int expected, const char *cause)
{
    struct text_file file = text_file_from_bytes(start, start_bytes);

    assert_ok(ftruncate(file.fd, file_bytes));
    expect_refusal(read_file, file.path, CAP_BYTES, expected, cause);
    text_file_close(&file);
}

static void a_file_that_is_too_large_is_not_read(void **state)
{
    uint8_t title[SPW_SECTOR_BYTES];
    uint64_t store_bytes = SPW_MAX_SIZE_BYTES + SPW_SECTOR_BYTES;

    for (size_t i = 0; i < SPW_COUNT(text_readers); i++)
        expect_sparse_refused(text_readers[i].read_file, "", 0, text_readers[i].most_bytes + 1,
                              -EINVAL, ": the file is larger than the limit");
    expect_sparse_refused(read_shard, "\x01\xe1\xf5\x05", 4, SPW_TIB, -EINVAL,
                          "claims 100000001 bytes");
    spw_title_encode(title, store_bytes);
    expect_sparse_refused(read_store, title, sizeof title, store_bytes, -EBADMSG, "is damaged");
}

static void an_endless_stream_ends_at_a_limit(void **state)
{
    static const struct endless texts[] = {
        {read_config, "", "####", ":1: the line is longer than the limit of 64 KiB"},
        {read_config, "", "[host]\n", "the file is larger than the limit of 1 MiB"},
        {read_trace, TRACE, "####", ":2: the line is longer than the limit of 16 MiB"},
        {read_trace, "", "\n\n\n\n", ":16777217: the file is past the limit of 16777216 lines"},
        {read_layout, CSV, "aaaa", ":2: the line is longer than the limit of 16 MiB"},
        {read_layout, CSV "\"", "a,0,1,8\n",
         ":2: a quote opens here, and its row passes the limit"},
        {read_layout, CSV, "\"\n\",", ":2: the row is past the limit of 65536 cells"},
        {read_layout, "", "\n\n\n\n", ":33554433: the file is past the limit of 33554432 lines"},
        {read_log, "", "{{{{", ":1: the line is longer than the limit of 16 MiB"},
        {read_log, "", "\n\n\n\n", ":16777217: there are more lines than the limit"},
        {read_index, "", "{{{{{{{{{{{{{{{{", ":1: the file is larger than the limit"},
    };

    for (size_t i = 0; i < SPW_COUNT(texts); i++)
        expect_stream_refused(&texts[i], CAP_BYTES, -EINVAL);
}

static void expect_repetition_refused(reader *read_file, const char *unit, size_t count,
                                      const char *cause)
{
    char *text = malloc(count * strlen(unit) + sizeof "{\"a\":[");

    assert_non_null(text);
    for (char *end = stpcpy(text, "{\"a\":["); count; count--)
        end = stpcpy(end, unit);
    struct text_file file = text_file_from(text);
    free(text);
    expect_refusal(read_file, file.path, CAP_BYTES, -EINVAL, cause);
    text_file_close(&file);
}

/* Each of these values takes a hundred times its size once it is parsed. */
static void json_that_is_too_deep_or_too_wide_is_not_built(void **state)
{
    expect_repetition_refused(read_log, "[", 2 << 20, "deeper than the limit of 64");
    expect_repetition_refused(read_log, "{},", 2 << 20, "more values than the limit of 1048576");
    expect_repetition_refused(read_index, "[", 2 << 20, "maximum parsing depth");
    expect_repetition_refused(read_index, "{},", 2 << 20, "longer than the limit of 64 KiB");
}

static void memory_that_ends_before_a_limit_is_an_error_too(void **state)
{
    static const struct endless texts[] = {
        {read_trace, TRACE, "tensor t$ 8 temp\n", "out of heap memory"},
        {read_layout, CSV, "b$,0,1,8\n", "out of heap memory"},
        {read_index, "", "                               \n", "out of heap memory"},
    };
    uint8_t start[2][SPW_SECTOR_BYTES];

    if (SANITIZED)
        skip();
    for (size_t i = 0; i < SPW_COUNT(texts); i++)
        expect_stream_refused(&texts[i], TIGHT_CAP_BYTES, -ENOMEM);
    spw_title_encode(start[0], SPW_MAX_SIZE_BYTES);
    spw_header_encode(start[1], &(struct spw_header){.generation = 1});
    expect_sparse_refused(read_store, start, sizeof start, SPW_MAX_SIZE_BYTES, -ENOMEM,
                          "to read a store's index into");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_no_file_of_text_is_refused),
        cmocka_unit_test(a_file_that_is_too_large_is_not_read),
        cmocka_unit_test(an_endless_stream_ends_at_a_limit),
        cmocka_unit_test(json_that_is_too_deep_or_too_wide_is_not_built),
        cmocka_unit_test(memory_that_ends_before_a_limit_is_an_error_too),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
