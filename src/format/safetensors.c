#include "format/safetensors.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/name_index.h"
#include "base/numbers.h"
#include "base/text.h"
#include "format/json_walk.h"
#include "spillway.h"

struct header {
    uint64_t data_offset_bytes;
    spw_safetensors *tensors;
    struct spw_name_index by_name;
};

const char *spw_safetensors_recognise(const char *start, size_t size_bytes)
{
    static const struct {
        const char *magic, *verdict;
    } kinds[] = {
        {"version https://git-lfs", "a Git LFS pointer; fetch the file with 'git lfs pull'"},
        {"GGUF", "a GGUF file; get the model as safetensors"},
        {"PK\3\4", "a zip archive, such as torch.save() writes; get the model as safetensors"},
        {"\x80\2", "a pickle, such as torch.save() wrote; get the model as safetensors"},
        {"\x80\3", "a pickle; get the model as safetensors"},
        {"\x80\4", "a pickle; get the model as safetensors"},
        {"\x80\5", "a pickle; get the model as safetensors"},
        {"<!", "a web page; download the file itself"},
        {"<html", "a web page; download the file itself"},
    };

    for (size_t i = 0; i < SPW_COUNT(kinds); i++) {
        size_t magic_bytes = strlen(kinds[i].magic);

        if (magic_bytes <= size_bytes && !memcmp(start, kinds[i].magic, magic_bytes))
            return kinds[i].verdict;
    }
    return NULL;
}

int spw_safetensors_measure(const char start[SPW_SAFETENSORS_START_BYTES], uint64_t file_bytes,
                            uint64_t *header_bytes)
{
    memcpy(header_bytes, start, sizeof *header_bytes);
    *header_bytes = le64toh(*header_bytes);

    /* A length can look like a short magic number, so only one that is too long is suspect. */
    bool is_too_long = *header_bytes > SPW_SAFETENSORS_MAX_JSON_BYTES;
    const char *other = spw_safetensors_recognise(start, SPW_SAFETENSORS_START_BYTES);
    if (is_too_long && other)
        return spw_fail(-EINVAL, "it is not safetensors but %s", other);
    if (file_bytes < SPW_SAFETENSORS_LENGTH_BYTES)
        return spw_fail(-EINVAL, "it is truncated, to %" PRIu64 " bytes; fetch it again",
                        file_bytes);
    if (is_too_long)
        return spw_fail(-EINVAL,
                        "its header claims %" PRIu64 " bytes, over the format's limit of %d, so "
                        "it is damaged or not safetensors",
                        *header_bytes, SPW_SAFETENSORS_MAX_JSON_BYTES);
    if (!*header_bytes)
        return spw_fail(-EINVAL, "it starts with zeros, as an unfinished download does; fetch it "
                                 "again");
    if (*header_bytes > file_bytes - SPW_SAFETENSORS_LENGTH_BYTES)
        return spw_fail(-EINVAL,
                        "it is truncated, to %" PRIu64 " bytes, within its header of %" PRIu64
                        "; fetch it again",
                        file_bytes, *header_bytes);
    return 0;
}

/* 0 for a type that is newer than this list. */
static uint64_t bits_of(const char *dtype)
{
    static const struct {
        const char *name;
        uint64_t bits;
    } dtypes[] = {
        {"BF16", 16},   {"F16", 16},        {"F32", 32},        {"F64", 64},    {"C64", 64},
        {"BOOL", 8},    {"I8", 8},          {"I16", 16},        {"I32", 32},    {"I64", 64},
        {"U8", 8},      {"U16", 16},        {"U32", 32},        {"U64", 64},    {"F8_E4M3", 8},
        {"F8_E5M2", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}, {"F8_E8M0", 8}, {"F6_E2M3", 6},
        {"F6_E3M2", 6}, {"F4", 4},
    };

    for (size_t i = 0; i < SPW_COUNT(dtypes); i++)
        if (!strcmp(dtype, dtypes[i].name))
            return dtypes[i].bits;
    return 0;
}

static int check_size(const struct spw_safetensor *tensor)
{
    uint64_t element_bits = bits_of(tensor->dtype), bits = spw_max(element_bits, 1);

    for (uint32_t i = 0; i < tensor->dimension_count; i++)
        if (__builtin_mul_overflow(bits, tensor->shape[i], &bits))
            return spw_fail(-EINVAL, "its shape overflows 64 bits");
    if (!element_bits)
        return 0;
    if (bits % 8)
        return spw_fail(-EINVAL, "its %" PRIu64 " elements of %s do not end on a byte",
                        bits / element_bits, tensor->dtype);
    if (bits / 8 != tensor->size_bytes)
        return spw_fail(-EINVAL,
                        "its data_offsets span %" PRIu64 " bytes, but %" PRIu64
                        " elements of %s take %" PRIu64,
                        tensor->size_bytes, bits / element_bits, tensor->dtype, bits / 8);
    return 0;
}

static bool read_numbers(const json_t *list, uint64_t *numbers)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *number = json_array_get(list, i);

        if (!json_is_integer(number) || json_integer_value(number) < 0)
            return false;
        numbers[i] = (uint64_t)json_integer_value(number);
    }
    return json_is_array(list);
}

