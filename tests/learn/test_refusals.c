/* Wrong operands, calls out of order, structs of other sizes and forked children. */
#include <sys/wait.h>
#include <unistd.h>

#include "base/names.h"
#include "learn/script.h"

#define OPERAND(...)                            \
    {                                           \
        sizeof(struct spw_operand), __VA_ARGS__ \
    }

static const char contents[1000];

static const struct refusal {
    struct spw_operand operand;
    int status;
    const char *message;
} refusals[] = {
    {OPERAND("b", 1, .access = 16), -EINVAL, "'b': its access 0x10 has unknown bits"},
    {OPERAND("b", 1, .access = SPW_ACCESS_WRITE, .alignment_bytes = 48), -EINVAL,
     "not a power of two"},
    {OPERAND("b", UINT64_MAX, .access = SPW_ACCESS_WRITE), -E2BIG, "its size is past the limit"},
    {OPERAND("b", 1, .access = SPW_ACCESS_WRITE, .alignment_bytes = 1ull << 63), -E2BIG, "'b'"},
    {OPERAND("b", 1, .kind = 5), -EINVAL, "its kind 5 is unknown"},
    {OPERAND("b c", 1, .access = SPW_ACCESS_WRITE), -EINVAL, "name"},
    {OPERAND("", 1, .access = SPW_ACCESS_WRITE), -EINVAL, "name"},
    {OPERAND(NULL, .tensor = 77), -EINVAL, "not a tensor of this program"},
    {OPERAND("a", 1, .kind = SPW_TENSOR_OUTPUT), -EINVAL, "'a': its kind is temp, not output"},
    {OPERAND("b", 1, .access = SPW_ACCESS_READ), -ENODATA, "must be written without being read"},
    {OPERAND("b", 1, .access = SPW_ACCESS_READ | SPW_ACCESS_WRITE), -ENODATA,
     "'b': it is not live"},
    {OPERAND("j", 1, SPW_TENSOR_INPUT, .access = SPW_ACCESS_READ), -ENODATA,
     "or be given contents"},
    {OPERAND("b", 1, .access = SPW_ACCESS_WRITE, .contents = contents), -EINVAL,
     "takes no contents"},
    {OPERAND("y", 1, SPW_TENSOR_OUTPUT, .access = SPW_ACCESS_WRITE | SPW_ACCESS_UNMANAGED), -EINVAL,
     "be unmanaged"},
    {OPERAND("a", 1001, .access = SPW_ACCESS_READ), -EINVAL,
     "not 1001; release it before it changes"},
    {OPERAND("w", 1001, .kind = SPW_TENSOR_CONST), -EINVAL, "'w': it has 1000 bytes, not 1001"},
    {OPERAND("w", 1, SPW_TENSOR_CONST, .access = SPW_ACCESS_WRITE), -EINVAL, "its bytes are const"},
    {OPERAND("s", 1, SPW_TENSOR_STATE, .access = SPW_ACCESS_RELEASE), -EINVAL,
     "never released or unmanaged"},
    {OPERAND("v", 1, .kind = SPW_TENSOR_CONST), -ENODATA, "'v': it has no contents yet"},
    {OPERAND("s", 9000, .kind = SPW_TENSOR_STATE), -EINVAL,
     "cannot grow while its view 'e' is live"},
    {OPERAND("t", 9000, .kind = SPW_TENSOR_STATE), -EINVAL, "because this step has it already"},
    {OPERAND("b", 1, .view_of = "nobody"), -ENODATA, "its source 'nobody' is not live"},
    {OPERAND("b", 1, .view_of = "b"), -ENODATA, "its source 'b' is not live"},
    {OPERAND("b", 2, .view_of = "a", .view_offset_bytes = 999), -EINVAL, "ends past the 1000"},
    {OPERAND("b", 2, .view_of = "a", .view_offset_bytes = UINT64_MAX), -EINVAL, "ends past"},
    {OPERAND("b", 1, .alignment_bytes = 8, .view_of = "a", .view_offset_bytes = 4), -EINVAL,
     "its place in 'a' is not aligned to 8"},
    {OPERAND("j", 1, SPW_TENSOR_INPUT, .view_of = "a"), -EINVAL, "a view is a temp or an output"},
    {OPERAND("b", 1, .access = SPW_ACCESS_WRITE, .view_of = "w"), -EINVAL, "its bytes are const"},
    {OPERAND("y", 1, SPW_TENSOR_OUTPUT, .view_of = "e"), -EINVAL, "cannot be a view of state"},
    {OPERAND("y", 1, SPW_TENSOR_OUTPUT, .view_of = "d"), -EINVAL, "view of what is unmanaged"},
    {OPERAND("y", 1, SPW_TENSOR_OUTPUT, .view_of = "a"), -EINVAL,
     "only be a view of another output"},
    {OPERAND("e", 1, .view_of = "a"), -EINVAL, "it is live elsewhere"},
    {{0, .key = "b"}, -EINVAL, "struct_size is 0"},
};

