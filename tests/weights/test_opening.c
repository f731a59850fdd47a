/* doubles: support/scarce_heap */
/* Files, indexes and folders as people have them, and what is said of those that are wrong. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/scarce_heap.h"
#include "weights/model_folder.h"

#define INDEX "model.safetensors.index.json"

static void assert_refused(const char *path, int status, const char *culprit, const char *cause)
{
    spw_weights *weights;

    assert_fails(spw_weights_open(path, &weights), status, cause);
    assert_contains(spw_last_error(), culprit);
    assert_null(weights);
}

static void assert_opens(const char *path, const char *name, uint64_t seed)
{
    spw_weights *weights;

    assert_ok(spw_weights_open(path, &weights));
    assert_weight(weights, name, seed);
    spw_weights_close(weights);
}

static void a_weight_is_described_and_read_in_parts(void **state)
{
    struct spw_weight_info info = {.struct_size = sizeof info};
    spw_weights *weights;
    char whole[9000], part[5000];
    size_t index;

    write_shard("m", 1001, (struct model_tensor[]){{"b", 7, 1}, {"a", sizeof whole, 2}}, 2);
    assert_ok(spw_weights_open("m", &weights));
    assert_ok(spw_weights_describe(weights, 1, &info));
    assert_string_equal(info.name, "a");
    assert_string_equal(info.dtype, "U8");
    assert_int_equal(info.dimension_count, 1);
    assert_int_equal(info.shape[0], sizeof whole);
    assert_int_equal(info.file_offset_bytes, 1008);
    assert_true(info.path[0] == '/' && !access(info.path, R_OK));
    assert_weight(weights, "a", 2);
    assert_ok(spw_weights_read(weights, 1, 0, whole, sizeof whole));
    assert_ok(spw_weights_read(weights, 1, 4000, part, sizeof part));
    assert_memory_equal(part, whole + 4000, sizeof part);

    assert_ok(spw_weights_read(weights, 1, sizeof whole, NULL, 0));
    assert_fails(spw_weights_read(weights, 1, 4001, part, sizeof part), -EINVAL, "'a' has 9000");
    assert_fails(spw_weights_read(weights, 1, UINT64_MAX, part, 2), -EINVAL, "'a' has 9000");
    assert_fails(spw_weights_read(weights, 1, 0, NULL, 1), -EINVAL, "NULL");
    assert_fails(spw_weights_describe(weights, 2, &info), -ENOENT, "only 2 tensors");
    assert_fails(spw_weights_find(weights, "c", &index), -ENOENT, "no tensor 'c'");
    spw_weights_close(weights);
}

static void other_files_are_told_for_what_they_are(void **state)
{
    static const struct {
        char start[48];
        const char *cause;
    } cases[] = {
        {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
        {"GGUF\3", "a GGUF file"},
        {"PK\3\4\0\0\10\10", "torch.save()"},
        {"\x80\2\x8a\nl\xfc\x9c", "a pickle"},
        {"<!DOCTYPE html>", "a web page"},
        {"", "unfinished download"},
        {"\x01\xe1\xf5\x05", "claims 100000001 bytes, over the format's limit"},
        {"\xff\xff\xff\xff\xff\xff\xff\xff", "over the format's limit"},
        {"\x29", "truncated, to 48 bytes, within its header of 41"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        write_model_bytes("model.safetensors", cases[i].start, sizeof cases[i].start);
        assert_refused(".", -EINVAL, "/model.safetensors: ", cases[i].cause);
    }
    assert_ok(mkfifo("pipe", 0600));
    assert_refused("pipe", -EINVAL, "/pipe: ", "not a regular file");
    assert_refused("absent", -ENOENT, "/absent: ", "No such file");
    assert_refused("", -EINVAL, "path", "empty");
}

static void a_file_that_is_cut_anywhere_is_truncated(void **state)
{
    write_shard("m", 100, &(struct model_tensor){"a", 10, 1}, 1);
    for (off_t size_bytes = 109; size_bytes >= 0; size_bytes -= 3 + (size_bytes > 4)) {
        assert_ok(truncate("m", size_bytes));
        assert_refused("m", -EINVAL, "/m: ", "truncated");
    }
}

static void an_index_that_was_not_fetched_is_told_for_what_it_is(void **state)
{
    write_model_text(INDEX, "version https://git-lfs.github.com/spec/v1\nsize 12345678\n");
    assert_refused(".", -EINVAL, INDEX, "git lfs pull");
    write_model_text(INDEX, "<!doctype html>");
    assert_refused(".", -EINVAL, INDEX, "a web page");
    write_model_text(INDEX, "v");
    assert_refused(".", -EINVAL, INDEX, "bad JSON");
    write_model_text(INDEX, "");
    assert_refused(".", -EINVAL, INDEX, "ends too soon");
}

static void the_index_decides_between_duplicates(void **state)
{
    spw_weights *weights;

    WRITE_SHARD("s2", {"a", 100, 1}, {"b", 100, 2}, {"left", 5, 5});
    WRITE_SHARD("s10", {"a", 100, 3}, {"b", 200, 4});
    write_model_text(INDEX, "{\"metadata\": {\"total_size\": 300},"
                            "\"weight_map\": {\"b\": \"s10\", \"a\": \"s2\"}}");
    assert_ok(spw_weights_open(INDEX, &weights));
    assert_int_equal(count_weights(weights), 2);
    assert_weight(weights, "a", 1);
    assert_weight(weights, "b", 4);
    spw_weights_close(weights);
}

static void a_bad_index_names_the_file_at_fault(void **state)
{
    static const struct {
        const char *map;
        int status;
        const char *culprit, *cause;
    } cases[] = {
        {"{\"a\": \"s\", \"b\": \"gone\"}", -ENOENT, "/gone: ", "index has 'b' in this shard"},
        {"{\"a\": \"dangling\"}", -ENOENT, "/dangling: ", "a link to nothing"},
        {"{\"a\": \"s\", \"b\": \"s\"}", -EINVAL, "/s: ", "it lacks 'b'"},
        {"{\"a\": \"" INDEX "\"}", -EINVAL, INDEX, "not safetensors"},
        {"{\"a\": \".\"}", -EINVAL, "/.: ", "not a regular file"},
        {"{\"a\": \"../s\"}", -EINVAL, INDEX, "outside the index's folder"},
        {"{\"a\": \"x/../../s\"}", -EINVAL, INDEX, "outside the index's folder"},
        {"{\"a\": \"/s\"}", -EINVAL, INDEX, "outside the index's folder"},
        {"{\"a\": \"s\\u0000x\"}", -EINVAL, INDEX, "not a file name"},
        {"{\"a\": \"s\\u001b[2J\"}", -EINVAL, INDEX, "not a file name"},
        {"{\"a\": 1}", -EINVAL, INDEX, "not a file name"},
        {"{\"a\": \"s\", \"a\": \"s\"}", -EINVAL, INDEX, "'a' twice"},
        {"{\"a\": \"s\"}, \"weight_map\": {}", -EINVAL, INDEX, "two weight_maps"},
        {"{}", -EINVAL, INDEX, "an empty weight_map"},
        {"{\n\"a\": \"s\",\n}", -EINVAL, INDEX, "line 3, column 1"},
    };
    char text[256];

    WRITE_SHARD("s", {"a", 1, 1});
    assert_ok(symlink("nowhere", "dangling"));
    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        snprintf(text, sizeof text, "{\"weight_map\": %s}", cases[i].map);
        write_model_text(INDEX, text);
        assert_refused(".", cases[i].status, cases[i].culprit, cases[i].cause);
    }
    write_model_text("config.json", "{\"layers\": 12}");
    assert_refused("config.json", -EINVAL, "/config.json: ", "no weight_map");
}

static void an_index_reads_as_editors_save_it(void **state)
{
    static const char text[] = "\xef\xbb\xbf{\r\n\t\"weight_map\": {\"a\": \"./x..y/s\"}\r\n}\r\n";
    static const uint16_t wide[] = u"\ufeff{\"weight_map\":\r\n{\"a\": \"x..y/s\"}}";

    assert_ok(mkdir("x..y", 0700));
    WRITE_SHARD("x..y/s", {"a", 10, 1});
    write_model_text(INDEX, text);
    assert_opens(".", "a", 1);
    write_model_bytes(INDEX, wide, sizeof wide - sizeof *wide);
    assert_opens(".", "a", 1);
}

static void write_index_of_one(const char *path, const char *shard, uint64_t seed)
{
    char text[256];

    WRITE_SHARD(shard, {"a", 10, seed});
    snprintf(text, sizeof text, "{\"weight_map\": {\"a\": \"%s\"}}", shard);
    write_model_text(path, text);
}

/* Each file that is added takes precedence, or makes the folder ambiguous. */
static void a_folder_means_its_usual_file_or_its_only_one(void **state)
{
    assert_refused(".", -ENOENT, "/.: ", "no .safetensors file");
    write_model_text("pytorch_model.bin", "");
    assert_refused(".", -ENOENT, "'pytorch_model.bin'", "get the model as safetensors");
    write_model_text("model_index.json", "");
    assert_refused(".", -ENOENT, "'model_index.json'", "give the folder below");
    WRITE_SHARD("model.fp16-00001-of-00002.safetensors", {"a", 10, 1});
    assert_refused(".", -ENOENT, "00001-of-00002", "not their index");

    write_index_of_one("model.safetensors.index.fp16.json", "model.fp16-00001-of-00002.safetensors",
                       1);
    write_model_text("._model.fp16.safetensors", "left by macOS");
    assert_opens(".", "a", 1);
    WRITE_SHARD("consolidated.safetensors", {"a", 10, 2});
    assert_refused(".", -EINVAL, "'consolidated.safetensors'", "give the path of one");
    assert_ok(unlink("model.safetensors.index.fp16.json"));
    assert_refused(".", -ENOENT, "00001-of-00002", "not their index");
    assert_ok(unlink("model.fp16-00001-of-00002.safetensors"));
    assert_opens("./", "a", 2);
    WRITE_SHARD("model.fp16.safetensors", {"a", 10, 3});
    assert_refused(".", -EINVAL, "'model.fp16.safetensors'", "2 sets of weights");
    assert_opens("model.fp16.safetensors", "a", 3);

    WRITE_SHARD("diffusion_pytorch_model.safetensors", {"a", 10, 4});
    assert_opens(".", "a", 4);
    write_index_of_one("diffusion_pytorch_model.safetensors.index.json", "d.safetensors", 5);
    assert_opens(".", "a", 5);
    write_index_of_one(INDEX, "model-00001-of-00001.safetensors", 6);
    assert_opens(".", "a", 6);
    WRITE_SHARD("model.safetensors", {"a", 10, 7});
    assert_opens(".", "a", 7);
}

