/* Programs and pools take what a borrower has, on each kind of memory. */
#include <semaphore.h>

#include "manager/borrower.h"
#include "manager/manager.h"
#include "pool/pool_rig.h"

enum { LOAN_COUNT = 8 };

static const char three_mib[] = "tensor a 3145728 temp\nstep s 0 w=a\n";

static struct fake_borrower fake;
static struct spw_tier_owner *owner;

/* A tier of 8 MiB, all of it lent, by the MiB. */
static int lend_all(void **state)
{
    open_pool(LOAN_COUNT * SPW_MIB, "");
    owner = &manager->tiers[site == ON_HOST ? SPW_TIER_HOST : SPW_TIER_DEVICE];
    borrower_open(&fake, owner);
    borrow_all(&fake, SPW_MIB);
    return 0;
}

static int repay_all(void **state)
{
    borrower_close(&fake);
    assert_int_equal(spw_tier_usage(owner).borrowed_bytes, 0);
    return close_pool(state);
}

static uint64_t lent_mib(void)
{
    return manager_number(manager,
                          site == ON_HOST ? "host.borrowed_bytes" : "device.borrowed_bytes") /
           SPW_MIB;
}

static void set_manner(int manner)
{
    for (size_t i = 0; i < LOAN_COUNT; i++)
        fake.loans[i].manner = manner;
}

static void a_program_recalls_what_it_reserves_and_no_more(void **state)
{
    spw_program *program = make_program(three_mib);

    assert_int_equal(lent_mib(), 8);
    assert_int_equal(tier_reserved_bytes(), 0);
    assert_int_equal(spw_tier_usage(owner).available_bytes, 8 * SPW_MIB);
    set_manner(REPAID_GIVEN_TIME);
    assert_ok(spw_program_plan(program, manager, NULL));
    assert_int_equal(lent_mib(), 5);
    assert_null(borrow(&fake, SPW_MIB));
    spw_program_destroy(program);
    borrow_all(&fake, SPW_MIB);
    assert_int_equal(lent_mib(), 8);
}

static void leased_loans_are_not_free_and_never_asked_for(void **state)
{
    spw_program *program = make_program(three_mib);

    for (size_t i = 2; i < LOAN_COUNT; i++)
        fake.loans[i].loan.lease_count = 1;
    assert_int_equal(spw_tier_usage(owner).available_bytes, 2 * SPW_MIB);
    assert_int_equal(spw_program_plan(program, manager, NULL), -EAGAIN);
    assert_int_equal(try_size(3 * SPW_MIB, NULL), -ETIMEDOUT);
    assert_contains(last_logged, "KV caches have 8 MiB of the tier");
    assert_int_equal(fake.recall_count, 0);
    assert_ok(try_size(2 * SPW_MIB, NULL));
    assert_int_equal(open_loans(&fake), 0xfc);
    spw_program_destroy(program);
}

static void lease_everything(void)
{
    for (size_t i = 0; i < LOAN_COUNT; i++)
        fake.loans[i].loan.lease_count = 1;
}

static void a_lease_that_comes_after_planning_means_later(void **state)
{
    spw_program *program = make_program(three_mib);

    set_manner(NEVER_REPAID);
    fake.after_recall = lease_everything;
    assert_fails(spw_program_plan(program, manager, NULL), -EAGAIN, "caches hold 8 MiB");
    assert_int_equal(fake.recall_count, 1);
    assert_int_equal(tier_reserved_bytes(), 0);
    spw_program_destroy(program);
}

static void a_pool_recalls_one_loan_for_many_small_blocks(void **state)
{
    for (int i = 0; i < 100; i++)
        allocate(1000, NULL);
    assert_int_equal(lent_mib(), 7);
}

static void a_pool_fits_as_many_blocks_as_with_no_borrower(void **state)
{
    for (int i = 0; i < 7; i++)
        allocate(SPW_MIB + 100 * SPW_KIB, NULL);
    assert_int_equal(lent_mib(), 0);
}

static void a_block_gets_its_alignment(void **state)
{
    char *block = allocate(SPW_MIB, REQUEST(.alignment_bytes = 2 * SPW_MIB));

    assert_int_equal((uintptr_t)block % (2 * SPW_MIB), 0);
    assert_int_equal(lent_mib(), site == ON_HOST ? 7 : 5);
}

static void with_no_time_it_takes_the_loans_that_can_go_at_once(void **state)
{
    set_manner(REPAID_GIVEN_TIME);
    fake.loans[4].manner = REPAID_AT_ONCE;
    allocate(SPW_MIB, NULL);
    assert_int_equal(open_loans(&fake), 0xef);
    assert_int_equal(try_size(SPW_MIB, NULL), -ETIMEDOUT);
    assert_ok(try_size(SPW_MIB, REQUEST(.timeout_ns = PATIENCE_NS)));
    assert_int_equal(lent_mib(), 6);
}

