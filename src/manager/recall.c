#include "manager/recall.h"

#include "base/numbers.h"
#include "base/thread.h"
#include "manager/tier_inside.h"

/* Turns count from 1, and never get this far. */
#define NO_TURN UINT64_MAX

/* One that was recalled in this turn and is still there could not be repaid in time. */
static bool is_recallable(const struct spw_tier_loan *loan, uint64_t turn)
{
    return loan->borrower && !loan->lease_count && loan->recalled_in_turn != turn;
}

static struct spw_tier_loan *loan_of(const struct spw_range *range)
{
    return range->is_taken ? (struct spw_tier_loan *)(uintptr_t)range->note : NULL;
}

static uint64_t lent_bytes_of(const struct spw_range *range)
{
    return loan_of(range) ? spw_range_bytes(range) : 0;
}

static uint64_t end_of(const struct spw_range *range)
{
    return spw_range_offset(range) + spw_range_bytes(range);
}

static bool is_obstacle(const struct spw_range *range, uint64_t turn)
{
    return range->is_taken && !(loan_of(range) && is_recallable(loan_of(range), turn));
}

static uint64_t recallable_bytes(const struct spw_tier_owner *owner, uint64_t turn)
{
    uint64_t size_bytes = 0;

    for (const struct spw_tier_loan *loan = owner->lending.loans; loan; loan = loan->after)
        size_bytes += is_recallable(loan, turn) ? loan->reservation.size_bytes : 0;
    return size_bytes;
}

uint64_t spw_claimable_bytes(const struct spw_tier_owner *owner)
{
    uint64_t largest_bytes = 0, run_bytes = 0;

    if (owner->tier == SPW_TIER_DEVICE || !owner->lending.loans)
        return spw_tier_free_bytes(owner) + recallable_bytes(owner, NO_TURN);
    for (const struct spw_range *range = owner->lowest; range; range = range->after) {
        run_bytes = is_obstacle(range, NO_TURN) ? 0 : run_bytes + spw_range_bytes(range);
        largest_bytes = spw_max(largest_bytes, run_bytes);
    }
    return largest_bytes;
}

/* Memory that borrowers are to leave. It is empty if that would not help. */
struct window {
    const char *memory;
    uint64_t size_bytes;
};

/* The lowest offset in this range at which the room may start, or else one past the range. */
static uint64_t first_start(const struct spw_tier_owner *owner, const struct spw_tier_claim *claim,
                            const struct spw_range *range)
{
    uint64_t start = spw_range_offset(range);

    if (claim->extended && range->before != claim->extended)
        return end_of(range);
    while (claim->region_alignment_bytes && start < end_of(range)) {
        start += -((uintptr_t)owner->arena + start) & (claim->region_alignment_bytes - 1);

        uint64_t piece_bytes =
            spw_device_bytes_to_edge(owner->device, (void *)((uintptr_t)owner->arena + start));
        if (piece_bytes >= claim->size_bytes)
            break;
        start += piece_bytes;
    }
    return start;
}

/* Slides over the arena. A loan costs all its bytes, however few of them are in the window. */
static struct window choose_on_host(struct spw_tier_owner *owner,
                                    const struct spw_tier_claim *claim)
{
    uint64_t turn = owner->lending.turn_count;
    uint64_t cost_bytes = 0, clear_from = 0, best_bytes = UINT64_MAX, best_start = 0;
    const struct spw_range *ahead = owner->lowest, *best = NULL;

    for (const struct spw_range *first = owner->lowest; first; first = first->after) {
        uint64_t start = first_start(owner, claim, first);
        bool is_inside = start < end_of(first) && claim->size_bytes <= owner->size_bytes - start;
        uint64_t end = is_inside ? start + claim->size_bytes : end_of(first);

        for (; ahead && spw_range_offset(ahead) < end; ahead = ahead->after) {
            cost_bytes += lent_bytes_of(ahead);
            clear_from = is_obstacle(ahead, turn) ? end_of(ahead) : clear_from;
        }
        if (is_inside && start >= clear_from && cost_bytes && cost_bytes < best_bytes) {
            best = first;
            best_start = start;
            best_bytes = cost_bytes;
        }
        cost_bytes -= lent_bytes_of(first);
    }
    if (!best)
        return (struct window){0};
    for (; best && spw_range_offset(best) < best_start + claim->size_bytes; best = best->after)
        if (loan_of(best))
            loan_of(best)->recalled_in_turn = turn;
    return (struct window){owner->arena + best_start, claim->size_bytes};
}

