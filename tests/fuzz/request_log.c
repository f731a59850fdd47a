#include <inttypes.h>

#include "cache_bench/request_log.h"
#include "fuzz/reading.h"
#include "fuzz/targets.h"

static void describe_log(const struct request_log *log, FILE *description)
{
    uint64_t key_count = 0, longest_count = 0, line_number = 0;

    assert_true(log->requests.count);
    for (size_t i = 0; i < log->requests.count; i++) {
        const struct logged_request *request = &log->requests.items[i];

        assert_int_equal(request->first, key_count);
        assert_true(request->line_number > line_number);
        key_count += request->count;
        longest_count = spw_max(longest_count, request->count);
        line_number = request->line_number;
        fprintf(description, "%" PRIu64 " %" PRIu32 "\n", line_number, request->count);
    }
    assert_int_equal(log->keys.count, key_count);
    assert_int_equal(log->longest_count, longest_count);
    assert_in_range(log->distinct_count, key_count > 0, key_count);
    for (size_t i = 0; i < key_count; i++) {
        uint64_t half;

        memcpy(&half, &log->keys.items[i], sizeof half);
        fprintf(description, "%" PRIx64 "\n", half);
    }
}

static int describe(const char *path, FILE *description)
{
    struct request_log log;
    int status = request_log_read(path, &log);

    if (!status)
        describe_log(&log, description);
    request_log_free(&log);
    return status;
}

bool fuzz_request_log(const char *bytes, size_t size_bytes)
{
    return check_reading(&(struct text_format){.describe = describe}, bytes, size_bytes);
}
