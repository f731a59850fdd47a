/* Every struct that crosses the API, as a program built with another release's header passes it. */
#include "base/sized.h"
#include "weights/model_folder.h"

enum { LATER_BYTES = 16, JUNK = 0xa5 };

static struct {
    spw_manager *manager;
    spw_pool *pool;
    spw_program *declared, *learning, *recording;
    spw_frame *learning_frame, *recording_frame;
    spw_output *output;
    spw_weights *weights;
    spw_cache *cache;
} objects;

static char byte;
static const struct spw_key key = {"k", 1};
static const struct spw_buffer buffer = {&byte, 1};
static const struct spw_namespace space = {sizeof space, .model = "model"};
static const struct spw_batch batch = {sizeof batch, &key, 1, .buffers = &buffer};
static const struct spw_layout_buffer layout_buffer = {sizeof layout_buffer, .upper = 1,
                                                       .size_bytes = 64};
static const struct spw_operand operand = {sizeof operand, "x", 64, SPW_TENSOR_OUTPUT,
                                           .access = SPW_ACCESS_WRITE};

static int describe_option(void *info)
{
    return spw_options_describe(0, info);
}

static int allocate(void *allocation)
{
    void *block;
    int status = spw_pool_allocate(objects.pool, 1, allocation, &block);

    return status ? status : spw_pool_free(objects.pool, block);
}

static int add_tensor(void *info)
{
    spw_program *program;
    spw_tensor tensor;

    assert_ok(spw_program_create(&program));
    int status = spw_program_add_tensor(program, info, &tensor);
    spw_program_destroy(program);
    return status;
}

static int add_step(void *info)
{
    return spw_program_add_step(objects.declared, info);
}

static int describe_tensor(void *info)
{
    return spw_program_describe_tensor(objects.declared, 0, info, &(spw_tensor){0});
}

static int describe_step(void *info)
{
    return spw_program_describe_step(objects.declared, 0, info);
}

static int place(void *placement)
{
    return spw_program_place(objects.declared, tensor_named(objects.declared, "w"), placement);
}

static int simulate(void *simulation)
{
    spw_stats *stats = NULL;
    int status = spw_program_simulate(objects.declared, NULL, simulation, &stats);

    spw_stats_destroy(stats);
    return status;
}

static int describe_weight(void *info)
{
    return spw_weights_describe(objects.weights, 0, info);
}

static int run_iteration(spw_frame *frame, void *operands, size_t count)
{
    assert_ok(spw_frame_abandon(frame, PATIENCE_NS));
    assert_ok(spw_frame_begin(frame));
    int status = spw_step_use(frame, operands, count, PATIENCE_NS);
    if (status)
        return status;
    assert_ok(spw_step_end(frame));
    return spw_frame_end(frame, PATIENCE_NS);
}

static int use_while_learning(void *operands)
{
    return run_iteration(objects.learning_frame, operands, 1);
}

static int use_while_recording(void *operands)
{
    return run_iteration(objects.recording_frame, operands, 1);
}

static int describe_output(void *info)
{
    return spw_output_describe(objects.output, info);
}

static int open_cache(void *theirs)
{
    spw_cache *cache;
    int status = spw_cache_open(objects.manager, theirs, NULL, &cache);

    return status ? status : spw_cache_close(cache);
}

static int put(void *theirs)
{
    spw_request request;
    int status = spw_cache_put(objects.cache, theirs, &request);

    return status ? status : spw_cache_wait(objects.cache, request, PATIENCE_NS, NULL, NULL);
}

static int take_lease(void *info)
{
    spw_lease lease;
    int status = spw_cache_lease(objects.cache, &key, info, &lease);

    return status ? status : spw_cache_release(objects.cache, lease, NULL);
}

static int solve(const void *one_buffer, const void *goal, void *result)
{
    spw_layout *layout;

    assert_ok(spw_layout_create(&layout));
    int status = spw_layout_add_buffer(layout, one_buffer);
    if (!status)
        status = spw_layout_solve(layout, goal, &(uint64_t){0}, result);
    spw_layout_destroy(layout);
    return status;
}

#define SAMPLE(type, ...) (&(struct type){.struct_size = sizeof(struct type), __VA_ARGS__})

static int solve_buffer(void *one_buffer)
{
    return solve(one_buffer, NULL, SAMPLE(spw_layout_result));
}

static int solve_to_goal(void *goal)
{
    return solve(&layout_buffer, goal, SAMPLE(spw_layout_result));
}

static int solve_for_result(void *result)
{
    return solve(&layout_buffer, NULL, result);
}

struct crossing {
    int (*call)(void *theirs);
    const uint64_t *sample; /* the struct_size of one that the call accepts */
};

#define CROSSING(call, sample)       \
    {                                \
        call, &(sample)->struct_size \
    }