static void borrow_again(void)
{
    borrow_all(&fake, SPW_MIB);
}

static void what_is_recalled_cannot_be_borrowed_again_first(void **state)
{
    fake.after_recall = borrow_again;
    assert_ok(try_size(8 * SPW_MIB, NULL));
}

static void nothing_is_lent_while_a_pool_waits(void **state)
{
    struct waiter waiter = {.size_bytes = 2 * SPW_MIB};

    lease_everything();
    queue_waiter(&waiter);
    repay(&fake, 0);
    assert_null(borrow(&fake, SPW_MIB));
    fake.loans[1].loan.lease_count = 0;
    assert_non_null(served_block(&waiter));
    repay(&fake, 2);
    assert_non_null(borrow(&fake, SPW_MIB));
}

static sem_t recall_began, recall_may_end;

static void linger(void)
{
    sem_post(&recall_began);
    sem_wait(&recall_may_end);
}

static void a_slow_recall_holds_up_nobody_beyond_their_timeout(void **state)
{
    struct waiter waiter = {.size_bytes = SPW_MIB};
    char *held = allocate(SPW_MIB, NULL);

    sem_init(&recall_began, 0, 0);
    sem_init(&recall_may_end, 0, 0);
    fake.after_recall = linger;
    start_waiter(&waiter);
    sem_wait(&recall_began);
    assert_int_equal(try_size(4 * SPW_MIB, NULL), -ETIMEDOUT);
    assert_ok(spw_pool_free(pool, held));
    assert_int_equal(lent_mib(), 6);
    sem_post(&recall_may_end);
    assert_non_null(served_block(&waiter));
}

static void a_removed_borrower_is_left_alone_and_the_others_are_not(void **state)
{
    static struct fake_borrower gone;

    borrower_open(&gone, owner);
    repay(&fake, 0);
    assert_non_null(borrow(&gone, SPW_MIB));
    spw_tier_remove_borrower(owner, &gone.borrower);
    assert_int_equal(spw_tier_usage(owner).available_bytes, 7 * SPW_MIB);
    assert_ok(try_size(7 * SPW_MIB, NULL));
    assert_int_equal(gone.recall_count, 0);
    borrower_repay_all(&gone);
}

/* With no timeout to spare, each of these depends on loans counting as free. */
static void *claim_and_give_back(void *failure_count)
{
    for (int round = 0; round < (SANITIZED ? 20 : 100); round++) {
        struct spw_reservation reservation;

        *(int *)failure_count += spw_tier_reserve_by(owner, SPW_MIB, 0, &reservation) != 0;
        spw_tier_release(owner, &reservation);
        borrow_again();
    }
    return NULL;
}

static void threads_that_recall_together_all_get_their_room(void **state)
{
    pthread_t threads[3];
    int failure_counts[SPW_COUNT(threads)] = {0};

    for (size_t i = 0; i < SPW_COUNT(threads); i++)
        assert_ok(pthread_create(&threads[i], NULL, claim_and_give_back, &failure_counts[i]));
    for (size_t i = 0; i < SPW_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < SPW_COUNT(threads); i++)
        assert_int_equal(failure_counts[i], 0);
}

#define LOAN_TEST(name) cmocka_unit_test_setup_teardown(name, lend_all, repay_all)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOAN_TEST(a_program_recalls_what_it_reserves_and_no_more),
        LOAN_TEST(leased_loans_are_not_free_and_never_asked_for),
        LOAN_TEST(a_lease_that_comes_after_planning_means_later),
        LOAN_TEST(a_pool_recalls_one_loan_for_many_small_blocks),
        LOAN_TEST(a_pool_fits_as_many_blocks_as_with_no_borrower),
        LOAN_TEST(a_block_gets_its_alignment),
        LOAN_TEST(with_no_time_it_takes_the_loans_that_can_go_at_once),
        LOAN_TEST(what_is_recalled_cannot_be_borrowed_again_first),
        LOAN_TEST(nothing_is_lent_while_a_pool_waits),
        LOAN_TEST(a_slow_recall_holds_up_nobody_beyond_their_timeout),
        LOAN_TEST(a_removed_borrower_is_left_alone_and_the_others_are_not),
        LOAN_TEST(threads_that_recall_together_all_get_their_room),
    };

    return run_on_each_site(tests, SPW_COUNT(tests));
}
