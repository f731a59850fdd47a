/*
 * A replanner watches the step times and link speeds of a program. When they have drifted from what
 * its plan assumed, it plans again on a thread of its own, and offers the result if that simulates
 * clearly faster. Thread-safe.
 */
#ifndef SPW_REPLAN_REPLANNER_H
#define SPW_REPLAN_REPLANNER_H

#include "manager/manager.h"
#include "plan/schedule.h"

struct spw_replanner;

/*
 * `incumbent` is where the plan in force is kept, and is all zero while there is none. It may only
 * change while an offer stands. `machine` has the budgets, and the links that it was made for.
 */
int spw_replanner_open(struct spw_manager *manager, const struct spw_schedule *incumbent,
                       const struct spw_machine *machine, uint64_t drift_percent,
                       struct spw_replanner **replanner);

/* Cuts any planning short. */
void spw_replanner_close(struct spw_replanner *replanner);

/* False if it has no use for measurements. */
bool spw_replanner_listens(const struct spw_replanner *replanner);

/* After an iteration by the plan: takes its step times as spw_timings_take() does. */
void spw_replanner_report(struct spw_replanner *replanner, uint64_t *samples_ns);

/*
 * Has another graph planned, with its own durations, in place of any planning or offer. The graph
 * is read until its plan has failed, been declined or been replaced. Of the earlier commissions,
 * only `*still_read` may be read until then too. False if the replanner is frozen.
 */
bool spw_replanner_commission(struct spw_replanner *replanner, const struct spw_graph *graph,
                              const struct spw_graph **still_read);

/* Whether the latest commission has no plan, or has had it declined. */
bool spw_replanner_has_failed(struct spw_replanner *replanner);

/* Nobody needs that plan any more, so its failure is none of spw_replanner_await(). */
void spw_replanner_excuse(struct spw_replanner *replanner);

/* NULL unless an offer stands. It is then the caller's to change, until one of the next two. */
struct spw_schedule *spw_replanner_offer(struct spw_replanner *replanner);

/* The offer has become the incumbent, and what was that has taken its place. */
void spw_replanner_accept(struct spw_replanner *replanner);

/* With `budget_bytes`, later plans keep within those. This thread's message says why. */
void spw_replanner_decline(struct spw_replanner *replanner, int status,
                           const uint64_t *budget_bytes);

/* Plans at once if there is any drift, and waits for it. It may then stop planning for good. */
int spw_replanner_await(struct spw_replanner *replanner, bool freezes, uint64_t deadline_ns);

/* Copies out the time of each of the incumbent's steps. */
void spw_replanner_copy_times(struct spw_replanner *replanner, uint64_t *step_ns);

struct spw_replanning_counts {
    uint64_t attempts; /* at a plan, in the background */
    uint64_t replans;  /* adopted in place of another */
    bool is_frozen;
};

struct spw_replanning_counts spw_replanner_counts(struct spw_replanner *replanner);

#endif
