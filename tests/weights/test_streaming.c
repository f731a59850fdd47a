/* Weights in programs: at any offset, past the page cache, and from files that change. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run/pattern.h"
#include "weights/model_folder.h"

#define PATH "model.safetensors"

/* They span chunks, and only one of the large ones fits at a time. */
static const struct model_tensor model[] = {{"a", 700001, 1}, {"tiny", 3, 2},   {"none", 0, 3},
                                            {"b", 700002, 4}, {"c", 699999, 5}, {"d", 655360, 6}};

static const char *const machines[] = {
    "device.kind=none host.size=800K",
    "device.kind=none host.size=800K disk.engine=threads disk.checksums=off",
    "device.kind=emulated device.size=800K host.size=0 disk.checksums=off",
    "device.kind=emulated device.size=800K host.size=1M",
};

static spw_weights *weights;
static spw_program *program;
static spw_manager *manager;
static spw_frame *frame;
static spw_tensor tensors[8];

/* A step for each weight. */
static void declare(void)
{
    assert_ok(spw_weights_open(".", &weights));
    assert_ok(spw_program_create(&program));
    for (size_t i = 0; i < count_weights(weights); i++) {
        struct spw_step_info step = {sizeof step, "step", .reads = &tensors[i], .read_count = 1};

        assert_ok(spw_program_add_weight(program, weights, i, &tensors[i]));
        assert_ok(spw_program_add_step(program, &step));
    }
}

static int plan(const char *machine)
{
    manager =
        open_manager("disk.chunk_size=128K disk.queue_depth=2 program.plan_time=0 %s", machine);

    int status = spw_program_plan(program, manager, NULL);
    return status ? status : spw_frame_open(program, NULL, &frame);
}

static void close_all(void)
{
    spw_frame_close(frame);
    spw_program_destroy(program);
    spw_manager_close(manager);
    spw_weights_close(weights);
    frame = NULL;
    manager = NULL;
}

static void assert_holds(const char *data, const struct model_tensor *expected)
{
    assert_int_equal((uintptr_t)data % 256, 0);
    assert_true(!expected->size_bytes ||
                pattern_matches(data, expected->seed, 0, expected->size_bytes));
}

/* Any step that begins must have the bytes that the file had at first. */
static int iterate(const struct model_tensor *expected, size_t count)
{
    assert_ok(spw_frame_begin(frame));
    for (size_t i = 0; i < count; i++) {
        int status = spw_step_begin(frame, PATIENCE_NS);
        if (status)
            return status;

        assert_holds(spw_tensor_data(frame, tensors[i]), &expected[i]);
        assert_ok(spw_step_end(frame));
    }
    return spw_frame_end(frame, PATIENCE_NS);
}

static void write_model(uint64_t data_offset_bytes)
{
    write_shard(PATH, data_offset_bytes, model, SPW_COUNT(model));
}

static int run_model(void)
{
    return iterate(model, SPW_COUNT(model));
}

static void any_data_offset_arrives_aligned_and_intact(void **state)
{
    static const uint64_t offsets[] = {4096, 4097, 4098, 4104, 8191};

    for (size_t i = 0; i < SPW_COUNT(offsets); i++) {
        write_model(offsets[i]);
        for (size_t m = 0; m < SPW_COUNT(machines); m++) {
            declare();
            assert_weight(weights, "d", 6);
            spw_weights_close(weights);
            weights = NULL;
            assert_ok(plan(machines[m]));
            assert_ok(run_model());
            assert_ok(run_model());
            close_all();
        }
    }
}

static void a_tensor_ten_times_the_buffers_streams_or_is_refused(void **state)
{
    static const struct model_tensor large[] = {{"a", 3000001, 1}, {"b", 3000001, 2}};

    write_shard(PATH, 0, large, 2);
    declare();
    assert_weight(weights, "b", 2);
    assert_fails(plan("device.kind=none host.size=2M"), -E2BIG, "host.size");
    spw_manager_close(manager);
    assert_ok(plan("device.kind=emulated device.size=3M host.size=0"));
    assert_ok(iterate(large, 2));
    close_all();
}

