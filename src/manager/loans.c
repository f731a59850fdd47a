#include "manager/loans.h"

#include "manager/tier_inside.h"

void spw_tier_add_borrower(struct spw_tier_owner *owner, struct spw_borrower *borrower)
{
    pthread_mutex_lock(&owner->lock);
    borrower->next = owner->lending.borrowers;
    owner->lending.borrowers = borrower;
    pthread_mutex_unlock(&owner->lock);
}

void spw_tier_remove_borrower(struct spw_tier_owner *owner, struct spw_borrower *borrower)
{
    struct spw_loan_book *lending = &owner->lending;
    struct spw_borrower **link = &lending->borrowers;

    pthread_mutex_lock(&owner->lock);
    while (lending->turn_holder)
        pthread_cond_wait(&lending->turn_ended, &owner->lock);
    while (*link != borrower)
        link = &(*link)->next;
    *link = borrower->next;
    for (struct spw_tier_loan *loan = lending->loans; loan; loan = loan->after)
        if (loan->borrower == borrower)
            loan->borrower = NULL;
    pthread_mutex_unlock(&owner->lock);
}

static void enter_loan(struct spw_tier_owner *owner, struct spw_borrower *borrower,
                       struct spw_tier_loan *loan)
{
    struct spw_loan_book *lending = &owner->lending;

    loan->lease_count = 0;
    loan->borrower = borrower;
    loan->recalled_in_turn = 0;
    loan->before = NULL;
    loan->after = lending->loans;
    if (loan->after)
        loan->after->before = loan;
    lending->loans = loan;
    lending->borrowed_bytes += loan->reservation.size_bytes;
    if (owner->tier == SPW_TIER_HOST)
        spw_tier_range_of(owner, &loan->reservation)->note = (uintptr_t)loan;
}

int spw_tier_lend(struct spw_tier_owner *owner, struct spw_borrower *borrower,
                  const struct spw_region_request *request, struct spw_tier_loan *loan)
{
    loan->reservation = (struct spw_reservation){.start.tier = owner->tier};
    pthread_mutex_lock(&owner->lock);
    int status = owner->lending.pause_count
                     ? -EAGAIN
                     : spw_tier_take_region(owner, request, 1, &loan->reservation);
    if (!status)
        enter_loan(owner, borrower, loan);
    pthread_mutex_unlock(&owner->lock);
    return status;
}

void spw_tier_repay(struct spw_tier_owner *owner, struct spw_tier_loan *loan)
{
    pthread_mutex_lock(&owner->lock);
    *(loan->before ? &loan->before->after : &owner->lending.loans) = loan->after;
    if (loan->after)
        loan->after->before = loan->before;
    owner->lending.borrowed_bytes -= loan->reservation.size_bytes;
    if (owner->tier == SPW_TIER_HOST)
        spw_tier_range_of(owner, &loan->reservation)->note = 0;
    spw_tier_put_back(owner, &loan->reservation);
    pthread_mutex_unlock(&owner->lock);
}

void spw_tier_pause_lending(struct spw_tier_owner *owner)
{
    pthread_mutex_lock(&owner->lock);
    owner->lending.pause_count++;
    pthread_mutex_unlock(&owner->lock);
}

void spw_tier_resume_lending(struct spw_tier_owner *owner)
{
    pthread_mutex_lock(&owner->lock);
    owner->lending.pause_count--;
    pthread_mutex_unlock(&owner->lock);
}