static int add_tensor(struct header *header, const char *name, const json_t *entry)
{
    const char *dtype = spw_json_label(json_object_get(entry, "dtype"));
    const json_t *shape = json_object_get(entry, "shape");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    size_t dimension_count = json_array_size(shape);
    uint64_t range[2] = {0};

    if (!dtype)
        return spw_fail(-EINVAL, "it has no dtype");
    if (json_array_size(offsets) != 2 || !read_numbers(offsets, range) || range[0] > range[1])
        return spw_fail(-EINVAL, "its data_offsets are not a start and an end");
    if (dimension_count > SPW_SAFETENSORS_MAX_DIMENSIONS)
        return spw_fail(-EINVAL, "it has %zu dimensions, over the limit of %d", dimension_count,
                        SPW_SAFETENSORS_MAX_DIMENSIONS);
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
    if (!SPW_ARRAY_RESERVE(header->tensors, 1) || !spw_name_index_reserve(&header->by_name))
        return -ENOMEM;

    size_t name_bytes = strlen(name) + 1, dtype_bytes = strlen(dtype) + 1;
    struct spw_safetensor *tensor = spw_allocate(
        1, sizeof *tensor + dimension_count * sizeof(uint64_t) + name_bytes + dtype_bytes);
    if (!tensor)
        return -ENOMEM;

    char *strings = (char *)&tensor->shape[dimension_count];
    tensor->name = memcpy(strings, name, name_bytes);
    tensor->dtype = memcpy(strings + name_bytes, dtype, dtype_bytes);
    tensor->offset_bytes = header->data_offset_bytes + range[0];
    tensor->size_bytes = range[1] - range[0];
    tensor->dimension_count = (uint32_t)dimension_count;
    spw_name_index_add(&header->by_name, name, (uint32_t)header->tensors->count);
    header->tensors->items[header->tensors->count++] = tensor;
    if (!read_numbers(shape, tensor->shape))
        return spw_fail(-EINVAL, "its shape is not a list of whole numbers from 0 up");
    return check_size(tensor);
}

static const char *name_of(const void *tensors, uint32_t number)
{
    return ((const spw_safetensors *)tensors)->items[number]->name;
}

static int read_entry(struct spw_json_walk *walk, const char *name, void *context)
{
    struct header *header = context;
    json_t *entry;
    uint32_t earlier;

    if (!strcmp(name, "__metadata__"))
        return spw_json_skip(walk);
    if (spw_name_index_find(&header->by_name, name, name_of, header->tensors, &earlier))
        return spw_fail(-EINVAL, "its header has the tensor %s twice", SPW_QUOTE(name));

    int status = spw_json_take(walk, &entry);
    if (!status)
        status = add_tensor(header, name, entry);
    json_decref(entry);
    return status ? spw_fail(status, "tensor %s: %s", SPW_QUOTE(name), spw_last_error()) : 0;
}

static int by_place(const void *left, const void *right)
{
    const struct spw_safetensor *a = *(struct spw_safetensor *const *)left;
    const struct spw_safetensor *b = *(struct spw_safetensor *const *)right;

    if (a->offset_bytes != b->offset_bytes)
        return spw_compare(a->offset_bytes, b->offset_bytes);
    return a->size_bytes != b->size_bytes ? spw_compare(a->size_bytes, b->size_bytes)
                                          : strcmp(a->name, b->name);
}

/* The format wants each byte in exactly one tensor, which also exposes a botched download. */
static int check_tiling(const spw_safetensors *tensors, uint64_t end, uint64_t file_bytes)
{
    const char *previous = "";

    for (size_t i = 0; i < tensors->count; i++) {
        const struct spw_safetensor *tensor = tensors->items[i];

        if (tensor->offset_bytes > end)
            return spw_fail(-EINVAL, "the %" PRIu64 " bytes before %s belong to no tensor",
                            tensor->offset_bytes - end, SPW_QUOTE(tensor->name));
        if (!tensor->size_bytes)
            continue;
        if (tensor->offset_bytes < end)
            return spw_fail(-EINVAL, "the tensors %s and %s overlap", SPW_QUOTE(previous),
                            SPW_QUOTE(tensor->name));
        end += tensor->size_bytes;
        previous = tensor->name;
    }
    if (end > file_bytes)
        return spw_fail(-EINVAL,
                        "it is truncated, to %" PRIu64 " of its %" PRIu64 " bytes; fetch it again",
                        file_bytes, end);
    if (end < file_bytes)
        return spw_fail(-EINVAL, "%" PRIu64 " bytes follow its last tensor; fetch it again",
                        file_bytes - end);
    return 0;
}

int spw_safetensors_parse(const char *text, uint64_t header_bytes, uint64_t file_bytes,
                          spw_safetensors *tensors)
{
    struct header header = {SPW_SAFETENSORS_LENGTH_BYTES + header_bytes, .tensors = tensors};
    int status = spw_json_walk_text(text, header_bytes, read_entry, &header);

    spw_name_index_free(&header.by_name);
    if (!status && tensors->count)
        qsort(tensors->items, tensors->count, sizeof(struct spw_safetensor *), by_place);
    return status ? status : check_tiling(tensors, header.data_offset_bytes, file_bytes);
}

void spw_safetensors_free(spw_safetensors *tensors)
{
    for (size_t i = 0; i < tensors->count; i++)
        free(tensors->items[i]);
    free(tensors->items);
    *tensors = (spw_safetensors){0};
}