/* In the second iteration b has a slot, and so a shorter way to be born. */
static void a_wrong_operand_is_named_and_its_step_bears_nothing(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "program.manage_outputs=false");

    for (int iteration = 0; iteration < 2; iteration++) {
        assert_ok(actor_begin(actor));
        assert_ok(script_run_steps(actor, "a=1000 w=1000 s=1000 t=1000 d=10? e=10<s"));
        uint64_t blocks = pool_statistic(actor->stage, "pool.blocks");
        for (const struct refusal *at = refusals; at < refusals + SPW_COUNT(refusals); at++) {
            struct spw_operand operands[] = {OPERAND("c", 10, .access = SPW_ACCESS_WRITE),
                                             OPERAND("f", 10, .view_of = "a"),
                                             OPERAND("t", .kind = SPW_TENSOR_STATE), at->operand};

            int status = spw_step_use(actor->frame, operands, SPW_COUNT(operands), 0);
            if (status != at->status || !strstr(spw_last_error(), at->message))
                fail_now("for \"%s\" it gave %d: %s", at->message, status, spw_last_error());
            assert_int_equal(spw_tensor_release(actor->frame, operands[0].tensor), -ENODATA);
            assert_int_equal(spw_tensor_release(actor->frame, operands[1].tensor), -ENODATA);
            assert_int_equal(pool_statistic(actor->stage, "pool.blocks"), blocks);
        }
        assert_ok(script_run_steps(actor, "c=10 b=10; a w s t d e"));
        assert_ok(actor_end(actor));
    }
    assert_int_equal(settled_number(actor->stage, "plan.overflows"), 0);
    solo_close(actor);
}

/* Such a key has a placeholder in the frame, whose kind no valid operand has. */
static void a_key_that_only_another_frame_has_met_is_checked_too(void **state)
{
    struct actor *first = solo_open(ON_HOST, ""), *second = actor_open(first->stage, 1);

    play(first, "a=100 b=100");
    assert_ok(actor_begin(second));
    assert_ok(script_run_steps(second, "b=100"));

    struct spw_operand operand = OPERAND(NULL, 100, UINT8_MAX, SPW_ACCESS_WRITE,
                                         .alignment_bytes = 256, .tensor = handle_of(first, 'a'));
    assert_fails(spw_step_use(second->frame, &operand, 1, 0), -EINVAL, "its kind 255 is unknown");
    operand.kind = SPW_TENSOR_TEMP;
    assert_ok(spw_step_use(second->frame, &operand, 1, 0));
    actor_close(second);
    solo_close(first);
}

