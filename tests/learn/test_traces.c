/* Saving what was learned, and starting from it. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "learn/plot.h"
#include "learn/script.h"
#include "support/text_file.h"

static const char *trace_path(void)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/spillway-learned-%d.trace", test_directory(), getpid());
    return path;
}

static spw_program *save_and_read(spw_program *program)
{
    spw_program *read;

    assert_ok(spw_program_write_trace(program, trace_path()));
    int status = spw_program_read_trace(trace_path(), &read);
    unlink(trace_path());
    assert_ok(status);
    return read;
}

/* Starts the actor's stage again from its trace, which must also do for a planned program. */
static struct actor *restart(struct actor *actor)
{
    struct stage *stage = actor->stage;
    spw_program *planned = save_and_read(stage->program), *next = save_and_read(stage->program);

    actor_close(actor);
    assert_ok(spw_program_plan(planned, stage->manager, NULL));
    spw_program_destroy(planned);
    stage_replace_program(stage, next);
    return actor_open(stage, 1);
}

static void the_first_iteration_after_a_restart_replays(void **state)
{
    static const char *const scripts[] = {
        "i=1000 w=500 a=2000; i- a- s=100* b=3000; b- y=700",
        "a=1000; a- b=2000; b- a=3000; a- b=500; b- a=100",  /* born again */
        "a=1000; a- b=100<a+8*; c=1000; b- c-; d=2000",      /* a view */
        "a=1000; b=1000-; c=1000-; !a d=2000; e=1000",       /* late and missing releases */
        "a=1000; a- b=100<a; a=2000; a- b-",                 /* two lives at once */
        "a=0- i=0-; a=1000- i=100-; a=0-; a=2000",           /* lives that are empty */
        "a=5000?-; a=1000; y=100-; y=2000; ; a-",            /* unmanaged, and an empty step */
        "i=1000 a=1000; x=10<i y=10<a i- a-; b=2000 z=10<y", /* outputs that alias */
    };

    for (size_t i = 0; i < SPW_COUNT(scripts); i++) {
        struct actor *actor = solo_open(ON_HOST, "pool.size=4M");

        play(actor, "%s", scripts[i]);
        /* The second trace is of what the first taught, with no iteration between. */
        for (int restarts = 1; restarts <= 2; restarts++) {
            for (int j = 0; j < restarts; j++)
                actor = restart(actor);
            if (play(actor, "%s", scripts[i]))
                fail_now("\"%s\" overflowed after %d restarts", scripts[i], restarts);
        }
        solo_close(actor);
    }
}

static void so_does_that_of_any_seeded_iteration(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "pool.size=4M");

    for (uint64_t seed = 0; seed < (SANITIZED ? 40 : 150); seed++) {
        struct stage *stage = actor->stage;
        struct plot plot = random_plot(seed);
        spw_program *program;

        /* A trace has no alignments. */
        for (size_t i = 0; i < plot.scene_count; i++)
            for (size_t j = 0; j < MAX_MOVES; j++)
                plot.scenes[i].moves[j].alignment_bytes = 0;
        actor_close(actor);
        assert_ok(spw_program_create(&program));
        stage_replace_program(stage, program);
        actor = actor_open(stage, seed);
        assert_ok(plot_run(actor, &plot));
        actor = restart(actor);
        assert_ok(plot_run(actor, &plot));
        if (settled_number(stage, "plan.overflows"))
            fail_now("seed %" PRIu64 " overflowed", seed);
    }
    solo_close(actor);
}

static void a_trace_has_the_largest_sizes_and_numbers_later_lives(void **state)
{
    static const struct {
        const char *name;
        uint64_t size_bytes;
    } expected[] = {{"s", 900}, {"a", 4000}, {"a@2", 3000}};
    struct actor *actor = solo_open(ON_HOST, "");
    struct spw_tensor_info info = {.struct_size = sizeof info};
    spw_tensor tensor;

    assert_fails(spw_program_write_trace(actor->stage->program, trace_path()), -ENODATA,
                 "no iteration");
    play(actor, "a=4000- s=100 b=10?; a=1000");
    play(actor, "a=1000- s=900 b=10?; a=3000");
    spw_program *read = save_and_read(actor->stage->program);
    for (size_t i = 0; i < SPW_COUNT(expected); i++) {
        assert_ok(spw_program_describe_tensor(read, i, &info, &tensor));
        assert_string_equal(info.name, expected[i].name);
        assert_int_equal(info.size_bytes, expected[i].size_bytes);
    }
    assert_int_equal(spw_program_describe_tensor(read, 3, &info, &tensor), -ENOENT);
    assert_fails(spw_program_write_trace(actor->stage->program, "/nonexistent/a.trace"), -ENOENT,
                 "/nonexistent/a.trace");
    spw_program_destroy(read);
    solo_close(actor);
}

