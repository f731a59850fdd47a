/* A borrower that keeps nothing in its loans, and repays them as it is told to. */
#ifndef TESTS_MANAGER_BORROWER_H
#define TESTS_MANAGER_BORROWER_H

#include "manager/loans.h"

enum { MOST_LOANS = 64 };

struct fake_loan {
    struct spw_tier_loan loan;
    enum { REPAID_AT_ONCE, REPAID_GIVEN_TIME, NEVER_REPAID } manner;
};

struct fake_borrower {
    struct spw_borrower borrower;
    struct spw_tier_owner *owner;
    pthread_mutex_t lock; /* guards the rest */
    struct fake_loan loans[MOST_LOANS];
    unsigned recall_count;
    void (*after_recall)(void); /* optional; runs without that lock */
};

void borrower_open(struct fake_borrower *fake, struct spw_tier_owner *owner);
void borrower_repay_all(struct fake_borrower *fake);
void borrower_close(struct fake_borrower *fake);

/* Takes the first free place in `loans`. NULL if the tier does not lend that much. */
struct fake_loan *borrow(struct fake_borrower *fake, uint64_t size_bytes);

/* Borrows until the tier lends no more. */
void borrow_all(struct fake_borrower *fake, uint64_t each_bytes);

void repay(struct fake_borrower *fake, size_t index);

/* A bit for each place that has a loan, the first lowest. */
uint64_t open_loans(struct fake_borrower *fake);

#endif
