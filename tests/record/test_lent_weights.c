/* doubles: support/faulty_disk */
/* Programs that record, over const tensors that the caller has lent. */
#include <stdio.h>

#include "runtime/lender.h"
#include "support/faulty_disk.h"
#include "support/rig.h"

enum { WEIGHT_COUNT = 12 };

struct model {
    struct lender lender;
    spw_manager *manager;
    spw_program *program;
    spw_frame *frame;
    spw_tensor weights[WEIGHT_COUNT];
    uint64_t sizes_bytes[WEIGHT_COUNT];
};

static void declare(struct model *model, uint64_t *seed, bool has_memory)
{
    model->lender = lender_open();
    assert_ok(spw_program_create(&model->program));
    for (size_t i = 0; i < WEIGHT_COUNT; i++) {
        char name[16];

        snprintf(name, sizeof name, "w%zu", i);
        model->sizes_bytes[i] = 1 + random_below(seed, i % 3 ? 250000 : 3000);
        struct spw_tensor_info info = {sizeof info, name, model->sizes_bytes[i],
                                       .kind = SPW_TENSOR_CONST};
        assert_ok(spw_program_add_tensor(model->program, &info, &model->weights[i]));
        lender_lend(&model->lender, model->program, i,
                    has_memory && random_below(seed, 3) == 0 ? IN_MEMORY : IN_FILE,
                    random_below(seed, 5000), SPW_RESIDENCE_AUTO);
    }
}

static void start(struct model *model, const char *settings)
{
    model->manager = open_manager("%s program.plan_time=0", settings);
    assert_ok(spw_program_record(model->program, model->manager, NULL));
    assert_ok(spw_frame_open(model->program, NULL, &model->frame));
}

static void finish(struct model *model)
{
    spw_frame_close(model->frame);
    spw_program_destroy(model->program);
    spw_manager_close(model->manager);
    lender_close(&model->lender);
}

static const char *bytes_of(const struct model *model, size_t index)
{
    const struct lent_range *range = &model->lender.ranges[index];

    return model->lender.images[range->store] + range->offset;
}

static int use(struct model *model, size_t index, uint64_t timeout_ns)
{
    struct spw_operand weight = {sizeof weight, .kind = SPW_TENSOR_CONST, .access = SPW_ACCESS_READ,
                                 .tensor = model->weights[index]};
    int status = spw_step_use(model->frame, &weight, 1, timeout_ns);
    if (status)
        return status;

    assert_int_equal((uintptr_t)weight.data % 256, 0);
    assert_memory_equal(weight.data, bytes_of(model, index), model->sizes_bytes[index]);
    return spw_step_end(model->frame);
}

static void iterate(struct model *model, const size_t *order, size_t count, uint64_t timeout_ns)
{
    assert_ok(spw_frame_begin(model->frame));
    for (size_t i = 0; i < count; i++) {
        int status;

        while ((status = use(model, order[i], timeout_ns)) == -ETIMEDOUT)
            continue;
        assert_ok(status);
    }
    assert_ok(spw_frame_end(model->frame, PATIENCE_NS));
}

static const size_t tied[] = {1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1}; /* and 11 is never used */

static void weights_stream_by_plan_after_the_first_iteration(void **state)
{
    struct model model;

    declare(&model, &(uint64_t){1}, false);
    start(&model, "device.kind=none host.size=512K");
    for (int round = 0; round < 4; round++) {
        iterate(&model, tied, SPW_COUNT(tied), PATIENCE_NS);
        assert_ok(spw_program_await_plan(model.program, PATIENCE_NS));
    }
    assert_int_equal(program_number(model.program, "plan.demand_iterations"), 1);
    assert_int_equal(manager_number(model.manager, "disk_write.bytes"), 0);
    finish(&model);
}

/* The first step is always the same, as a router's is. */
static void iterate_as_routed(struct model *model, uint64_t *seed, int count)
{
    while (count--) {
        size_t order[WEIGHT_COUNT] = {0};

        for (size_t i = 1; i < SPW_COUNT(order); i++)
            order[i] = random_below(seed, WEIGHT_COUNT);
        iterate(model, order, SPW_COUNT(order), PATIENCE_NS);
        assert_ok(spw_program_await_plan(model->program, PATIENCE_NS));
    }
}

static void no_plan_is_begun_while_the_order_is_erratic(void **state)
{
    uint64_t seed = 1;
    struct model model;

    declare(&model, &seed, false);
    start(&model, "device.kind=none host.size=512K");
    iterate_as_routed(&model, &seed, 10);
    uint64_t departures = program_number(model.program, "plan.departures");
    uint64_t migrated_bytes = program_number(model.program, "plan.migrated_bytes");
    iterate_as_routed(&model, &seed, 30);
    assert_int_equal(program_number(model.program, "plan.departures"), departures);
    assert_int_equal(program_number(model.program, "plan.migrated_bytes"), migrated_bytes);
    assert_in_range(program_number(model.program, "plan.attempts"), 2, 12);

    /* An order that settles is planned again. */
    for (int round = 0; round < 40; round++) {
        iterate(&model, tied, SPW_COUNT(tied), PATIENCE_NS);
        assert_ok(spw_program_await_plan(model.program, PATIENCE_NS));
    }
    uint64_t on_demand = program_number(model.program, "plan.demand_iterations");
    iterate(&model, tied, SPW_COUNT(tied), PATIENCE_NS);
    assert_int_equal(program_number(model.program, "plan.demand_iterations"), on_demand);
    finish(&model);
}

