/* The public API of programs and frames, used rightly and wrongly. */
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/replaying.h"

static const char model[] = "tensor x 1000 input\ntensor w 200000 const\ntensor s 200000 state\n"
                            "tensor t 100000 temp\ntensor y 70000 output\ntensor empty 0 temp\n"
                            "step first 0 r=x,w w=t,empty\nstep second 0 r=t,s w=s\n"
                            "step third 0 r=t w=y\n";

static spw_manager *manager;
static spw_program *program;
static spw_frame *frame;
static char bytes[200000];

static spw_tensor named(const char *name)
{
    return tensor_named(program, name);
}

static int open_model(void **state)
{
    manager = open_manager("device.kind=emulated device.size=320K host.size=256K disk.path=.");
    program = make_program(model);
    assert_ok(spw_program_plan(program, manager, NULL));
    assert_ok(spw_frame_open(program, NULL, &frame));
    return 0;
}

/* In the wrong order, which must not matter. */
static int close_model(void **state)
{
    spw_manager_close(manager);
    spw_program_destroy(program);
    spw_frame_close(frame);
    return 0;
}

static void fill_with_zeros(void)
{
    assert_ok(spw_program_load(program, named("w"), 0, NULL, 200000, PATIENCE_NS));
    assert_ok(spw_frame_write(frame, named("s"), 0, NULL, 200000, PATIENCE_NS));
}

static void begin(void)
{
    assert_ok(spw_frame_set_input(frame, named("x"), bytes));
    assert_ok(spw_frame_begin(frame));
}

/* Adds 1 to the last byte of the state, and copies that to the last byte of the output. */
static void iterate(void)
{
    char count = 0;

    begin();
    for (int step = 0; step < 3; step++) {
        assert_ok(spw_step_begin(frame, PATIENCE_NS));
        if (step == 1)
            count = ++((char *)spw_tensor_data(frame, named("s")))[199999];
        if (step == 2)
            ((char *)spw_tensor_data(frame, named("y")))[69999] = count;
        assert_ok(spw_step_end(frame));
    }
    assert_ok(spw_frame_end(frame, PATIENCE_NS));
}

static int last_output(void)
{
    assert_ok(spw_frame_read(frame, named("y"), 65536, bytes + 1, 70000 - 65536, PATIENCE_NS));
    return bytes[70000 - 65536];
}

static void state_is_kept_and_can_be_replaced_between_iterations(void **state)
{
    fill_with_zeros();
    iterate();
    iterate();
    assert_int_equal(last_output(), 2);
    memset(bytes, 40, sizeof bytes);
    assert_ok(spw_frame_write(frame, named("s"), 196608, bytes + 3, 200000 - 196608, PATIENCE_NS));
    assert_int_equal(last_output(), 2);
    iterate();
    assert_int_equal(last_output(), 41);
}

static void nothing_runs_on_contents_that_were_not_given(void **state)
{
    assert_fails(spw_frame_begin(frame), -ENODATA, "the input 'x' is not set");
    assert_ok(spw_frame_set_input(frame, named("x"), bytes));
    assert_fails(spw_frame_begin(frame), -ENODATA, "spw_frame_write()");
    assert_ok(spw_frame_write(frame, named("s"), 0, NULL, 200000, PATIENCE_NS));
    assert_ok(spw_program_load(program, named("w"), 0, bytes, 65536, PATIENCE_NS));
    assert_fails(spw_frame_begin(frame), -ENODATA, "'w' has only the first 65536 of its 200000");
    assert_fails(spw_frame_read(frame, named("y"), 0, bytes, 70000, 0), -ENODATA, "no step has");
    fill_with_zeros();
    iterate();
    assert_fails(spw_frame_begin(frame), -ENODATA, "before each iteration");

    spw_frame_close(frame);
    assert_ok(spw_frame_open(program, NULL, &frame));
    assert_fails(spw_frame_read(frame, named("s"), 0, bytes, 200000, 0), -ENODATA, "'s'");
}

static void wrong_pieces_are_refused(void **state)
{
    spw_tensor w = named("w");

    assert_fails(spw_program_load(program, w, 65536, bytes, 65536, 0), -EINVAL, "leave a hole");
    assert_fails(spw_program_load(program, w, 0, bytes, 1000, 0), -EINVAL, "not whole units");
    assert_fails(spw_program_load(program, w, 65536, bytes, UINT64_MAX, 0), -EINVAL, "end past");
    assert_fails(spw_program_load(program, named("s"), 0, bytes, 0, 0), -EINVAL, "of kind state");
    assert_fails(spw_frame_read(frame, named("t"), 0, bytes, 65536, 0), -EINVAL, "of kind temp");
    assert_fails(spw_frame_set_input(frame, w, bytes), -EINVAL, "not an input");
    assert_fails(spw_frame_write(frame, 12345, 0, bytes, 1, 0), -EINVAL, "not a tensor of");
    fill_with_zeros();
    iterate();
    assert_fails(spw_program_load(program, w, 0, bytes, 200000, 0), -EINVAL, "cannot change");
}

