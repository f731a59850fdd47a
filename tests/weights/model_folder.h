/* A folder of model files. Every call fails the test on an error. */
#ifndef TESTS_WEIGHTS_MODEL_FOLDER_H
#define TESTS_WEIGHTS_MODEL_FOLDER_H

#include "support/rig.h"

/* Fixtures. The working directory is the folder in between, so files go by their plain names. */
int enter_model_folder(void **state);
int remove_model_folder(void **state);

#define FOLDER_TEST(test) \
    cmocka_unit_test_setup_teardown(test, enter_model_folder, remove_model_folder)

void write_model_bytes(const char *path, const void *bytes, size_t size_bytes);
void write_model_text(const char *path, const char *text);

/* Of dtype U8. It holds the pattern of `seed`. */
struct model_tensor {
    const char *name; /* as JSON spells it */
    uint64_t size_bytes, seed;
};

/* Pads the header so that the data starts at this offset, unless that is 0. */
void write_shard(const char *path, uint64_t data_offset_bytes, const struct model_tensor *tensors,
                 size_t count);

#define WRITE_SHARD(path, ...)                                 \
    write_shard(path, 0, (struct model_tensor[]){__VA_ARGS__}, \
                SPW_COUNT(((struct model_tensor[]){__VA_ARGS__})))

size_t count_weights(const spw_weights *weights);

/* That spw_weights_read() gives the pattern of `seed`. */
void assert_weight(const spw_weights *weights, const char *name, uint64_t seed);

#endif