/* The smallest loan that is enough, or else the largest. */
static bool is_better(uint64_t size_bytes, uint64_t best_bytes, uint64_t short_bytes)
{
    return best_bytes < short_bytes ? size_bytes > best_bytes
                                    : size_bytes >= short_bytes && size_bytes < best_bytes;
}

/* If the budget has room but the GPU has none, there is no telling how much is short. */
static struct window choose_on_device(struct spw_tier_owner *owner,
                                      const struct spw_tier_claim *claim)
{
    uint64_t turn = owner->lending.turn_count, best_bytes = 0;
    uint64_t short_bytes = spw_max(spw_excess(claim->size_bytes, spw_tier_free_bytes(owner)), 1);
    struct spw_tier_loan *best = NULL;

    for (struct spw_tier_loan *loan = owner->lending.loans; loan; loan = loan->after)
        if (is_recallable(loan, turn) &&
            is_better(loan->reservation.size_bytes, best_bytes, short_bytes)) {
            best = loan;
            best_bytes = loan->reservation.size_bytes;
        }
    if (!best || recallable_bytes(owner, turn) < short_bytes)
        return (struct window){0};
    best->recalled_in_turn = turn;
    return (struct window){best->reservation.start.memory, best_bytes};
}

/* A recall whose time is up only does what needs no waiting, so it is always worth waiting for. */
static bool take_turn(struct spw_tier_owner *owner, const struct spw_tier_claim *claim)
{
    struct spw_loan_book *lending = &owner->lending;
    bool has_time = true;

    lending->pause_count++;
    while (lending->turn_holder && has_time) {
        bool ends_in_time =
            lending->turn_holder->deadline_ns <= spw_max(claim->deadline_ns, spw_now_ns());

        has_time = spw_wait_until(&lending->turn_ended, &owner->lock,
                                  ends_in_time ? SPW_FOREVER : claim->deadline_ns);
    }
    if (lending->turn_holder) {
        lending->pause_count--;
        return false;
    }
    lending->turn_holder = claim;
    lending->turn_count++;
    return true;
}

bool spw_claim_recall(struct spw_tier_owner *owner, const struct spw_tier_claim *claim, int status)
{
    bool is_on_device = owner->tier == SPW_TIER_DEVICE;

    if (!owner->lending.loans || !(status == -EAGAIN || (status == -ENOMEM && is_on_device)))
        return false;
    /* Room may come while it waits, so it tries again before it recalls. */
    if (owner->lending.turn_holder != claim)
        return take_turn(owner, claim);

    struct window window = (is_on_device ? choose_on_device : choose_on_host)(owner, claim);
    if (!window.size_bytes)
        return false;

    /* During a turn the list only gains heads. */
    struct spw_borrower *borrower = owner->lending.borrowers;
    pthread_mutex_unlock(&owner->lock);
    for (; borrower; borrower = borrower->next)
        borrower->recall(borrower, window.memory, window.size_bytes, claim->deadline_ns);
    pthread_mutex_lock(&owner->lock);
    return true;
}

void spw_claim_end(struct spw_tier_owner *owner, const struct spw_tier_claim *claim)
{
    struct spw_loan_book *lending = &owner->lending;

    if (lending->turn_holder != claim)
        return;
    lending->turn_holder = NULL;
    lending->pause_count--;
    pthread_cond_broadcast(&lending->turn_ended);
}