static void nothing_passes_through_the_page_cache(void **state)
{
    unsigned char is_cached[600];

    write_model(0);
    int fd = open(PATH, O_RDONLY);
    assert_ok(fsync(fd) || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
    declare();
    assert_weight(weights, "a", 1);
    assert_ok(plan(machines[0]));
    assert_ok(run_model());
    bool is_direct = !*manager_text(manager, "fallback.file.direct");
    close_all();

    size_t size_bytes = sizeof is_cached * SPW_SECTOR_BYTES;
    void *pages = mmap(NULL, size_bytes, PROT_READ, MAP_SHARED, fd, 0);
    assert_ok(mincore(pages, size_bytes, is_cached) || munmap(pages, size_bytes) || close(fd));
    if (!is_direct)
        skip();
    for (size_t i = 0; i < size_bytes / sysconf(_SC_PAGESIZE); i++)
        assert_false(is_cached[i] & 1);
}

static void any_name_works_in_a_program(void **state)
{
    char long_names[2][2000] = {0};
    const struct model_tensor odd[] = {{"a b,c=#", 1, 1},     {"a%20b%2Cc%3D%23", 1, 2},
                                       {"é\\u00a0\\n", 1, 3}, {"", 1, 4},
                                       {long_names[0], 1, 5}, {long_names[1], 1, 6}};
    spw_tensor again;

    memset(long_names[0], ' ', 1998);
    memset(long_names[1], ' ', 1999);
    write_shard(PATH, 0, odd, SPW_COUNT(odd));
    declare();
    assert_weight(weights, "a b,c=#", 1);
    assert_int_equal(tensor_named(program, "a%20b%2Cc%3D%23"), tensors[0]);
    assert_int_equal(tensor_named(program, "é%C2%A0%0A"), tensors[2]);
    assert_fails(spw_program_add_weight(program, weights, 0, &again), -EINVAL, "a%20b");
    assert_ok(plan(machines[0]));
    assert_ok(iterate(odd, SPW_COUNT(odd)));
    close_all();
}

static void rewrite(void)
{
    static const char zeros[2000000];
    int fd = open(PATH, O_WRONLY);

    assert_int_equal(pwrite(fd, zeros, sizeof zeros, 700000), sizeof zeros);
    close(fd);
}

static void cut_short(void)
{
    assert_ok(truncate(PATH, 100000));
}

static void replace(void)
{
    WRITE_SHARD("new", {"a", 3000000, 9});
    assert_ok(rename("new", PATH));
}

static void assert_stale(int status, const char *cause)
{
    assert_fails(status, -ESTALE, cause);
    assert_contains(spw_last_error(), PATH);
}

static void a_change_in_use_is_an_error_and_never_mixed_bytes(void **state)
{
    for (size_t i = 0; i < 4 * SPW_COUNT(machines); i++) {
        bool is_cut = i & 1, was_read = i & 2;
        const char *cause = is_cut ? "cut short while in use" : "changed while in use";
        char byte = 'x';

        write_model(0);
        declare();
        assert_ok(plan(machines[i / 4]));
        if (was_read)
            assert_ok(run_model());
        (is_cut ? cut_short : rewrite)();
        assert_stale(run_model(), cause);
        assert_stale(spw_step_begin(frame, PATIENCE_NS), cause);
        assert_stale(spw_weights_read(weights, 3, 0, &byte, 1), cause);
        assert_int_equal(byte, 'x');
        close_all();
    }
}

static void a_change_before_planning_is_an_error(void **state)
{
    void (*const changes[])(void) = {rewrite, cut_short, replace};
    const char *const causes[] = {"was changed", "was cut short", "was replaced"};

    for (size_t i = 0; i < SPW_COUNT(changes); i++) {
        write_model(0);
        declare();
        changes[i]();
        assert_stale(plan(machines[0]), causes[i]);
        close_all();
    }
}

static void renaming_over_or_unlinking_an_open_file_is_harmless(void **state)
{
    for (int unlinks = 0; unlinks < 2; unlinks++) {
        write_model(0);
        declare();
        assert_ok(plan(machines[0]));
        if (unlinks)
            assert_ok(unlink(PATH));
        else
            replace();
        assert_ok(run_model());
        assert_weight(weights, "c", 5);
        close_all();
    }
}

static void a_residence_leaves_a_weight_in_its_file(void **state)
{
    struct spw_placement always = {sizeof always, .residence = SPW_RESIDENCE_ALWAYS};

    write_model(0);
    declare();
    assert_ok(spw_program_place(program, tensors[3], &always));
    assert_ok(chdir("/"));
    assert_ok(plan("device.kind=none host.size=1600K"));
    assert_ok(run_model());
    close_all();
}

static int use_model(void)
{
    assert_ok(spw_frame_begin(frame));
    for (size_t i = 0; i < SPW_COUNT(model); i++) {
        struct spw_operand operand = {sizeof operand, model[i].name, model[i].size_bytes,
                                      .kind = SPW_TENSOR_CONST, .access = SPW_ACCESS_READ};
        int status = spw_step_use(frame, &operand, 1, PATIENCE_NS);
        if (status)
            return status;

        assert_holds(operand.data, &model[i]);
        assert_ok(spw_step_end(frame));
    }
    return spw_frame_end(frame, PATIENCE_NS);
}

static void a_program_that_records_sees_changes_too(void **state)
{
    write_model(0);
    assert_ok(spw_weights_open(PATH, &weights));
    assert_ok(spw_program_create(&program));
    for (size_t i = 0; i < SPW_COUNT(model); i++)
        assert_ok(spw_program_add_weight(program, weights, i, &tensors[i]));
    manager = open_manager("device.kind=none host.size=1M disk.checksums=off program.plan_time=0");
    assert_ok(spw_program_record(program, manager, NULL));
    assert_ok(spw_frame_open(program, NULL, &frame));
    assert_ok(use_model());
    assert_ok(spw_program_await_plan(program, PATIENCE_NS));
    assert_ok(use_model());
    rewrite();
    assert_stale(use_model(), "changed while in use");
    close_all();
}

static void state_cannot_share_a_file_with_weights(void **state)
{
    struct spw_tensor_info info = {sizeof info, "state", 8, .kind = SPW_TENSOR_STATE};
    struct spw_placement home = {sizeof home, .path = PATH};
    spw_tensor tensor;

    write_model(0);
    declare();
    assert_ok(spw_program_add_tensor(program, &info, &tensor));
    assert_ok(spw_program_place(program, tensor, &home));
    assert_fails(plan(machines[0]), -EINVAL, "holds weights");
    close_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(any_data_offset_arrives_aligned_and_intact),
        FOLDER_TEST(a_tensor_ten_times_the_buffers_streams_or_is_refused),
        FOLDER_TEST(nothing_passes_through_the_page_cache),
        FOLDER_TEST(any_name_works_in_a_program),
        FOLDER_TEST(a_change_in_use_is_an_error_and_never_mixed_bytes),
        FOLDER_TEST(a_change_before_planning_is_an_error),
        FOLDER_TEST(renaming_over_or_unlinking_an_open_file_is_harmless),
        FOLDER_TEST(a_residence_leaves_a_weight_in_its_file),
        FOLDER_TEST(a_program_that_records_sees_changes_too),
        FOLDER_TEST(state_cannot_share_a_file_with_weights),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