static void shards_lie_beside_the_link_to_an_index(void **state)
{
    assert_ok(mkdir("blobs", 0700) || mkdir("snapshots", 0700) || mkdir("snapshots/1f", 0700));
    WRITE_SHARD("blobs/aa", {"a", 10, 1});
    write_model_text("blobs/bb", "{\"weight_map\": {\"a\": \"one.safetensors\"}}");
    assert_ok(symlink("../../blobs/aa", "snapshots/1f/one.safetensors"));
    assert_ok(symlink("../../blobs/bb", "snapshots/1f/" INDEX));
    assert_opens("snapshots/1f", "a", 1);
    assert_refused(".", -ENOENT, "'snapshots'", "give the folder below");
}

static void write_shards(size_t shard_count, size_t tensors_each)
{
    struct model_tensor *tensors = calloc(tensors_each, sizeof *tensors);
    char(*names)[48] = calloc(tensors_each, sizeof *names), shard[32];
    FILE *index = fopen(INDEX, "w");

    fputs("{\"weight_map\": {", index);
    for (size_t s = 0; s < shard_count; s++) {
        snprintf(shard, sizeof shard, "shard%zu", s);
        for (size_t t = 0; t < tensors_each; t++) {
            snprintf(names[t], sizeof *names, "%zu.%zu", s, t);
            tensors[t] = (struct model_tensor){names[t], 8, s * tensors_each + t};
            fprintf(index, "%s\"%s\": \"%s\"", s || t ? ",\n" : "", names[t], shard);
        }
        write_shard(shard, 0, tensors, tensors_each);
    }
    fputs("}}", index);
    assert_ok(fclose(index));
    free(names);
    free(tensors);
}

