#include "tune/search.h"

#include <errno.h>
#include <math.h>

#include "base/numbers.h"
#include "base/random.h"

/* Twice the CPU time has to buy 4% more speed, and twice the staging 1%. */
#define CPU_WEIGHT 0.0566
#define STAGING_WEIGHT 0.0144

/* What makes leaving the defaults worthwhile: more speed, or less CPU at next to no loss. */
#define LEAST_SPEED_GAIN 0.03
#define LEAST_CPU_GAIN 0.15
#define MOST_SPEED_LOSS 0.02

enum { MOST_ROUNDS_PER_CUT = 4, MOST_ROUNDS = 6 * MOST_ROUNDS_PER_CUT, RACES = 3 };

_Static_assert(MOST_RIVALS <= 1 << MOST_ROUNDS / MOST_ROUNDS_PER_CUT, "halving needs more rounds");

struct search {
    const struct instruments *instruments;
    struct outcome *outcome;
    struct spw_random random;
    uint64_t usual_ns, longest_ns; /* of recent measurements */
    bool has_rivals, has_raced;
    struct tuning tried[RACES * MOST_RIVALS];
};

struct runner {
    struct tuning tuning;
    double merits[MOST_ROUNDS];
    double score;
};

struct race {
    const char *stage;
    uint64_t deadline_ns;
    struct runner runners[MOST_RIVALS];
    size_t count, round_count;
};

static uint64_t now_ns(const struct search *search)
{
    return search->instruments->now_ns(search->instruments->context);
}

/* How many measurements still fit, if one of them is among the slow ones. */
static uint64_t affordable(const struct search *search, uint64_t deadline_ns)
{
    uint64_t left_ns = spw_excess(deadline_ns, now_ns(search));

    if (left_ns < search->longest_ns)
        return 0;
    return 1 + (left_ns - search->longest_ns) / spw_max(search->usual_ns, 1);
}

static void count_trial(struct search *search, const struct tuning *tuning)
{
    struct outcome *outcome = search->outcome;

    outcome->trial_count++;
    for (size_t i = 0; i < outcome->tuning_count; i++)
        if (tunings_equal(&search->tried[i], tuning))
            return;
    search->tried[outcome->tuning_count++] = *tuning;
}

static int measure(struct search *search, const char *stage, const struct tuning *tuning,
                   struct sample *sample)
{
    uint64_t start_ns = now_ns(search);
    int status = search->instruments->measure(search->instruments->context, stage, tuning, sample);
    if (status)
        return status;

    uint64_t took_ns = now_ns(search) - start_ns;
    search->usual_ns =
        search->outcome->trial_count ? (3 * search->usual_ns + took_ns) / 4 : took_ns;
    search->longest_ns = spw_max(took_ns, (3 * search->longest_ns + search->usual_ns) / 4);
    sample->bytes_per_s = fmax(sample->bytes_per_s, 1);
    sample->cpu_s_per_gb = fmax(sample->cpu_s_per_gb, 1e-6);
    count_trial(search, tuning);
    return 0;
}

static double merit_of(const struct tuning *tuning, struct sample sample)
{
    return log(sample.bytes_per_s) - CPU_WEIGHT * log(sample.cpu_s_per_gb) -
           STAGING_WEIGHT * log((double)tuning_flight_bytes(tuning));
}

/* Every runner once, in a new order. One that the deadline cuts short does not count. */
static int run_round(struct search *search, struct race *race)
{
    bool is_out[MOST_RIVALS] = {0};
    size_t order[MOST_RIVALS] = {0}, done = 0, kept = 0;

    for (size_t i = 0; i < race->count; i++) {
        size_t place = spw_random_below(&search->random, (uint32_t)i + 1);

        order[i] = order[place];
        order[place] = i;
    }
    for (; done < race->count && affordable(search, race->deadline_ns); done++) {
        struct runner *runner = &race->runners[order[done]];
        struct sample sample;

        int status = measure(search, race->stage, &runner->tuning, &sample);
        if (status && status != -ENOTSUP)
            return status;
        is_out[order[done]] = status;
        runner->merits[race->round_count] = status ? 0 : merit_of(&runner->tuning, sample);
    }
    race->round_count += done == race->count;
    for (size_t i = 0; i < race->count; i++)
        if (!is_out[i])
            race->runners[kept++] = race->runners[i];
    race->count = kept;
    return 0;
}

