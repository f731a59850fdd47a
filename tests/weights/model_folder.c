#include "weights/model_folder.h"

#include <endian.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "run/pattern.h"

static char folder[PATH_MAX];
static int earlier_folder;

int enter_model_folder(void **state)
{
    snprintf(folder, sizeof folder, "%s/spillway-weights-XXXXXX", test_directory());
    earlier_folder = open(".", O_PATH);
    return !mkdtemp(folder) || chdir(folder);
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    return remove(path);
}

int remove_model_folder(void **state)
{
    return fchdir(earlier_folder) || close(earlier_folder) ||
           nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void write_model_bytes(const char *path, const void *bytes, size_t size_bytes)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

    assert_int_equal(write(fd, bytes, size_bytes), size_bytes);
    close(fd);
}

void write_model_text(const char *path, const char *text)
{
    write_model_bytes(path, text, strlen(text));
}

void write_shard(const char *path, uint64_t data_offset_bytes, const struct model_tensor *tensors,
                 size_t count)
{
    FILE *file = fopen(path, "w");
    uint64_t end = 0;

    assert_non_null(file);
    fputs("12345678{\"__metadata__\":{\"format\":\"pt\"}", file);
    for (size_t i = 0; i < count; end += tensors[i++].size_bytes)
        fprintf(file,
                ",\"%s\":{\"dtype\":\"U8\",\"shape\":[%" PRIu64 "],\"data_offsets\":[%" PRIu64
                ",%" PRIu64 "]}",
                tensors[i].name, tensors[i].size_bytes, end, end + tensors[i].size_bytes);
    fprintf(file, "}%*s", (int)spw_excess(data_offset_bytes, ftell(file) + 1), "");

    uint64_t length = htole64(ftell(file) - sizeof length);
    for (size_t i = 0; i < count; i++) {
        char *data = malloc(tensors[i].size_bytes + 1);

        pattern_write(data, tensors[i].seed, 0, tensors[i].size_bytes);
        fwrite(data, 1, tensors[i].size_bytes, file);
        free(data);
    }
    assert_ok(fseek(file, 0, SEEK_SET));
    fwrite(&length, sizeof length, 1, file);
    assert_ok(fclose(file));
}

size_t count_weights(const spw_weights *weights)
{
    struct spw_weight_info info = {.struct_size = sizeof info};
    size_t count = 0;

    while (!spw_weights_describe(weights, count, &info))
        count++;
    return count;
}

void assert_weight(const spw_weights *weights, const char *name, uint64_t seed)
{
    struct spw_weight_info info = {.struct_size = sizeof info};
    size_t index;

    assert_ok(spw_weights_find(weights, name, &index));
    assert_ok(spw_weights_describe(weights, index, &info));
    assert_string_equal(info.name, name);

    char *data = malloc(info.size_bytes + 1);
    assert_ok(spw_weights_read(weights, index, 0, data, info.size_bytes));
    assert_true(pattern_matches(data, seed, 0, info.size_bytes));
    free(data);
}
