#include "manager/borrower.h"

#include "base/thread.h"

static bool meets(const struct spw_reservation *loaned, const char *memory, uint64_t size_bytes)
{
    uintptr_t start = (uintptr_t)loaned->start.memory, other = (uintptr_t)memory;

    return loaned->size_bytes && start < other + size_bytes && other < start + loaned->size_bytes;
}

static void recall(struct spw_borrower *borrower, const char *memory, uint64_t size_bytes,
                   uint64_t deadline_ns)
{
    struct fake_borrower *fake = SPW_CONTAINER(borrower, struct fake_borrower, borrower);
    bool has_time = deadline_ns > spw_now_ns();

    pthread_mutex_lock(&fake->lock);
    fake->recall_count++;
    for (struct fake_loan *held = fake->loans; held < fake->loans + MOST_LOANS; held++)
        if (meets(&held->loan.reservation, memory, size_bytes) && !held->loan.lease_count &&
            (held->manner == REPAID_AT_ONCE || (held->manner == REPAID_GIVEN_TIME && has_time)))
            spw_tier_repay(fake->owner, &held->loan);
    pthread_mutex_unlock(&fake->lock);
    if (fake->after_recall)
        fake->after_recall();
}

void borrower_open(struct fake_borrower *fake, struct spw_tier_owner *owner)
{
    *fake = (struct fake_borrower){
        .borrower.recall = recall, .owner = owner, .lock = PTHREAD_MUTEX_INITIALIZER};
    spw_tier_add_borrower(owner, &fake->borrower);
}

void borrower_repay_all(struct fake_borrower *fake)
{
    for (size_t i = 0; i < MOST_LOANS; i++)
        repay(fake, i);
}

void borrower_close(struct fake_borrower *fake)
{
    spw_tier_remove_borrower(fake->owner, &fake->borrower);
    borrower_repay_all(fake);
}

struct fake_loan *borrow(struct fake_borrower *fake, uint64_t size_bytes)
{
    struct spw_region_request request = {size_bytes, SPW_SECTOR_BYTES, size_bytes, size_bytes};
    struct fake_loan *held = fake->loans;

    pthread_mutex_lock(&fake->lock);
    while (held < fake->loans + MOST_LOANS && held->loan.reservation.size_bytes)
        held++;
    if (held == fake->loans + MOST_LOANS ||
        spw_tier_lend(fake->owner, &fake->borrower, &request, &held->loan))
        held = NULL;
    else
        held->manner = REPAID_AT_ONCE;
    pthread_mutex_unlock(&fake->lock);
    return held;
}

void borrow_all(struct fake_borrower *fake, uint64_t each_bytes)
{
    while (borrow(fake, each_bytes))
        continue;
}

void repay(struct fake_borrower *fake, size_t index)
{
    pthread_mutex_lock(&fake->lock);
    if (fake->loans[index].loan.reservation.size_bytes)
        spw_tier_repay(fake->owner, &fake->loans[index].loan);
    pthread_mutex_unlock(&fake->lock);
}

uint64_t open_loans(struct fake_borrower *fake)
{
    uint64_t bits = 0;

    pthread_mutex_lock(&fake->lock);
    for (size_t i = 0; i < MOST_LOANS; i++)
        bits |= (uint64_t)(fake->loans[i].loan.reservation.size_bytes != 0) << i;
    pthread_mutex_unlock(&fake->lock);
    return bits;
}