/* Best first. Each merit counts against the others of its round, so the machine's drift cancels. */
static void rank(struct race *race)
{
    double pars[MOST_ROUNDS], values[MOST_RIVALS + MOST_ROUNDS];

    for (size_t round = 0; round < race->round_count; round++) {
        for (size_t i = 0; i < race->count; i++)
            values[i] = race->runners[i].merits[round];
        pars[round] = median_of(values, race->count);
    }
    for (size_t i = 0; i < race->count; i++) {
        struct runner runner = race->runners[i];
        size_t place = i;

        for (size_t round = 0; round < race->round_count; round++)
            values[round] = runner.merits[round] - pars[round];
        runner.score = median_of(values, race->round_count);
        for (; place && race->runners[place - 1].score < runner.score; place--)
            race->runners[place] = race->runners[place - 1];
        race->runners[place] = runner;
    }
}

static uint64_t cuts_until_one(size_t count)
{
    uint64_t cuts = 0;

    for (; count > 1; count = (count + 1) / 2)
        cuts++;
    return cuts;
}

/* Successive halving: each cut gets a like part of the time, so survivors are measured more. */
static int run_race(struct search *search, const char *stage, const struct rivals *rivals,
                    uint64_t deadline_ns, struct tuning *leader)
{
    struct race race = {.stage = stage, .deadline_ns = deadline_ns};
    uint64_t trials = affordable(search, deadline_ns);

    race.count = spw_min(rivals->count, spw_max(trials * 2 / 5, spw_min(trials, 3)));
    for (size_t i = 0; i < race.count; i++)
        race.runners[i].tuning = rivals->items[i];
    while (race.count > 1 && (trials = affordable(search, deadline_ns)) >= race.count) {
        uint64_t rounds = trials / (cuts_until_one(race.count) * race.count);

        for (rounds = spw_min(spw_max(rounds, 1), MOST_ROUNDS_PER_CUT); rounds; rounds--) {
            int status = run_round(search, &race);
            if (status)
                return status;
        }
        if (!race.round_count || !race.count)
            break;
        rank(&race);
        race.count = (race.count + 1) / 2;
        *leader = race.runners[0].tuning;
        search->has_raced = true;
    }
    return 0;
}

/*
 * Threads come first, because a ring that is short of CPU makes all queues look alike, and once
 * more with polling, because the queue has changed by then.
 */
static int run_races(struct search *search, const struct space *space, uint64_t deadline_ns,
                     struct tuning *leader)
{
    static const struct {
        const char *stage;
        uint64_t weight;
        void (*add[2])(const struct space *space, struct rivals *rivals);
    } plan[RACES] = {
        {"threads", 2, {rivals_add_threads}},
        {"chunk size and depth", 7, {rivals_add_queues}},
        {"polling", 3, {rivals_add_polling, rivals_add_threads}},
    };
    int status = 0;

    for (size_t i = 0; !status && i < RACES; i++) {
        struct rivals rivals = {{*leader}, 1};
        uint64_t start_ns = now_ns(search), weights = 0;

        for (size_t j = 0; j < SPW_COUNT(plan[i].add) && plan[i].add[j]; j++)
            plan[i].add[j](space, &rivals);
        for (size_t j = i; j < RACES; j++)
            weights += plan[j].weight;
        search->has_rivals |= rivals.count > 1;
        status = run_race(search, plan[i].stage, &rivals,
                          start_ns + spw_excess(deadline_ns, start_ns) / weights * plan[i].weight,
                          leader);
    }
    return status;
}

enum { DEFAULTS, CHALLENGER, SIDES };

struct duel {
    double speeds[SIDES][GAIN_MOST_PAIRS], cpus[SIDES][GAIN_MOST_PAIRS];
    size_t pair_count;
};

static struct sample medians_of(struct duel *duel, int side)
{
    return (struct sample){median_of(duel->speeds[side], duel->pair_count),
                           median_of(duel->cpus[side], duel->pair_count)};
}

