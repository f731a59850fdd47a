#include "swap/baseline.h"

#include <stdlib.h>

#include "base/thread.h"

struct tally {
    struct latencies latencies;
    uint64_t elapsed_ns, cpu_ns;
};

static bool is_over(const struct trial *trial, const struct tally *tally)
{
    return (trial->total_bytes &&
            tally->latencies.count * trial->block_bytes >= trial->total_bytes) ||
           (trial->time_ns && tally->elapsed_ns >= trial->time_ns);
}

static int run_pass(struct copier *copier, const struct trial *trial, struct tally *tally)
{
    int status = copier->begin_pass ? copier->begin_pass(copier) : 0;
    uint64_t cpu_before_ns = trial_cpu_ns(), before_ns = spw_now_ns();

    for (uint64_t slot = 0; !status && slot < copier->slot_count && !is_over(trial, tally);
         slot++) {
        status = copier->copy(copier, slot);
        uint64_t now_ns = spw_now_ns();

        latencies_add(&tally->latencies, now_ns - before_ns);
        tally->elapsed_ns += now_ns - before_ns;
        before_ns = now_ns;
    }
    tally->cpu_ns += trial_cpu_ns() - cpu_before_ns;
    return status;
}

int baseline_run(struct copier *copier, const struct trial *trial, struct trial_result *result)
{
    struct tally *tally = spw_allocate(1, sizeof *tally);
    int status = 0;

    if (!tally)
        return -ENOMEM;
    while (!status && !is_over(trial, tally))
        status = run_pass(copier, trial, tally);
    *result = (struct trial_result){
        .forth = trial_figures_of(&tally->latencies, trial->block_bytes, tally->elapsed_ns)};
    result->forth.in_flight = 1;
    result->cpu_s_per_gb = (double)tally->cpu_ns / (double)spw_max(result->forth.moved_bytes, 1);
    free(tally);
    return status;
}
