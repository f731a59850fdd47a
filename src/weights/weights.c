/* The tensors of a model, gathered from its shards. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "base/sized.h"
#include "base/text.h"
#include "format/safetensors_index.h"
#include "runtime/placement.h"
#include "weights/folder.h"
#include "weights/shard.h"

enum { FIRST_WEIGHT_INFO_BYTES = 64 };

struct weight {
    const struct spw_safetensor *tensor;
    const struct spw_shard *shard;
};

struct spw_weights {
    SPW_ARRAY(struct spw_shard *) shards;
    SPW_ARRAY(struct weight) all;
    struct spw_name_index by_name;
};

static const char *name_of(const void *weights, uint32_t number)
{
    return ((const spw_weights *)weights)->all.items[number].tensor->name;
}

static int compare_with_entry(const void *name, const void *entry)
{
    return strcmp(name, ((const struct spw_shard_entry *)entry)->name);
}

/* Takes the tensors that `entries` name, or with NULL all of them. */
static int add_shard(spw_weights *weights, const char *path, const struct spw_shard_entry *entries,
                     size_t entry_count)
{
    struct spw_shard *shard;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
    int status = SPW_ARRAY_RESERVE(&weights->shards, 1) ? spw_shard_open(path, &shard) : -ENOMEM;
    if (status)
        return status;

    weights->shards.items[weights->shards.count++] = shard;
    for (size_t i = 0; i < shard->tensors.count; i++) {
        const struct spw_safetensor *tensor = shard->tensors.items[i];

        if (entries &&
            !bsearch(tensor->name, entries, entry_count, sizeof *entries, compare_with_entry))
            continue;
        if (!SPW_ARRAY_RESERVE(&weights->all, 1) || !spw_name_index_reserve(&weights->by_name))
            return -ENOMEM;
        spw_name_index_add(&weights->by_name, tensor->name, (uint32_t)weights->all.count);
        weights->all.items[weights->all.count++] = (struct weight){tensor, shard};
    }
    return 0;
}

static int add_listed_shard(spw_weights *weights, const char *index_path,
                            const struct spw_shard_entry *entries, size_t count)
{
    char path[PATH_MAX];
    uint32_t number;
    int status = spw_path_beside(index_path, entries->shard, path);

    if (!status)
        status = add_shard(weights, path, entries, count);
    if (status == -ENOENT)
        return spw_fail(status, "%s; the index has %s in this shard", spw_last_error(),
                        SPW_QUOTE(entries->name));
    for (size_t i = 0; !status && i < count; i++) {
        if (spw_name_index_find(&weights->by_name, entries[i].name, name_of, weights, &number))
            continue;
        status = spw_fail(-EINVAL, "it lacks %s, which the index has in it; fetch both again",
                          SPW_QUOTE(entries[i].name));
        spw_blame_file(path, "");
    }
    return status;
}

static int add_index(spw_weights *weights, const char *path)
{
    spw_shard_entries entries = {0};
    int status = spw_safetensors_read_index(path, &entries);

    for (size_t first = 0, end = 0; !status && first < entries.count; first = end) {
        while (end < entries.count && !strcmp(entries.items[first].shard, entries.items[end].shard))
            end++;
        status = add_listed_shard(weights, path, &entries.items[first], end - first);
    }
    spw_shard_entries_free(&entries);
    return status;
}

int spw_weights_open(const char *path, spw_weights **weights)
{
    char file[PATH_MAX];
    bool is_index;

    if (!path || !weights)
        return spw_fail_null();
    *weights = NULL;
    int status = spw_weights_locate(path, file, &is_index);
    if (status)
        return status;

    spw_weights *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;
    status = is_index ? add_index(opened, file) : add_shard(opened, file, NULL, 0);
    if (status)
        spw_weights_close(opened);
    else
        *weights = opened;
    return status;
}

void spw_weights_close(spw_weights *weights)
{
    if (!weights)
        return;
    for (size_t i = 0; i < weights->shards.count; i++)
        spw_shard_close(weights->shards.items[i]);
    spw_name_index_free(&weights->by_name);
    free(weights->shards.items);
    free(weights->all.items);
    free(weights);
}

static int check_index(const spw_weights *weights, size_t index)
{
    if (index < weights->all.count)
        return 0;
    return spw_fail(-ENOENT, "the weights have only %zu tensors", weights->all.count);
}

int spw_weights_describe(const spw_weights *weights, size_t index, struct spw_weight_info *info)
{
    int status = weights && info ? check_index(weights, index) : spw_fail_null();
    if (status)
        return status;

    const struct weight *weight = &weights->all.items[index];
    struct spw_weight_info own = {
        .name = weight->tensor->name,
        .dtype = weight->tensor->dtype,
        .shape = weight->tensor->shape,
        .dimension_count = weight->tensor->dimension_count,
        .size_bytes = weight->tensor->size_bytes,
        .path = weight->shard->path,
        .file_offset_bytes = weight->tensor->offset_bytes,
    };
    return spw_sized_write(info, FIRST_WEIGHT_INFO_BYTES, &own, sizeof own);
}

int spw_weights_find(const spw_weights *weights, const char *name, size_t *index)
{
    uint32_t number;

    if (!weights || !name || !index)
        return spw_fail_null();
    if (!spw_name_index_find(&weights->by_name, name, name_of, weights, &number))
        return spw_fail(-ENOENT, "the weights have no tensor %s", SPW_QUOTE(name));
    *index = number;
    return 0;
}

int spw_weights_read(const spw_weights *weights, size_t index, uint64_t offset_bytes, void *data,
                     uint64_t size_bytes)
{
    int status = weights && (data || !size_bytes) ? check_index(weights, index) : spw_fail_null();
    if (status)
        return status;

    const struct weight *weight = &weights->all.items[index];
    const struct spw_safetensor *tensor = weight->tensor;
    if (offset_bytes > tensor->size_bytes || size_bytes > tensor->size_bytes - offset_bytes)
        return spw_fail(-EINVAL,
                        "%s has %" PRIu64 " bytes, too few for %" PRIu64 " from byte %" PRIu64,
                        SPW_QUOTE(tensor->name), tensor->size_bytes, size_bytes, offset_bytes);
    return spw_shard_read(weight->shard, tensor->offset_bytes + offset_bytes, data, size_bytes);
}

int spw_program_add_weight(spw_program *program, const spw_weights *weights, size_t index,
                           spw_tensor *tensor)
{
    char name[SPW_MAX_NAME_BYTES + 1];
    int status = program && weights && tensor ? check_index(weights, index) : spw_fail_null();
    if (status)
        return status;

    const struct weight *weight = &weights->all.items[index];
    struct spw_tensor_info info = {sizeof info, name, weight->tensor->size_bytes,
                                   .kind = SPW_TENSOR_CONST};
    struct spw_placement home = {sizeof home, .path = weight->shard->path,
                                 .file_offset_bytes = weight->tensor->offset_bytes};
    spw_name_escape(weight->tensor->name, name);
    return spw_program_add_lent(program, &info, &home, &weight->shard->identity, tensor);
}