static const struct crossing inward[] = {
    CROSSING(allocate, SAMPLE(spw_allocation)),
    CROSSING(add_tensor, SAMPLE(spw_tensor_info, "t")),
    CROSSING(add_step, SAMPLE(spw_step_info, "s")),
    CROSSING(place, SAMPLE(spw_placement)),
    CROSSING(simulate, SAMPLE(spw_simulation)),
    CROSSING(use_while_learning, &operand),
    CROSSING(use_while_recording, &operand),
    CROSSING(open_cache, &space),
    CROSSING(put, &batch),
    CROSSING(solve_buffer, &layout_buffer),
    CROSSING(solve_to_goal, SAMPLE(spw_layout_goal)),
};

static const struct crossing outward[] = {
    CROSSING(describe_option, SAMPLE(spw_option_info)),
    CROSSING(describe_tensor, SAMPLE(spw_tensor_info)),
    CROSSING(describe_step, SAMPLE(spw_step_info)),
    CROSSING(describe_weight, SAMPLE(spw_weight_info)),
    CROSSING(describe_output, SAMPLE(spw_output_info)),
    CROSSING(take_lease, SAMPLE(spw_lease_info)),
    CROSSING(solve_for_result, SAMPLE(spw_layout_result)),
};

union room {
    uint64_t struct_size;
    unsigned char bytes[256];
};

/* The sample, with `filler` after it, saying that it has `size_bytes`. */
static union room resized(const struct crossing *crossing, uint64_t size_bytes, int filler)
{
    union room room;

    memset(&room, filler, sizeof room);
    memcpy(&room, crossing->sample, *crossing->sample);
    room.struct_size = size_bytes;
    return room;
}

static void assert_sizes_refused(const struct crossing *crossing)
{
    const uint64_t sizes_bytes[] = {0, *crossing->sample - 8, *crossing->sample + 4, UINT64_MAX};

    for (size_t i = 0; i < SPW_COUNT(sizes_bytes); i++) {
        union room room = resized(crossing, sizes_bytes[i], 0), before = room;

        assert_fails(crossing->call(&room), -EINVAL, "struct_size");
        assert_memory_equal(&room, &before, sizeof room);
    }
}

static void a_size_that_no_release_has_is_refused(void **state)
{
    for (size_t i = 0; i < SPW_COUNT(inward); i++)
        assert_sizes_refused(&inward[i]);
    for (size_t i = 0; i < SPW_COUNT(outward); i++)
        assert_sizes_refused(&outward[i]);
}

static void later_fields_are_accepted_only_as_zeros(void **state)
{
    for (const struct crossing *each = inward; each < inward + SPW_COUNT(inward); each++) {
        uint64_t own_bytes = *each->sample;
        union room room = resized(each, own_bytes, JUNK);

        assert_ok(each->call(&room));
        room = resized(each, own_bytes + LATER_BYTES, JUNK);
        memset(room.bytes + own_bytes, 0, LATER_BYTES);
        assert_ok(each->call(&room));
        room.bytes[own_bytes + LATER_BYTES - 1] = 1;
        assert_fails(each->call(&room), -EINVAL, "does not have");
    }
}

static void later_fields_are_filled_in_as_zeros(void **state)
{
    for (const struct crossing *each = outward; each < outward + SPW_COUNT(outward); each++) {
        uint64_t own_bytes = *each->sample;
        union room expected = resized(each, own_bytes, JUNK);
        union room longer = resized(each, own_bytes + LATER_BYTES, JUNK);

        assert_ok(each->call(&expected));
        assert_int_equal(expected.struct_size, own_bytes);
        assert_int_equal(expected.bytes[own_bytes], JUNK);
        assert_memory_not_equal(&expected, each->sample, own_bytes);

        expected.struct_size += LATER_BYTES;
        memset(expected.bytes + own_bytes, 0, LATER_BYTES);
        assert_ok(each->call(&longer));
        assert_memory_equal(&longer, &expected, sizeof longer);
    }
}

/* No struct has grown yet, so this plays a later library to a program of today. */
static void an_earlier_struct_is_read_and_written_only_to_its_end(void **state)
{
    uint64_t theirs[] = {16, 1, JUNK}, ours[] = {JUNK, JUNK, JUNK};

    assert_ok(spw_sized_read(ours, sizeof ours, theirs, 16));
    assert_memory_equal(ours, ((uint64_t[]){16, 1, 0}), sizeof ours);
    assert_ok(spw_sized_write(theirs, 16, (uint64_t[]){24, 2, 3}, 24));
    assert_memory_equal(theirs, ((uint64_t[]){16, 2, JUNK}), sizeof theirs);
}

/* Each goes through a first iteration, and then through one by the plan. */
static void longer_operands_are_found_in_their_array(void **state)
{
    spw_frame *frames[] = {objects.learning_frame, objects.recording_frame};
    spw_program *programs[] = {objects.learning, objects.recording};

    for (int i = 0; i < 4; i++) {
        struct {
            struct spw_operand operand;
            uint64_t later;
        } step[] = {{.operand = operand}, {.operand = operand}};

        step[0].operand.struct_size = step[1].operand.struct_size = sizeof *step;
        step[1].operand.key = "y";
        assert_ok(run_iteration(frames[i / 2], step, 2));
        assert_true(step[0].operand.data && step[1].operand.data);
        assert_ptr_not_equal(step[0].operand.data, step[1].operand.data);
        assert_int_not_equal(step[0].operand.tensor, step[1].operand.tensor);
        assert_int_equal(step[0].later | step[1].later, 0);
        assert_ok(spw_program_await_plan(programs[i / 2], PATIENCE_NS));

        step[1].later = 1;
        assert_fails(run_iteration(frames[i / 2], step, 2), -EINVAL, "does not have");
    }
}