static void many_shards_open_in_their_order(void **state)
{
    size_t shard_count = SANITIZED ? 20 : 200, index;
    spw_weights *weights;

    write_shards(shard_count, 500);
    assert_ok(spw_weights_open(".", &weights));
    assert_int_equal(count_weights(weights), shard_count * 500);
    assert_ok(spw_weights_find(weights, "19.499", &index));
    assert_int_equal(index, 9999);
    assert_weight(weights, "19.499", 9999);
    spw_weights_close(weights);
}

static void too_few_descriptors_come_with_the_remedy(void **state)
{
    struct rlimit limit;
    spw_weights *weights;

    write_shards(20, 1);
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, limit.rlim_max}));
    int status = spw_weights_open(".", &weights);
    assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
    assert_fails(status, -EMFILE, "raise 'ulimit -n'");
}

static int open_and_add(void *context)
{
    spw_weights *weights = NULL;
    spw_program *program = NULL;
    spw_tensor tensor;
    int status = spw_weights_open(".", &weights);

    if (!status)
        status = spw_program_create(&program);
    if (!status && (status = spw_program_add_weight(program, weights, 3, &tensor)))
        assert_ok(spw_program_add_weight(program, weights, 3, &tensor)); /* nothing was left */
    spw_program_destroy(program);
    spw_weights_close(weights);
    return status;
}

static void any_allocation_can_fail(void **state)
{
    write_shards(2, 2);
    assert_true(fail_each_allocation(open_and_add, NULL) > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_weight_is_described_and_read_in_parts),
        FOLDER_TEST(other_files_are_told_for_what_they_are),
        FOLDER_TEST(a_file_that_is_cut_anywhere_is_truncated),
        FOLDER_TEST(an_index_that_was_not_fetched_is_told_for_what_it_is),
        FOLDER_TEST(the_index_decides_between_duplicates),
        FOLDER_TEST(a_bad_index_names_the_file_at_fault),
        FOLDER_TEST(an_index_reads_as_editors_save_it),
        FOLDER_TEST(a_folder_means_its_usual_file_or_its_only_one),
        FOLDER_TEST(shards_lie_beside_the_link_to_an_index),
        FOLDER_TEST(many_shards_open_in_their_order),
        FOLDER_TEST(too_few_descriptors_come_with_the_remedy),
        FOLDER_TEST(any_allocation_can_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
