/*
 * A safetensors file: a 64-bit little-endian length, a JSON header of that length, then the
 * tensors end to end. Messages here leave it to the caller to name the file.
 */
#ifndef SPW_FORMAT_SAFETENSORS_H
#define SPW_FORMAT_SAFETENSORS_H

#include <stdint.h>

#include "base/array.h"

enum {
    SPW_SAFETENSORS_LENGTH_BYTES = 8,
    SPW_SAFETENSORS_START_BYTES = 32,           /* enough to tell what else a file is */
    SPW_SAFETENSORS_MAX_JSON_BYTES = 100000000, /* the format's own limit */
    SPW_SAFETENSORS_MAX_DIMENSIONS = 64,
};

/* One allocation, strings included. */
struct spw_safetensor {
    const char *name, *dtype;
    uint64_t offset_bytes, size_bytes; /* in the file */
    uint32_t dimension_count;
    uint64_t shape[];
};

/* In the order of their bytes. All zero is empty. */
typedef SPW_ARRAY(struct spw_safetensor *) spw_safetensors;

/* What people have in place of a model's file, or NULL. */
const char *spw_safetensors_recognise(const char *start, size_t size_bytes);

/* The header's length, from the start of a file. Zeros stand for what a short one lacks. */
int spw_safetensors_measure(const char start[SPW_SAFETENSORS_START_BYTES], uint64_t file_bytes,
                            uint64_t *header_bytes);

/* Free `tensors` after a failure too. */
int spw_safetensors_parse(const char *text, uint64_t header_bytes, uint64_t file_bytes,
                          spw_safetensors *tensors);
void spw_safetensors_free(spw_safetensors *tensors);

#endif