static void calls_out_of_order_are_refused(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");
    spw_frame *frame = actor->frame;
    char bytes[100];

    play(actor, "a=100 b=0 s=100");
    spw_tensor a = handle_of(actor, 'a'), s = handle_of(actor, 's');
    assert_fails(spw_step_use(frame, NULL, 0, 0), -EINVAL, "not allowed between iterations");
    assert_fails(spw_frame_end(frame, 0), -EINVAL, "not allowed between iterations");
    assert_fails(spw_tensor_release(frame, a), -ENODATA, "'a' is not live");
    assert_fails(spw_frame_read(frame, a, 0, bytes, 100, 0), -ENODATA, "'a' is not live");
    assert_fails(spw_frame_read(frame, s, 0, bytes, 101, 0), -EINVAL, "end past");
    assert_fails(spw_tensor_release(frame, s), -EINVAL, "state tensor, which is never released");
    assert_fails(spw_tensor_release(frame, 0), -EINVAL, "not a tensor of");
    assert_fails(spw_frame_write(frame, s, 0, bytes, 100, 0), -EINVAL, "is for planned programs");
    assert_fails(spw_frame_set_input(frame, s, bytes), -EINVAL, "is for planned programs");

    assert_ok(actor_begin(actor));
    assert_fails(spw_frame_begin(frame), -EINVAL, "between the steps");
    assert_fails(spw_step_end(frame), -EINVAL, "between the steps");
    assert_fails(spw_step_begin(frame, 0), -EINVAL, "learns from spw_step_use()");
    assert_fails(spw_step_use(frame, NULL, 1, 0), -EINVAL, "was given NULL");
    assert_fails(spw_step_use(frame, &(struct spw_operand){0}, SIZE_MAX, 0), -EINVAL, "the limit");

    assert_ok(script_begin_step(actor, &(const char *){"a=100 b=0"}, 0));
    assert_fails(spw_step_use(frame, NULL, 0, 0), -EINVAL, "while a step is open");
    assert_fails(spw_tensor_release(frame, a), -EINVAL, "while a step is open");
    assert_fails(spw_frame_end(frame, 0), -EINVAL, "while a step is open");
    assert_null(spw_tensor_data(frame, s));
    assert_contains(spw_last_error(), "step 0 has no bytes of 's'");
    assert_fails(spw_frame_abandon(NULL, 0), -EINVAL, "spw_frame_abandon() was given NULL");
    solo_close(actor);
}

static void a_program_that_learns_takes_no_declarations(void **state)
{
    struct stage stage = stage_open(ON_HOST, "%s", "");
    struct spw_tensor_info info = {sizeof info, .name = "a"};
    struct spw_step_info step = {sizeof step, .name = "f"};
    spw_program *program = stage.program;
    spw_tensor tensor;
    spw_frame *frame;
    size_t index;

    assert_fails(spw_program_learn(program, stage.pool, NULL), -EINVAL, "already learns");
    assert_fails(spw_program_plan(program, stage.manager, NULL), -EINVAL, "already learns");
    assert_fails(spw_program_add_tensor(program, &info, &tensor), -EINVAL, "already learns");
    assert_fails(spw_program_add_step(program, &step), -EINVAL, "already learns");
    assert_fails(spw_program_describe_tensor(program, 0, &info, &tensor), -EINVAL, "that learns");
    assert_fails(spw_program_describe_step(program, 0, &step), -EINVAL, "that learns");
    assert_fails(spw_program_tensor_index(program, 1, &index), -EINVAL, "that learns");
    assert_fails(spw_program_load(program, 1, 0, NULL, 0, 0), -EINVAL, "that learns");
    assert_fails(spw_frame_open(program, &stage, &frame), -EINVAL, "the stream must be NULL");
    stage_close(&stage);
}

static void other_programs_do_not_learn(void **state)
{
    struct stage stage = stage_open(ON_HOST, "%s", "");
    spw_program *program = make_program("tensor a 100 temp\nstep f 0 w=a\n");
    struct spw_tensor_info view = {sizeof view, "b", 1, .view_of = tensor_named(program, "a")};
    spw_tensor tensor;
    spw_frame *frame;

    assert_fails(spw_program_await_plan(program, 0), -EINVAL, "is not planned");
    assert_fails(spw_program_freeze(program, 0), -EINVAL, "is not planned");
    assert_fails(spw_program_learn(program, NULL, NULL), -EINVAL, "NULL");
    assert_ok(spw_program_add_tensor(program, &view, &tensor));
    assert_fails(spw_program_learn(program, stage.pool, NULL), -EINVAL, "the view 'b' is declared");

    assert_ok(spw_program_plan(program, stage.manager, NULL));
    assert_fails(spw_program_learn(program, stage.pool, NULL), -EINVAL, "already planned");
    assert_ok(spw_program_await_plan(program, 0));
    assert_ok(spw_program_freeze(program, 0));
    assert_ok(spw_frame_open(program, NULL, &frame));
    assert_ok(spw_frame_begin(frame));
    assert_fails(spw_step_use(frame, NULL, 0, 0), -EINVAL, "this one is planned");
    assert_fails(spw_tensor_release(frame, tensor), -EINVAL, "this one is planned");
    spw_frame_close(frame);
    spw_program_destroy(program);
    stage_close(&stage);
}

