/* Each input is read as the start of a file, as the JSON of a header, and as an index of shards. */
#include <jansson.h>

#include "base/names.h"
#include "format/safetensors.h"
#include "format/safetensors_index.h"
#include "fuzz/reading.h"
#include "fuzz/targets.h"

static void check_start(const char *bytes, size_t size_bytes)
{
    char start[SPW_SAFETENSORS_START_BYTES] = {0};
    uint64_t header_bytes;

    memcpy(start, bytes, spw_min(size_bytes, sizeof start));
    if (spw_safetensors_measure(start, size_bytes, &header_bytes))
        check_message();
    else
        assert_in_range(header_bytes, 1, size_bytes - SPW_SAFETENSORS_LENGTH_BYTES);
}

/* Of the only file that this header could start, so that the input needs no data. */
static uint64_t file_bytes_for(const char *header, size_t header_bytes)
{
    uint64_t file_bytes = SPW_SAFETENSORS_LENGTH_BYTES + header_bytes;
    spw_safetensors tensors = {0};

    spw_safetensors_parse(header, header_bytes, file_bytes, &tensors);
    for (size_t i = 0; i < tensors.count; i++)
        file_bytes =
            spw_max(file_bytes, tensors.items[i]->offset_bytes + tensors.items[i]->size_bytes);
    spw_safetensors_free(&tensors);
    return file_bytes;
}

static uint64_t number_in(const json_t *entry, const char *list, size_t index)
{
    return json_integer_value(json_array_get(json_object_get(entry, list), index));
}

/* Whatever a file calls a tensor, a program can take it. */
static void check_name(const char *text)
{
    char name[SPW_MAX_NAME_BYTES + 1];

    spw_name_escape(text, name);
    assert_ok(spw_name_check("tensor", name));
}

/* Jansson, given the whole text at once, must find the same tensors. */
static void check_tensors(const char *header, size_t header_bytes, uint64_t file_bytes,
                          const spw_safetensors *tensors)
{
    json_t *whole = json_loadb(header, header_bytes, JSON_ALLOW_NUL, NULL);
    uint64_t data_offset_bytes = SPW_SAFETENSORS_LENGTH_BYTES + header_bytes;
    uint64_t end = data_offset_bytes;

    assert_non_null(whole);
    json_object_del(whole, "__metadata__");
    assert_int_equal(tensors->count, json_object_size(whole));
    for (size_t i = 0; i < tensors->count; i++) {
        const struct spw_safetensor *tensor = tensors->items[i];
        const json_t *entry = json_object_get(whole, tensor->name);
        uint64_t start = tensor->offset_bytes - data_offset_bytes;

        check_name(tensor->name);
        assert_string_equal(tensor->dtype, json_string_value(json_object_get(entry, "dtype")));
        assert_int_equal(start, number_in(entry, "data_offsets", 0));
        assert_int_equal(start + tensor->size_bytes, number_in(entry, "data_offsets", 1));
        for (size_t axis = 0; axis < tensor->dimension_count; axis++)
            assert_int_equal(tensor->shape[axis], number_in(entry, "shape", axis));
        assert_in_range(tensor->offset_bytes, tensor->size_bytes ? end : data_offset_bytes, end);
        end += tensor->size_bytes;
    }
    assert_int_equal(end, file_bytes);
    json_decref(whole);
}

static bool check_header(const char *header, size_t header_bytes)
{
    uint64_t file_bytes = file_bytes_for(header, header_bytes);
    spw_safetensors tensors = {0};
    int status = spw_safetensors_parse(header, header_bytes, file_bytes, &tensors);

    if (status) {
        assert_int_equal(status, -EINVAL);
        check_message();
    } else {
        check_tensors(header, header_bytes, file_bytes, &tensors);
    }
    spw_safetensors_free(&tensors);
    return !status;
}

static int describe_index(const char *path, FILE *description)
{
    spw_shard_entries entries = {0};
    int status = spw_safetensors_read_index(path, &entries);

    for (size_t i = 0; !status && i < entries.count; i++) {
        const char *shard = entries.items[i].shard;
        char *enclosed;

        assert_true(*shard && *shard != '/');
        assert_true(asprintf(&enclosed, "/%s/", shard) > 0);
        assert_null(strstr(enclosed, "/../"));
        free(enclosed);
        fprintf(description, "<%s> <%s>\n", entries.items[i].name, shard);
    }
    spw_shard_entries_free(&entries);
    return status;
}

bool fuzz_safetensors(const char *bytes, size_t size_bytes)
{
    static const struct text_format index = {.describe = describe_index, .blames_no_line = true};

    check_start(bytes, size_bytes);
    bool is_header = check_header(bytes, size_bytes);
    return check_reading(&index, bytes, size_bytes) || is_header;
}
