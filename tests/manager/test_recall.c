/* Which loans are recalled. */
#include "manager/borrower.h"
#include "manager/manager.h"
#include "support/rig.h"

#if SPW_WITH_CUDA
#include "fake_cuda/fake_cuda.h"
#endif

#define UNIT_BYTES (256 * SPW_KIB)

enum { UNITS = 32 };

static spw_manager *manager;
static struct spw_tier_owner *owner;
static struct fake_borrower fake;

static void open_tier(enum spw_tier tier, const char *settings)
{
    manager = open_manager("%s", settings);
    owner = &manager->tiers[tier];
    borrower_open(&fake, owner);
}

static int close_tier(void **state)
{
    borrower_close(&fake);
    spw_manager_close(manager);
    return 0;
}

static uint64_t borrowed_bytes(void)
{
    return spw_tier_usage(owner).borrowed_bytes;
}

/* Fills the arena with loans, and then has some leased and some repaid. */
static void scatter_loans(uint64_t *seed)
{
    borrower_repay_all(&fake);
    while (borrowed_bytes() < owner->size_bytes)
        borrow(&fake, (1 + random_below(seed, 4)) * UNIT_BYTES);
    for (size_t i = 0; i < MOST_LOANS; i++) {
        fake.loans[i].loan.lease_count = !random_below(seed, 8);
        if (!random_below(seed, 4))
            repay(&fake, i);
    }
}

/* The bytes of the loans that meet this part of the arena, or UINT64_MAX if one is leased. */
static uint64_t cost_of(const char *start, uint64_t size_bytes)
{
    uint64_t cost_bytes = 0;

    for (size_t i = 0; i < MOST_LOANS; i++) {
        const struct spw_tier_loan *loan = &fake.loans[i].loan;
        const char *memory = loan->reservation.start.memory;

        if (!loan->reservation.size_bytes || memory >= start + size_bytes ||
            memory + loan->reservation.size_bytes <= start)
            continue;
        if (loan->lease_count)
            return UINT64_MAX;
        cost_bytes += loan->reservation.size_bytes;
    }
    return cost_bytes;
}

/* An alignment of 0 stands for a plain reservation, which may span pieces. */
static uint64_t least_cost(uint64_t size_bytes, uint64_t alignment_bytes)
{
    uint64_t least_bytes = UINT64_MAX;

    for (uint64_t offset = 0; offset + size_bytes <= owner->size_bytes; offset += UNIT_BYTES) {
        const char *start = owner->arena + offset;

        if (!alignment_bytes || ((uintptr_t)start % alignment_bytes == 0 &&
                                 spw_device_bytes_to_edge(manager->device, start) >= size_bytes))
            least_bytes = spw_min(least_bytes, cost_of(start, size_bytes));
    }
    return least_bytes;
}

static void compare_with_brute_force(void)
{
    uint64_t seed = 1;

    for (int round = 0; round < (SANITIZED ? 500 : 3000); round++) {
        uint64_t size_bytes = (1 + random_below(&seed, 1 + round % UNITS)) * UNIT_BYTES;
        uint64_t alignment_bytes = round % 3 ? UNIT_BYTES << random_below(&seed, 4) : 0;
        struct spw_region_request request = {size_bytes, alignment_bytes, size_bytes, size_bytes};
        struct spw_reservation taken;

        scatter_loans(&seed);
        assert_int_equal(spw_tier_usage(owner).available_bytes >= size_bytes,
                         least_cost(size_bytes, 0) != UINT64_MAX);

        uint64_t before_bytes = borrowed_bytes(),
                 cost_bytes = least_cost(size_bytes, alignment_bytes);
        int status = alignment_bytes ? spw_tier_claim_region(owner, &request, 0, &taken)
                                     : spw_tier_reserve(owner, size_bytes, &taken);
        assert_int_equal(status, cost_bytes == UINT64_MAX ? -EAGAIN : 0);
        assert_int_equal(before_bytes - borrowed_bytes(), status ? 0 : cost_bytes);
        assert_true(status || !cost_of(taken.start.memory, size_bytes));
        spw_tier_release(owner, &taken);
    }
}

static void the_host_gives_the_window_that_costs_least(void **state)
{
    open_tier(SPW_TIER_HOST, "device.kind=none host.size=8M");
    compare_with_brute_force();
}

