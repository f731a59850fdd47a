#include "format/safetensors_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/lines.h"
#include "base/name_index.h"
#include "base/text.h"
#include "format/json_walk.h"
#include "format/safetensors.h"

typedef SPW_ARRAY(char) text_buffer;

struct index {
    spw_shard_entries *entries;
    struct spw_name_index by_name;
    bool has_map;
};

/* As UTF-8 with LF, however it was saved. */
static int read_text(const char *path, text_buffer *text)
{
    struct spw_lines *lines;
    char *line;
    int status = spw_lines_open(path, SPW_SAFETENSORS_MAX_JSON_BYTES,
                                SPW_SAFETENSORS_MAX_JSON_BYTES, &lines);
    if (status)
        return status;

    while (!(status = spw_lines_next(lines, &line)) && line) {
        size_t length = strlen(line);

        if (!SPW_ARRAY_RESERVE(text, length + 1)) {
            status = -ENOMEM;
            spw_lines_blame(lines, spw_lines_number(lines));
            break;
        }
        *(char *)mempcpy(text->items + text->count, line, length) = '\n';
        text->count += length + 1;
    }
    spw_lines_close(lines);
    return status;
}

/* Links may lead anywhere, as they do in the Hugging Face cache, but the index's text may not. */
static bool leaves_folder(const char *path)
{
    for (const char *dots = path; (dots = strstr(dots, "..")); dots++)
        if ((dots == path || dots[-1] == '/') && (!dots[2] || dots[2] == '/'))
            return true;
    return path[0] == '/';
}

static const char *name_of(const void *entries, uint32_t number)
{
    return ((const spw_shard_entries *)entries)->items[number].name;
}

static int add_entry(struct index *index, const char *name, const json_t *value)
{
    const char *shard = spw_json_label(value);
    uint32_t earlier;

    if (!shard)
        return spw_fail(-EINVAL, "the shard of %s is not a file name", SPW_QUOTE(name));
    if (leaves_folder(shard))
        return spw_fail(-EINVAL, "the shard %s lies outside the index's folder; put a link there",
                        SPW_QUOTE(shard));
    if (spw_name_index_find(&index->by_name, name, name_of, index->entries, &earlier))
        return spw_fail(-EINVAL, "its weight_map has the tensor %s twice", SPW_QUOTE(name));
    if (!SPW_ARRAY_RESERVE(index->entries, 1) || !spw_name_index_reserve(&index->by_name))
        return -ENOMEM;

    size_t name_bytes = strlen(name) + 1, shard_bytes = strlen(shard) + 1;
    char *strings = spw_allocate(name_bytes + shard_bytes, 1);
    if (!strings)
        return -ENOMEM;

    spw_name_index_add(&index->by_name, name, (uint32_t)index->entries->count);
    index->entries->items[index->entries->count++] = (struct spw_shard_entry){
        memcpy(strings, name, name_bytes), memcpy(strings + name_bytes, shard, shard_bytes)};
    return 0;
}

static int read_entry(struct spw_json_walk *walk, const char *name, void *index)
{
    json_t *value;
    int status = spw_json_take(walk, &value);

    if (!status)
        status = add_entry(index, name, value);
    json_decref(value);
    return status;
}

static int read_member(struct spw_json_walk *walk, const char *key, void *context)
{
    struct index *index = context;

    if (strcmp(key, "weight_map") != 0)
        return spw_json_skip(walk);
    if (index->has_map)
        return spw_fail(-EINVAL, "it has two weight_maps");
    index->has_map = true;
    return spw_json_walk_object(walk, read_entry, index);
}

static int by_shard(const void *left, const void *right)
{
    const struct spw_shard_entry *a = left, *b = right;
    int order = strverscmp(a->shard, b->shard);

    return order ? order : strcmp(a->name, b->name);
}

static int parse(const text_buffer *text, spw_shard_entries *entries)
{
    struct index index = {.entries = entries};
    const char *other = spw_safetensors_recognise(text->items, text->count);

    if (other)
        return spw_fail(-EINVAL, "it is not an index but %s", other);
    int status = spw_json_walk_text(text->items, text->count, read_member, &index);

    spw_name_index_free(&index.by_name);
    if (status)
        return status;
    if (!entries->count)
        return spw_fail(-EINVAL, "it has %s weight_map, so it is no index of shards",
                        index.has_map ? "an empty" : "no");
    qsort(entries->items, entries->count, sizeof *entries->items, by_shard);
    return 0;
}

int spw_safetensors_read_index(const char *path, spw_shard_entries *entries)
{
    text_buffer text = {0};
    int status = read_text(path, &text);

    if (!status && (status = parse(&text, entries)))
        spw_blame_file(path, "");
    free(text.items);
    return status;
}

void spw_shard_entries_free(spw_shard_entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        free(entries->items[i].name);
    free(entries->items);
    *entries = (spw_shard_entries){0};
}