/* The next value, and where the field is wide, one that a narrowing cast would turn into 0. */
static void unknown_flags_and_values_are_refused(void **state)
{
    const uint64_t wide = UINT64_C(1) << 32;
    const uint32_t access = SPW_ACCESS_WRITE | SPW_ACCESS_UNMANAGED << 1;
    spw_pool *pool;

    assert_fails(spw_pool_open(objects.manager, SPW_TIER_CALLER + 1, NULL, &pool), -EINVAL, "tier");
    assert_fails(add_tensor(SAMPLE(spw_tensor_info, "t", .kind = SPW_TENSOR_STATE + 1)), -EINVAL,
                 "kind");
    assert_fails(place(SAMPLE(spw_placement, SPW_RESIDENCE_WHILE_USED + 1)), -EINVAL, "residence");
    assert_fails(place(SAMPLE(spw_placement, wide)), -EINVAL, "residence");
    assert_fails(put(SAMPLE(spw_batch, .flags = SPW_BATCH_ON_DEVICE << 1)), -EINVAL, "flags");
    assert_fails(put(SAMPLE(spw_batch, .hint = SPW_HINT_DROP + 1)), -EINVAL, "hint");
    assert_fails(solve_buffer(SAMPLE(spw_layout_buffer, .offset_kind = SPW_OFFSET_HINT + 1)),
                 -EINVAL, "kind");
    assert_fails(solve_buffer(SAMPLE(spw_layout_buffer, .offset_kind = wide)), -EINVAL, "kind");
    assert_fails(solve_to_goal(SAMPLE(spw_layout_goal, SPW_LAYOUT_GREEDY + 1)), -EINVAL,
                 "algorithm");
    for (int i = 0; i < 2; i++) {
        int (*use)(void *) = i ? use_while_recording : use_while_learning;

        assert_fails(use(SAMPLE(spw_operand, "x", 64, SPW_TENSOR_OUTPUT, access)), -EINVAL, "bits");
        assert_fails(use(SAMPLE(spw_operand, "x", 64, SPW_TENSOR_STATE + 1, SPW_ACCESS_WRITE)),
                     -EINVAL, "kind");
    }
}

static void the_library_is_of_the_headers_release(void **state)
{
    assert_string_equal(spw_version(), SPW_VERSION);
}

static int open_objects(void **state)
{
    struct spw_operand output = operand;
    struct spw_batch own_batch = batch;

    enter_model_folder(state);
    WRITE_SHARD("model.safetensors", {"w", 64, 1});
    assert_ok(spw_weights_open("model.safetensors", &objects.weights));
    objects.manager = open_manager("device.kind=none host.size=16M disk.path=. pool.size=2M "
                                   "program.host_size=2M cache.host_size=2M cache.disk_size=0");
    objects.declared = make_program("tensor w 64 const\nstep first 1000 r=w\n");

    assert_ok(spw_pool_open(objects.manager, SPW_TIER_HOST, NULL, &objects.pool));
    assert_ok(spw_program_create(&objects.learning));
    assert_ok(spw_program_learn(objects.learning, objects.pool, NULL));
    assert_ok(spw_frame_open(objects.learning, NULL, &objects.learning_frame));
    assert_ok(use_while_learning(&output));
    assert_ok(spw_output_hold(objects.learning_frame, output.tensor, PATIENCE_NS, &objects.output));

    assert_ok(spw_program_create(&objects.recording));
    assert_ok(spw_program_record(objects.recording, objects.manager, NULL));
    assert_ok(spw_frame_open(objects.recording, NULL, &objects.recording_frame));

    assert_ok(spw_cache_open(objects.manager, &space, NULL, &objects.cache));
    return put(&own_batch);
}

static int close_objects(void **state)
{
    assert_ok(spw_cache_close(objects.cache));
    spw_output_release(objects.output, NULL);
    spw_frame_close(objects.recording_frame);
    spw_frame_close(objects.learning_frame);
    spw_program_destroy(objects.recording);
    spw_program_destroy(objects.learning);
    spw_program_destroy(objects.declared);
    assert_ok(spw_pool_close(objects.pool));
    spw_manager_close(objects.manager);
    spw_weights_close(objects.weights);
    return remove_model_folder(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_size_that_no_release_has_is_refused),
        cmocka_unit_test(later_fields_are_accepted_only_as_zeros),
        cmocka_unit_test(later_fields_are_filled_in_as_zeros),
        cmocka_unit_test(an_earlier_struct_is_read_and_written_only_to_its_end),
        cmocka_unit_test(longer_operands_are_found_in_their_array),
        cmocka_unit_test(unknown_flags_and_values_are_refused),
        cmocka_unit_test(the_library_is_of_the_headers_release),
    };
    return cmocka_run_group_tests(tests, open_objects, close_objects);
}