static void judge(struct duel *duel, struct outcome *outcome)
{
    double speed_ratios[GAIN_MOST_PAIRS], cpu_ratios[GAIN_MOST_PAIRS];

    for (size_t i = 0; i < duel->pair_count; i++) {
        speed_ratios[i] = log(duel->speeds[CHALLENGER][i] / duel->speeds[DEFAULTS][i]);
        cpu_ratios[i] = log(duel->cpus[DEFAULTS][i] / duel->cpus[CHALLENGER][i]);
    }
    struct gain speed = outcome->speed_gain = gain_estimate(speed_ratios, duel->pair_count);
    struct gain cpu = outcome->cpu_gain = gain_estimate(cpu_ratios, duel->pair_count);
    outcome->pair_count = duel->pair_count;
    outcome->of_defaults = medians_of(duel, DEFAULTS);
    outcome->of_challenger = medians_of(duel, CHALLENGER);

    if (speed.likely >= LEAST_SPEED_GAIN && speed.least > 0)
        outcome->verdict = VERDICT_FASTER;
    else if (cpu.likely >= LEAST_CPU_GAIN && cpu.least > 0 && speed.least >= -MOST_SPEED_LOSS)
        outcome->verdict = VERDICT_LESS_CPU;
    else
        outcome->verdict = VERDICT_NO_GAIN;
}

/* A winner's own figures flatter it, so only fresh ones count. The two take turns to go first. */
static int confirm(struct search *search, const struct tuning *defaults, uint64_t deadline_ns)
{
    const struct tuning *tunings[SIDES] = {defaults, &search->outcome->challenger};
    struct duel duel = {.pair_count = 0};

    for (size_t turn = 0; duel.pair_count < GAIN_MOST_PAIRS; turn++) {
        size_t side = (turn ^ turn >> 1) & 1;
        struct sample sample;

        if (affordable(search, deadline_ns) < SIDES - turn % SIDES)
            break;
        int status = measure(search, "confirming", tunings[side], &sample);
        if (status == -ENOTSUP && side == CHALLENGER) {
            search->outcome->verdict = VERDICT_NO_GAIN;
            return 0;
        }
        if (status)
            return status;
        duel.speeds[side][duel.pair_count] = sample.bytes_per_s;
        duel.cpus[side][duel.pair_count] = sample.cpu_s_per_gb;
        duel.pair_count += turn % SIDES;
    }
    if (duel.pair_count >= GAIN_LEAST_PAIRS)
        judge(&duel, search->outcome);
    return 0;
}

int search_run(const struct space *space, const struct instruments *instruments,
               uint64_t deadline_ns, struct outcome *outcome)
{
    struct search search = {instruments, outcome, .usual_ns = instruments->expected_ns,
                            .longest_ns = instruments->expected_ns};
    const uint64_t least_confirming_trials = SIDES * GAIN_LEAST_PAIRS;
    struct sample unused;

    *outcome = (struct outcome){
        .verdict = VERDICT_NO_TIME, .challenger = space->defaults, .chosen = space->defaults};
    if (affordable(&search, deadline_ns) < least_confirming_trials)
        return 0;
    /* This warms the drives up, and shows what a measurement costs. */
    int status = measure(&search, "the defaults", &space->defaults, &unused);
    if (status)
        return status;

    uint64_t confirming_ns = spw_max(spw_excess(deadline_ns, now_ns(&search)) / 10 * 3,
                                     (least_confirming_trials + 1) * search.usual_ns);
    status =
        run_races(&search, space, spw_excess(deadline_ns, confirming_ns), &outcome->challenger);
    if (!status && !tunings_equal(&outcome->challenger, &space->defaults))
        status = confirm(&search, &space->defaults, deadline_ns);
    else if (search.has_raced || !search.has_rivals)
        outcome->verdict = search.has_raced ? VERDICT_NO_GAIN : VERDICT_ALL_HELD;
    if (outcome->verdict == VERDICT_FASTER || outcome->verdict == VERDICT_LESS_CPU)
        outcome->chosen = outcome->challenger;
    return status;
}
