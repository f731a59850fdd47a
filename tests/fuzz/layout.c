#include <inttypes.h>

#include "format/layout_input.h"
#include "format/layout_writer.h"
#include "fuzz/reading.h"
#include "fuzz/targets.h"

static void check_notice(void *context, const char *message)
{
    (void)context;
    assert_ptr_equal(message, spw_last_error());
    check_message();
}

static int read_list(const char *path, struct spw_buffer_list *list)
{
    return spw_layout_read_input(path, 1, (struct spw_notices){.log = check_notice}, list);
}

static void describe_buffer(const struct spw_buffer_list *list, size_t index, FILE *description)
{
    const struct spw_listed_buffer *buffer = &list->buffers.items[index];
    size_t gap_count;
    const struct spw_layout_gap *gaps = spw_buffer_list_gaps(list, index, &gap_count);
    int64_t time = buffer->lower;

    fprintf(description, "<%s> %" PRId64 " %" PRId64 " %" PRIu64 " %" PRIu64 "\n",
            spw_buffer_list_id(list, index), buffer->lower, buffer->upper, buffer->size_bytes,
            buffer->alignment_bytes);
    for (const struct spw_layout_gap *gap = gaps; gap < gaps + gap_count; gap++) {
        assert_true(time <= gap->lower && gap->lower < gap->upper);
        assert_in_range(gap->held_to_bytes, gap->held_from_bytes, buffer->size_bytes);
        time = gap->upper;
        fprintf(description, "%" PRId64 " %" PRId64 " %" PRIu64 " %" PRIu64 "\n", gap->lower,
                gap->upper, gap->held_from_bytes, gap->held_to_bytes);
    }
    assert_true(time <= buffer->upper);
}

static int describe(const char *path, FILE *description)
{
    struct spw_buffer_list list;
    int status = read_list(path, &list);

    for (size_t i = 0; !status && i < list.buffers.count; i++)
        describe_buffer(&list, i, description);
    spw_buffer_list_free(&list);
    return status;
}

/* The offsets are all 0, so their column is renamed to one in which they may collide. */
static bool copy(const char *path, const char *copy_path)
{
    struct spw_buffer_list list;
    FILE *stream = fopen(copy_path, "we");

    assert_non_null(stream);
    assert_ok(read_list(path, &list));
    uint64_t *offsets_bytes = calloc(list.buffers.count + 1, sizeof *offsets_bytes);
    spw_layout_write_csv(stream, &list, offsets_bytes);
    rewind(stream);
    fputs("id,lower,upper,size,hint  ", stream);
    assert_int_equal(fclose(stream), 0);
    free(offsets_bytes);
    spw_buffer_list_free(&list);
    return true;
}

bool fuzz_layout(const char *bytes, size_t size_bytes)
{
    return check_reading(&(struct text_format){.describe = describe, .copy = copy}, bytes,
                         size_bytes);
}
