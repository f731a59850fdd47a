#include "format/listing.h"

#include "format/layout_writer.h"
#include "support/text_file.h"

struct spw_buffer_list listed;
char listed_notices[4096];

static char *written;

static void note(void *context, const char *message)
{
    size_t length = strlen(listed_notices);

    snprintf(listed_notices + length, sizeof listed_notices - length, "%s\n", message);
}

int list_path(const char *path, uint64_t least_alignment_bytes)
{
    spw_buffer_list_free(&listed);
    listed_notices[0] = '\0';
    return spw_layout_read_input(path, least_alignment_bytes, (struct spw_notices){.log = note},
                                 &listed);
}

unsigned long list_bytes(const char *bytes, size_t size_bytes)
{
    struct text_file file = text_file_from_bytes(bytes, size_bytes);
    int status = list_path(file.path, 0);

    text_file_close(&file);
    if (!status)
        return 0;
    assert_int_equal(status, -EINVAL);
    return blamed_line(file.path);
}

void list_text(const char *text)
{
    if (list_bytes(text, strlen(text)))
        fail_now("%s", spw_last_error());
}

const char *listed_layout(void)
{
    uint64_t *offsets = spw_allocate(listed.buffers.count, sizeof *offsets), end = 0;
    size_t size_bytes;

    for (size_t i = 0; i < listed.buffers.count; i++) {
        offsets[i] = spw_round_up(end, listed.buffers.items[i].alignment_bytes);
        end = offsets[i] + listed.buffers.items[i].size_bytes;
    }
    free(written);
    FILE *stream = open_memstream(&written, &size_bytes);
    spw_layout_write_csv(stream, &listed, offsets);
    fclose(stream);
    free(offsets);
    return written;
}

void assert_lists_as(const char *text, const char *layout)
{
    char *expected = strdup(layout); /* may be the previous listed_layout() */

    list_text(text);
    assert_string_equal(listed_layout(), expected);
    free(expected);
}

int forget_listed(void **state)
{
    spw_buffer_list_free(&listed);
    listed = (struct spw_buffer_list){0};
    free(written);
    written = NULL;
    return 0;
}