static void a_reservation_grows_into_the_loans_right_after_it(void **state)
{
    struct spw_reservation grounds;

    open_tier(SPW_TIER_HOST, "device.kind=none host.size=8M");
    assert_non_null(borrow(&fake, SPW_MIB));
    assert_ok(spw_tier_reserve(owner, SPW_MIB, &grounds));
    borrow_all(&fake, SPW_MIB);
    fake.loans[1].manner = REPAID_GIVEN_TIME;
    fake.loans[3].loan.lease_count = 1;

    assert_fails(spw_tier_extend(owner, &grounds, 3 * SPW_MIB, SPW_FOREVER), -EAGAIN, "after");
    assert_int_equal(spw_tier_extend(owner, &grounds, SPW_MIB, 0), -EAGAIN);
    assert_int_equal(open_loans(&fake), 0x7f);
    assert_ok(spw_tier_extend(owner, &grounds, SPW_MIB + 4096, SPW_FOREVER));
    assert_int_equal(open_loans(&fake), 0x79);
    assert_int_equal(spw_tier_usage(owner).reserved_bytes, 2 * SPW_MIB + 4096);
    spw_tier_release(owner, &grounds);
}

static void the_device_gives_as_few_loans_as_will_do(void **state)
{
    static const struct {
        uint64_t units, loans_left;
    } cases[] = {{1, 0xf}, {2, 0xe}, {3, 0xd}, {4, 0xb}, {9, 0x7}, {11, 0x5}, {16, 0x0}};
    struct spw_reservation taken;

    open_tier(SPW_TIER_DEVICE, "device.kind=emulated device.size=4M host.size=0");
    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        borrower_repay_all(&fake);
        for (uint64_t units = 1; units <= 8; units *= 2)
            assert_non_null(borrow(&fake, units * UNIT_BYTES));
        assert_ok(spw_tier_reserve(owner, cases[i].units * UNIT_BYTES, &taken));
        assert_int_equal(open_loans(&fake), cases[i].loans_left);
        spw_tier_release(owner, &taken);
    }
}

static void a_held_output_takes_the_place_of_a_loan(void **state)
{
    spw_program *program = make_program("tensor y 100000 output\nstep s 0 w=y\n");
    spw_output *output;
    spw_frame *frame;

    open_tier(SPW_TIER_HOST, "device.kind=emulated device.size=1M host.size=4M");
    assert_ok(spw_program_plan(program, manager, NULL));
    borrow_all(&fake, SPW_MIB);
    assert_ok(spw_frame_open(program, NULL, &frame));
    assert_ok(spw_frame_begin(frame));
    assert_ok(spw_step_begin(frame, PATIENCE_NS));
    assert_ok(spw_step_end(frame));
    assert_ok(spw_frame_end(frame, PATIENCE_NS));
    assert_ok(spw_output_hold(frame, tensor_named(program, "y"), PATIENCE_NS, &output));
    assert_int_equal(borrowed_bytes(), 3 * SPW_MIB);
    assert_int_equal(manager_number(manager, "host.reserved_bytes"), 25 * SPW_SECTOR_BYTES);
    spw_output_release(output, NULL);
    spw_frame_close(frame);
    spw_program_destroy(program);
}

#if SPW_WITH_CUDA
static void a_region_is_recalled_within_one_registered_piece(void **state)
{
    fake_cuda_reset(&(struct fake_cuda_machine){.max_registration_bytes = 2 * SPW_MIB});
    open_tier(SPW_TIER_HOST, "device.kind=cuda device.size=1M host.size=8M");
    assert_int_equal(manager_number(manager, "host.registered_pieces"), 4);
    compare_with_brute_force();
}

static void loans_are_recalled_when_the_gpu_is_fuller_than_the_budget(void **state)
{
    struct spw_reservation taken;
    void *theirs;

    fake_cuda_reset(&(struct fake_cuda_machine){.memory_bytes = 64 * SPW_MIB});
    open_tier(SPW_TIER_DEVICE, "device.kind=cuda device.size=60M host.size=0");
    for (int i = 0; i < 3; i++)
        assert_non_null(borrow(&fake, 10 * SPW_MIB));
    assert_int_equal(cudaMalloc(&theirs, 24 * SPW_MIB), cudaSuccess);
    assert_ok(spw_tier_reserve(owner, 12 * SPW_MIB, &taken));
    assert_int_equal(borrowed_bytes(), 20 * SPW_MIB);
    spw_tier_release(owner, &taken);
    cudaFree(theirs);
}
#endif

#define RECALL_TEST(name) cmocka_unit_test_teardown(name, close_tier)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RECALL_TEST(the_host_gives_the_window_that_costs_least),
        RECALL_TEST(a_reservation_grows_into_the_loans_right_after_it),
        RECALL_TEST(the_device_gives_as_few_loans_as_will_do),
        RECALL_TEST(a_held_output_takes_the_place_of_a_loan),
#if SPW_WITH_CUDA
        RECALL_TEST(a_region_is_recalled_within_one_registered_piece),
        RECALL_TEST(loans_are_recalled_when_the_gpu_is_fuller_than_the_budget),
#endif
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