static void calls_out_of_order_are_refused(void **state)
{
    spw_frame *second;

    assert_fails(spw_step_begin(frame, 0), -EINVAL, "not allowed between iterations");
    assert_fails(spw_frame_open(program, NULL, &second), -EAGAIN, "program.max_frames");
    assert_fails(spw_program_plan(program, manager, NULL), -EINVAL, "already planned");
    fill_with_zeros();
    begin();
    assert_fails(spw_step_end(frame), -EINVAL, "between the steps");
    assert_fails(spw_frame_end(frame, 0), -EINVAL, "only 0 of the iteration's 3 steps");
    assert_ok(spw_step_begin(frame, PATIENCE_NS));
    assert_fails(spw_step_begin(frame, 0), -EINVAL, "while a step is open");
    assert_int_equal((uintptr_t)spw_tensor_data(frame, named("t")) % 256, 0);
    assert_null(spw_tensor_data(frame, named("empty")));
    assert_null(spw_tensor_data(frame, named("s")));
    assert_contains(spw_last_error(), "step 0 'first' has no bytes of 's'");
    assert_int_equal(spw_frame_begin(NULL), -EINVAL);
}

static void a_forked_child_gets_errors_and_harms_nothing(void **state)
{
    spw_stats *stats;
    int status;

    fill_with_zeros();
    iterate();
    pid_t child = fork();
    if (!child) {
        bool refused = spw_frame_begin(frame) == -ECHILD &&
                       spw_manager_stats(manager, &stats) == -ECHILD &&
                       spw_program_load(program, named("w"), 0, NULL, 0, 0) == -ECHILD;

        close_model(NULL);
        _exit(!refused);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    iterate();
    assert_int_equal(last_output(), 2);
}

static spw_tensor declare(struct spw_tensor_info info)
{
    spw_tensor tensor;

    info.struct_size = sizeof info;
    assert_ok(spw_program_add_tensor(program, &info, &tensor));
    return tensor;
}

static void a_write_through_a_view_keeps_the_rest_of_a_swapped_source(void **state)
{
    manager = open_manager("device.kind=emulated device.size=128K host.size=128K disk.path=.");
    assert_ok(spw_program_create(&program));
    spw_tensor whole = declare((struct spw_tensor_info){.name = "whole", .size_bytes = 100000});
    spw_tensor other = declare(
        (struct spw_tensor_info){.name = "other", .size_bytes = 100000, .alignment_bytes = 4096});
    spw_tensor part = declare((struct spw_tensor_info){
        .name = "part", .size_bytes = 10, .view_of = whole, .view_offset_bytes = 500});
    const spw_tensor written[] = {whole, other, part, other};
    const size_t sizes[] = {100000, 100000, 10, 100000};

    for (size_t i = 0; i <= SPW_COUNT(written); i++) {
        bool last = i == SPW_COUNT(written);
        struct spw_step_info step = {sizeof step, "s", 0, &whole, last, &written[i], !last};

        assert_ok(spw_program_add_step(program, &step));
    }
    assert_ok(spw_program_plan(program, manager, NULL));
    assert_ok(spw_frame_open(program, NULL, &frame));
    assert_ok(spw_frame_begin(frame));
    for (size_t i = 0; i < SPW_COUNT(written); i++) {
        assert_ok(spw_step_begin(frame, PATIENCE_NS));
        char *data = memset(spw_tensor_data(frame, written[i]), (int)i + 1, sizes[i]);
        assert_true(written[i] != other || (uintptr_t)data % 4096 == 0);
        assert_ok(spw_step_end(frame));
    }
    assert_ok(spw_step_begin(frame, PATIENCE_NS));
    memset(memset(bytes, 1, 100000) + 500, 3, 10);
    assert_memory_equal(spw_tensor_data(frame, whole), bytes, 100000);
}

#define MODEL_TEST(name) cmocka_unit_test_setup_teardown(name, open_model, close_model)

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(state_is_kept_and_can_be_replaced_between_iterations),
        MODEL_TEST(nothing_runs_on_contents_that_were_not_given),
        MODEL_TEST(wrong_pieces_are_refused),
        MODEL_TEST(calls_out_of_order_are_refused),
        MODEL_TEST(a_forked_child_gets_errors_and_harms_nothing),
        cmocka_unit_test_teardown(a_write_through_a_view_keeps_the_rest_of_a_swapped_source,
                                  close_model),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
