/* The JSON file whose "weight_map" says which shard holds each tensor of a model. */
#ifndef SPW_FORMAT_SAFETENSORS_INDEX_H
#define SPW_FORMAT_SAFETENSORS_INDEX_H

#include "base/array.h"

struct spw_shard_entry {
    char *name;        /* owns both strings */
    const char *shard; /* a path from the index's folder, which it does not leave */
};

/* By shard, with numbers in order of value, and then by name. All zero is empty. */
typedef SPW_ARRAY(struct spw_shard_entry) spw_shard_entries;

/* Messages start with the path. Free `entries` after a failure too. */
int spw_safetensors_read_index(const char *path, spw_shard_entries *entries);
void spw_shard_entries_free(spw_shard_entries *entries);

#endif
