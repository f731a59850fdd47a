/*
 * A recorder runs a program that records, and its one frame. The tensors are either with the
 * executor, where the plan says, or in the inventory, from which steps page them in on demand. Each
 * iteration starts by the plan if that is likely to pay, and leaves it at the first step that
 * differs.
 */
#ifndef SPW_RUNTIME_RECORDER_H
#define SPW_RUNTIME_RECORDER_H

#include "page/demand.h"
#include "plan/extents.h"
#include "record/script.h"
#include "runtime/program.h"
#include "runtime/timekeeper.h"

struct spw_recorder {
    struct spw_program *program;
    struct spw_budget budgets[SPW_TIERS]; /* to explain a step that does not fit */
    struct spw_journal journal;
    struct spw_inventory inventory;
    bool has_stock; /* the inventory has the tensors */
    SPW_ARRAY(struct spw_demand) demands;
    struct spw_stock **stocks; /* by tensor of a script, while that takes them over */
    struct spw_migration migration;

    /* These two change under the program's plan lock. */
    struct spw_script *script;    /* of the plan in force */
    struct spw_script *draft;     /* a later one, which has been handed to the replanner */
    struct spw_script *overtaken; /* a draft before that, which the replanner may still read */
    uint64_t miss_count;          /* iterations in a row on demand, since the latest of either */
    unsigned unproven_count;      /* drafts since an iteration last went by a plan */
    uint64_t stray_count;         /* iterations in a row that soon left the latest script's order */
    _Atomic uint64_t iterations, demand_iterations, departures;

    /* The frame's. */
    atomic_bool has_frame;
    struct spw_lane lane;
    struct spw_executor *executor;
    struct spw_timekeeper timekeeper;
    struct spw_fence uploads;       /* after the latest from the caller's memory */
    bool is_launched;               /* the iteration goes by the plan so far */
    enum spw_verdict verdict;       /* on the step at which it stopped doing so */
    enum spw_verdict draft_verdict; /* the same, had it gone by the draft */
    uint32_t steps_in_order;        /* from the start, as the latest script has them */
};

/* The program has its estate and its replanner. */
int spw_recorder_open(struct spw_program *program, const struct spw_budget budgets[SPW_TIERS],
                      struct spw_recorder **recorder);

/* The replanner has been closed, and the frame. */
void spw_recorder_close(struct spw_recorder *recorder);

int spw_recorder_write_trace(struct spw_recorder *recorder, const char *path);
void spw_recorder_add_stats(struct spw_recorder *recorder, spw_stats *stats);

/* As the frame's calls of the same names. The frame has checked that each is in order. */
int spw_recorder_open_frame(struct spw_recorder *recorder, void *stream);
void spw_recorder_close_frame(struct spw_recorder *recorder);
void spw_recorder_begin(struct spw_recorder *recorder);
int spw_recorder_end(struct spw_recorder *recorder, uint64_t deadline_ns);
int spw_recorder_abandon(struct spw_recorder *recorder, uint64_t deadline_ns);

int spw_recorder_begin_step(struct spw_recorder *recorder, struct spw_operand *operands,
                            size_t count, uint64_t timeout_ns);
int spw_recorder_end_step(struct spw_recorder *recorder);
void *spw_recorder_data(struct spw_recorder *recorder, spw_tensor tensor);
int spw_recorder_list_extents(const struct spw_recorder *recorder, struct spw_extents *extents);

int spw_recorder_read(struct spw_recorder *recorder, spw_tensor tensor, uint64_t offset_bytes,
                      char *data, uint64_t size_bytes, uint64_t deadline_ns);

/* Before a step that is drafted: leaves the iteration launched, or the inventory with its stock. */
int spw_recorder_set_course(struct spw_recorder *recorder, uint64_t deadline_ns);

/* Before a step is committed: notes how it compares with scripts that it does not go by. */
void spw_recorder_compare_step(struct spw_recorder *recorder);

/* Has the inventory take the tensors over, and counts that as a departure. */
int spw_recorder_depart(struct spw_recorder *recorder, enum spw_verdict verdict,
                        uint64_t deadline_ns);

/* After an iteration on demand: has it planned, if that is called for. A failure only delays it. */
void spw_recorder_review(struct spw_recorder *recorder);

/* After an iteration by the plan: forgets the misses, and any draft that could not be planned. */
void spw_recorder_approve(struct spw_recorder *recorder);

/* Where the executor stands, once it is at rest. */
struct spw_standstill spw_recorder_standstill(const struct spw_recorder *recorder);

/* It has no bytes yet, but for any that the caller has lent. */
int spw_recorder_create_stock(struct spw_recorder *recorder, struct spw_body *body,
                              uint64_t size_bytes);

/* Adds a demand for the body at this size, and gives it a stock if it has none. */
int spw_recorder_demand(struct spw_recorder *recorder, struct spw_body *body, uint64_t size_bytes,
                        bool writes);

/* Meets the demands. */
int spw_recorder_page_in(struct spw_recorder *recorder, uint64_t deadline_ns);

#endif
