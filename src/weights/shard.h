/* One open safetensors file. Messages start with its path. */
#ifndef SPW_WEIGHTS_SHARD_H
#define SPW_WEIGHTS_SHARD_H

#include "disk/identity.h"
#include "format/safetensors.h"

struct spw_shard {
    int fd;
    struct spw_file_identity identity; /* that the header was read from */
    spw_safetensors tensors;
    char path[];
};

int spw_shard_open(const char *path, struct spw_shard **shard);
void spw_shard_close(struct spw_shard *shard);

/* Thread-safe. Gives -ESTALE once the file has changed, and never a byte that is newer. */
int spw_shard_read(const struct spw_shard *shard, uint64_t offset_bytes, void *data,
                   uint64_t size_bytes);

#endif