static void a_key_too_long_to_number_is_refused_when_saved(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");
    char key[SPW_MAX_NAME_BYTES + 1] = "";
    struct spw_operand operand = OPERAND(memset(key, 'k', SPW_MAX_NAME_BYTES), 1,
                                         .access = SPW_ACCESS_WRITE | SPW_ACCESS_RELEASE);

    assert_ok(actor_begin(actor));
    for (int life = 0; life < 2; life++) {
        assert_ok(spw_step_use(actor->frame, &operand, 1, 0));
        assert_ok(spw_step_end(actor->frame));
    }
    assert_ok(actor_end(actor));
    assert_fails(spw_program_write_trace(actor->stage->program, "/nonexistent/a.trace"), -EINVAL,
                 "too long to number its lives");
    solo_close(actor);
}

static void longer_structs_work_unless_they_ask_for_more(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");
    struct {
        struct spw_operand operand;
        uint64_t from_a_later_version;
    } longer[] = {
        {.operand = {sizeof *longer, "a", 100, .access = SPW_ACCESS_WRITE}},
        {.operand = {sizeof *longer, "y", 100, SPW_TENSOR_OUTPUT, .access = SPW_ACCESS_WRITE}}};
    struct {
        struct spw_output_info info;
        uint64_t from_a_later_version;
    } described = {{.struct_size = sizeof described}, 1};
    spw_output *output;

    for (int iteration = 0; iteration < 2; iteration++) {
        assert_ok(actor_begin(actor));
        longer[1].from_a_later_version = 1;
        assert_fails(spw_step_use(actor->frame, &longer->operand, 2, 0), -EINVAL, "does not have");
        longer[1].from_a_later_version = 0;
        assert_ok(spw_step_use(actor->frame, &longer->operand, 2, 0));
        assert_ok(spw_step_end(actor->frame));
        assert_ok(actor_end(actor));
    }
    assert_ok(spw_output_hold(actor->frame, longer[1].operand.tensor, 0, &output));
    assert_ok(spw_output_describe(output, &described.info));
    assert_ptr_equal(described.info.data, longer[1].operand.data);
    assert_int_equal(described.from_a_later_version, 0);
    spw_output_release(output, NULL);
    solo_close(actor);
}

static bool child_is_refused(struct actor *actor, spw_output *output)
{
    struct spw_output_info info = {.struct_size = sizeof info};
    spw_program *program = actor->stage->program, *own;
    spw_stats *stats;
    spw_frame *frame;
    const int statuses[] = {
        spw_frame_begin(actor->frame),
        spw_step_use(actor->frame, NULL, 0, 0),
        spw_frame_abandon(actor->frame, 0),
        spw_tensor_release(actor->frame, handle_of(actor, 'y')),
        spw_output_hold(actor->frame, handle_of(actor, 'y'), 0, &output),
        spw_output_describe(output, &info),
        spw_output_read(output, 0, NULL, 0, 0),
        spw_frame_open(program, NULL, &frame),
        spw_program_await_plan(program, 0),
        spw_program_freeze(program, 0),
        spw_program_write_trace(program, "/nonexistent/a.trace"),
        spw_program_stats(program, &stats),
        spw_program_create(&own) ? 0 : spw_program_learn(own, actor->stage->pool, NULL),
    };

    spw_output_release(output, NULL);
    spw_frame_close(actor->frame);
    spw_program_destroy(program);
    for (size_t i = 0; i < SPW_COUNT(statuses); i++)
        if (statuses[i] != -ECHILD)
            return false;
    return true;
}

static void a_forked_child_gets_errors_and_harms_nothing(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");
    spw_output *output;
    int status;

    play(actor, "a=100 s=100* y=100");
    assert_ok(spw_output_hold(actor->frame, handle_of(actor, 'y'), 0, &output));
    pid_t child = fork();
    if (!child)
        _exit(!child_is_refused(actor, output));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(play(actor, "a=100 s y=100"), 0);
    spw_output_release(output, NULL);
    solo_close(actor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_operand_is_named_and_its_step_bears_nothing),
        cmocka_unit_test(a_key_that_only_another_frame_has_met_is_checked_too),
        cmocka_unit_test(calls_out_of_order_are_refused),
        cmocka_unit_test(a_program_that_learns_takes_no_declarations),
        cmocka_unit_test(other_programs_do_not_learn),
        cmocka_unit_test(a_key_too_long_to_number_is_refused_when_saved),
        cmocka_unit_test(longer_structs_work_unless_they_ask_for_more),
        cmocka_unit_test(a_forked_child_gets_errors_and_harms_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