static void a_program_from_a_trace_can_be_frozen_at_once(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "pool.size=4M");

    play(actor, "a=1000 s=9000");
    actor = restart(actor);
    assert_ok(spw_program_freeze(actor->stage->program, PATIENCE_NS));
    assert_int_equal(play(actor, "a=1000 s=100"), 0);
    char *address = address_of(actor, 's');
    assert_int_equal(play(actor, "a=1000 s=9000"), 0);
    assert_ptr_equal(address_of(actor, 's'), address);
    solo_close(actor);
}

/* Scaled down, so that a small pool holds any model. */
static struct spw_operand operand_for(spw_program *declared, spw_tensor tensor, uint32_t access)
{
    struct spw_tensor_info info = {.struct_size = sizeof info};
    static const char contents[1 << 20];
    size_t index;

    assert_ok(spw_program_tensor_index(declared, tensor, &index));
    assert_ok(spw_program_describe_tensor(declared, index, &info, &tensor));
    return (struct spw_operand){
        sizeof(struct spw_operand),
        info.name,
        spw_divide_up(info.size_bytes, 65536),
        info.kind,
        access,
        .contents =
            info.kind == SPW_TENSOR_CONST || info.kind == SPW_TENSOR_INPUT ? contents : NULL};
}

static void run_declared(spw_program *declared, spw_frame *frame)
{
    struct spw_step_info step = {.struct_size = sizeof step};
    size_t *last_steps = calloc(program_number(declared, "program.tensors"), sizeof *last_steps);

    assert_ok(spw_frame_begin(frame));
    for (int is_running = 0; is_running < 2; is_running++) {
        for (size_t i = 0; !spw_program_describe_step(declared, i, &step); i++) {
            size_t count = step.read_count + step.write_count, index;
            struct spw_operand *operands = calloc(count + 1, sizeof *operands);

            for (size_t j = 0; j < count; j++) {
                bool reads = j < step.read_count;
                spw_tensor tensor = reads ? step.reads[j] : step.writes[j - step.read_count];

                assert_ok(spw_program_tensor_index(declared, tensor, &index));
                last_steps[index] = spw_max(last_steps[index], i);
                operands[j] =
                    operand_for(declared, tensor, reads ? SPW_ACCESS_READ : SPW_ACCESS_WRITE);
                if (last_steps[index] == i && operands[j].kind <= SPW_TENSOR_INPUT)
                    operands[j].access |= SPW_ACCESS_RELEASE;
            }
            if (is_running) {
                assert_ok(spw_step_use(frame, operands, count, 0));
                assert_ok(spw_step_end(frame));
            }
            free(operands);
        }
    }
    assert_ok(spw_frame_end(frame, 0));
    free(last_steps);
}

static void learn_real_trace(const char *name)
{
    struct stage stage;
    char path[PATH_MAX];
    spw_program *declared, *from_trace;
    spw_frame *frame;

    shared_data_path(name, path);
    assert_ok(spw_program_read_trace(path, &declared));
    stage = stage_open(ON_HOST, "host.size=32M program.layout=greedy");
    assert_ok(spw_frame_open(stage.program, NULL, &frame));
    run_declared(declared, frame);
    run_declared(declared, frame);
    assert_int_equal(settled_number(&stage, "plan.overflows"), 0);
    assert_int_equal(settled_number(&stage, "plan.replans"), 0);
    uint64_t planned_count = settled_number(&stage, "plan.tensors");
    spw_frame_close(frame);

    assert_ok(spw_program_read_trace(path, &from_trace));
    stage_replace_program(&stage, from_trace);
    uint64_t bound_bytes = settled_number(&stage, "plan.lower_bound_bytes");
    assert_int_equal(settled_number(&stage, "plan.tensors"), planned_count);
    assert_in_range(settled_number(&stage, "plan.height_bytes"), bound_bytes, bound_bytes / 4 * 5);
    spw_program_destroy(declared);
    stage_close(&stage);
}

static void real_traces_are_learned_from_one_iteration_or_from_the_file(void **state)
{
    learn_real_trace("traces/param_mlp_b512.trace");
    learn_real_trace("traces/param_resnet18_b128.trace");
    learn_real_trace("traces/g10_bert_b256.trace");
    learn_real_trace("traces/g10_inceptionv3_b1536.trace");
    learn_real_trace("traces/g10_resnet152_b1280.trace");
    learn_real_trace("traces/g10_senet154_b1024.trace");
    learn_real_trace("traces/g10_vit_b1024.trace");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_iteration_after_a_restart_replays),
        cmocka_unit_test(so_does_that_of_any_seeded_iteration),
        cmocka_unit_test(a_trace_has_the_largest_sizes_and_numbers_later_lives),
        cmocka_unit_test(a_program_from_a_trace_can_be_frozen_at_once),
        cmocka_unit_test(real_traces_are_learned_from_one_iteration_or_from_the_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