static void paging_keeps_what_is_used_again_and_again(void **state)
{
    enum { FAVOURITE = 1 };
    struct model model;

    declare(&model, &(uint64_t){1}, false);
    start(&model, "device.kind=none host.size=1M");
    assert_ok(spw_frame_begin(model.frame));
    assert_ok(use(&model, FAVOURITE, PATIENCE_NS));
    uint64_t first_bytes = manager_number(model.manager, "disk_read.bytes");
    uint64_t later_bytes = 0;

    for (size_t i = 0; i < 10 * (size_t)WEIGHT_COUNT; i++) {
        uint64_t before_bytes = manager_number(model.manager, "disk_read.bytes");

        assert_ok(use(&model, FAVOURITE, PATIENCE_NS));
        later_bytes += manager_number(model.manager, "disk_read.bytes") - before_bytes;
        assert_ok(use(&model, i % WEIGHT_COUNT, PATIENCE_NS));
    }
    assert_true(first_bytes > 0);
    assert_true(manager_number(model.manager, "disk_read.bytes") > 3 * SPW_MIB);
    assert_int_equal(later_bytes, 0);
    finish(&model);
}

static void play_at_random(struct model *model, uint64_t *seed)
{
    static char copy[250000];
    size_t order[2 * WEIGHT_COUNT] = {0}, count = 1;

    for (int round = 0; round < 16; round++) {
        size_t read = random_below(seed, WEIGHT_COUNT);

        if (random_below(seed, 4) == 0 || !round) {
            count = 1 + random_below(seed, SPW_COUNT(order));
            for (size_t i = round ? random_below(seed, count) : 0; i < count; i++)
                order[i] = random_below(seed, WEIGHT_COUNT);
        }
        iterate(model, order, count, random_below(seed, 3) ? PATIENCE_NS : 20000);
        assert_ok(spw_program_await_plan(model->program, PATIENCE_NS));
        assert_ok(spw_frame_read(model->frame, model->weights[read], 0, copy,
                                 model->sizes_bytes[read], PATIENCE_NS));
        assert_memory_equal(copy, bytes_of(model, read), model->sizes_bytes[read]);
        if (random_below(seed, 8) == 0) {
            spw_frame_close(model->frame);
            assert_ok(spw_frame_open(model->program, NULL, &model->frame));
        }
    }
}

static void any_order_gives_the_lent_bytes_and_writes_nothing(void **state)
{
    static const char *const machines[] = {
        "device.kind=none host.size=256K",
        "device.kind=none host.size=700K disk.path=.",
        "device.kind=none host.size=4M",
        "device.kind=emulated device.size=300K host.size=0",
        "device.kind=emulated device.size=600K host.size=1M disk.path=.",
    };

    for (uint64_t number = 0; number < (SANITIZED ? 5 : 20); number++) {
        uint64_t seed = number;
        struct model model;

        declare(&model, &seed, true);
        start(&model, machines[number % SPW_COUNT(machines)]);
        play_at_random(&model, &seed);
        assert_int_equal(manager_number(model.manager, "disk_write.bytes"), 0);
        finish(&model);
    }
}

static void a_failed_read_can_be_repeated_and_a_changed_file_is_named(void **state)
{
    struct model model;

    declare(&model, &(uint64_t){1}, false);
    start(&model, "device.kind=none host.size=256K");
    assert_ok(spw_frame_begin(model.frame));
    disk_faults.read_error = EIO;
    assert_fails(use(&model, 1, PATIENCE_NS), -EIO, "cannot read 'w1'");
    disk_faults.read_error = 0;
    for (size_t i = 1; i < WEIGHT_COUNT; i++)
        assert_ok(use(&model, i, PATIENCE_NS));
    lender_flip(&model.lender, IN_FILE, model.lender.ranges[1].offset);
    assert_fails(use(&model, 1, PATIENCE_NS), -EBADMSG, model.lender.path);
    finish(&model);
}

static void only_lent_const_tensors_may_be_declared(void **state)
{
    spw_manager *manager = open_manager("device.kind=none host.size=1M disk.path=.");
    struct spw_tensor_info info = {sizeof info, "w", 100, .kind = SPW_TENSOR_CONST};
    char memory[100] = "";
    spw_program *program;
    spw_tensor weight;

    assert_ok(spw_program_create(&program));
    assert_ok(spw_program_add_tensor(program, &info, &weight));
    assert_fails(spw_program_record(program, manager, NULL), -EINVAL, "name 'w' in a step");
    struct spw_placement placement = {sizeof placement, SPW_RESIDENCE_ALWAYS, .memory = memory};
    assert_ok(spw_program_place(program, weight, &placement));
    assert_fails(spw_program_record(program, manager, NULL), -EINVAL, "has a residence");
    placement.residence = SPW_RESIDENCE_AUTO;
    assert_ok(spw_program_place(program, weight, &placement));
    assert_ok(spw_program_record(program, manager, NULL));
    spw_program_destroy(program);
    spw_manager_close(manager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_stream_by_plan_after_the_first_iteration),
        cmocka_unit_test(no_plan_is_begun_while_the_order_is_erratic),
        cmocka_unit_test(paging_keeps_what_is_used_again_and_again),
        cmocka_unit_test(any_order_gives_the_lent_bytes_and_writes_nothing),
        cmocka_unit_test(a_failed_read_can_be_repeated_and_a_changed_file_is_named),
        cmocka_unit_test(only_lent_const_tensors_may_be_declared),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
