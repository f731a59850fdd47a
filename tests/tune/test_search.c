/* The search, on model machines with seeded noise and a made-up clock. */
#include <math.h>

#include "base/error.h"
#include "base/random.h"
#include "support/test.h"
#include "tune/search.h"

enum { SEEDS = 200 };

#define TRIAL_NS (400 * SPW_NS_PER_MS)
#define MINUTE_NS (48 * SPW_NS_PER_S) /* the search's part of it */

struct machine {
    double drive_bytes_per_s, ring_bytes_per_s;
    double latency_s;       /* what a queue has to cover */
    double request_s;       /* of a ring's time */
    double polling_speedup; /* by iopoll */
    bool refuses_polling;
    double noise, hiccup_chance, drift;
    size_t failing_trial; /* counted from 1 */

    struct spw_random random;
    uint64_t now_ns;
    size_t trial_count;
    struct tuning log[512];
};

/* The defaults already get all of it. */
static const struct machine modest = {3e9, 8e9, 100e-6, 2e-6, 1, .noise = 0.05};

/* One ring gets a third, and the default queue is too short. */
static const struct machine mighty = {14e9, 4.5e9, 4e-3, 2e-6, 1, .noise = 0.05};

static const struct space wide = {.defaults = {SPW_MIB, 32},
                                  .has_rings = true,
                                  .most_threads = 8,
                                  .most_flight_bytes = 128 * SPW_MIB};

static struct sample truth(const struct machine *machine, const struct tuning *tuning)
{
    double rings = (double)spw_max(tuning->threads, 1);
    double s_per_byte =
        1 / machine->ring_bytes_per_s + machine->request_s / (double)tuning->chunk_bytes;
    double speed = fmin(fmin(machine->drive_bytes_per_s, rings / s_per_byte),
                        (double)tuning_flight_bytes(tuning) / machine->latency_s);

    speed *= tuning->iopoll ? machine->polling_speedup : 1;
    double cores = speed * s_per_byte + 0.05 * rings + rings * (tuning->sqpoll + tuning->iopoll);
    return (struct sample){speed, cores * 1e9 / speed};
}

/* About normal, with a deviation of 1. */
static double bell(struct spw_random *random)
{
    double sum = -6;

    for (int i = 0; i < 12; i++)
        sum += spw_random_share(random);
    return sum;
}

static int measure(void *context, const char *stage, const struct tuning *tuning,
                   struct sample *sample)
{
    struct machine *machine = context;

    if (machine->refuses_polling && (tuning->sqpoll || tuning->iopoll))
        return -ENOTSUP;
    assert_in_range(machine->trial_count, 0, SPW_COUNT(machine->log) - 1);
    machine->log[machine->trial_count++] = *tuning;
    if (machine->trial_count == machine->failing_trial)
        return spw_fail(-EIO, "the drive broke");
    machine->now_ns += TRIAL_NS - spw_random_below(&machine->random, TRIAL_NS / 50);

    *sample = truth(machine, tuning);
    sample->bytes_per_s *= exp(machine->noise * bell(&machine->random) -
                               machine->drift * (double)machine->now_ns / MINUTE_NS);
    sample->cpu_s_per_gb *= exp(machine->noise * bell(&machine->random));
    if (spw_random_share(&machine->random) < machine->hiccup_chance)
        sample->bytes_per_s /= 4;
    return 0;
}

static uint64_t read_clock(void *context)
{
    return ((struct machine *)context)->now_ns;
}

static int try_search(struct machine *machine, const struct space *space, uint64_t seed,
                      uint64_t deadline_ns, struct outcome *outcome)
{
    machine->random.state = seed;
    machine->now_ns = machine->trial_count = 0;
    return search_run(space, &(struct instruments){machine, read_clock, measure, TRIAL_NS},
                      deadline_ns, outcome);
}

static struct outcome search(struct machine *machine, const struct space *space, uint64_t seed)
{
    struct outcome outcome;

    assert_ok(try_search(machine, space, seed, MINUTE_NS, &outcome));
    assert_int_equal(outcome.trial_count, machine->trial_count);
    return outcome;
}

/* In how many searches the choice truly reaches this speed. */
static size_t count_reaching(struct machine machine, double bytes_per_s)
{
    size_t count = 0;

    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct outcome outcome = search(&machine, &wide, seed);

        count += truth(&machine, &outcome.chosen).bytes_per_s >= bytes_per_s;
    }
    return count;
}

static void it_finds_what_takes_both_more_rings_and_a_longer_queue(void **state)
{
    assert_true(truth(&mighty, &wide.defaults).bytes_per_s < 4.5e9);
    assert_in_range(count_reaching(mighty, 0.95 * 14e9), SEEDS * 95 / 100, SEEDS);
}

static void hiccups_and_drift_seldom_mislead_it(void **state)
{
    struct machine machine = mighty;

    machine.hiccup_chance = 0.05;
    machine.drift = 0.7;
    assert_in_range(count_reaching(machine, 0.9 * 14e9), SEEDS * 80 / 100, SEEDS);
    assert_in_range(count_reaching(machine, 8e9), SEEDS * 97 / 100, SEEDS);
}

static void noise_alone_does_not_unseat_the_defaults(void **state)
{
    static const double noises[] = {0.01, 0.05, 0.3}, drifts[] = {0, 1, -1};

    for (size_t i = 0; i < SPW_COUNT(noises) * SPW_COUNT(drifts); i++) {
        struct machine machine = modest;
        size_t changes = 0;

        machine.noise = noises[i % 3];
        machine.drift = drifts[i / 3];
        machine.hiccup_chance = 0.03;
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            struct outcome outcome = search(&machine, &wide, seed);

            changes += !tunings_equal(&outcome.chosen, &wide.defaults);
        }
        assert_in_range(changes, 0, SEEDS * 3 / 100);
    }
}

static void among_equals_it_takes_the_least_cpu_and_staging(void **state)
{
    struct machine machine = {7e9, 4.5e9, 1e-3, 2e-6, 1.01, .noise = 0};
    struct outcome outcome = search(&machine, &wide, 1);

    assert_int_equal(outcome.verdict, VERDICT_FASTER);
    assert_int_equal(outcome.chosen.threads, 2);
    assert_int_equal(tuning_flight_bytes(&outcome.chosen), 8 * SPW_MIB);
    assert_false(outcome.chosen.sqpoll || outcome.chosen.iopoll);
    assert_true(outcome.of_challenger.bytes_per_s == 7e9);
    assert_true(fabs(outcome.speed_gain.likely - 0.5696) < 1e-3);
}

static void polling_is_taken_where_it_earns_its_core(void **state)
{
    struct machine machine = modest;

    machine.noise = 0.01;
    machine.polling_speedup = 1.3;
    struct outcome outcome = search(&machine, &wide, 1);
    assert_true(outcome.chosen.iopoll && !outcome.chosen.sqpoll);

    machine.refuses_polling = true;
    outcome = search(&machine, &wide, 1);
    assert_int_equal(outcome.verdict, VERDICT_NO_GAIN);
    assert_false(outcome.challenger.iopoll);
}

static void the_same_speed_for_much_less_cpu_is_a_gain(void **state)
{
    struct machine machine = {2e9, 20e9, 100e-6, 200e-6, 1, .noise = 0.005};
    struct outcome outcome = search(&machine, &wide, 1);

    assert_int_equal(outcome.verdict, VERDICT_LESS_CPU);
    assert_in_range(outcome.chosen.chunk_bytes, 4 * SPW_MIB, 8 * SPW_MIB);
}

static void held_knobs_and_limits_hold_in_every_trial(void **state)
{
    for (unsigned held = 0; held < 1 << KNOBS; held++) {
        struct space space = {{192 * SPW_KIB, 24, 3, true, false}, {0}, true, 4, 16 * SPW_MIB};
        struct machine machine = mighty;

        for (enum knob knob = 0; knob < KNOBS; knob++)
            space.is_held[knob] = held >> knob & 1;
        struct outcome outcome = search(&machine, &space, held);
        assert_int_equal(outcome.verdict == VERDICT_ALL_HELD, held == (1 << KNOBS) - 1);
        for (struct tuning *tried = machine.log; tried < machine.log + machine.trial_count;
             tried++) {
            assert_in_range(tuning_flight_bytes(tried), 1, 16 * SPW_MIB);
            assert_in_range(tried->threads, 0, 4);
            for (enum knob knob = 0; knob < KNOBS; knob++)
                if (space.is_held[knob])
                    assert_string_equal(tuning_value(tried, knob).text,
                                        tuning_value(&space.defaults, knob).text);
        }
    }
}

static void every_deadline_is_kept_and_nothing_is_adopted_unconfirmed(void **state)
{
    struct machine machine = mighty;
    struct outcome outcome;

    for (uint64_t time_ns = 0; time_ns < 100 * MINUTE_NS; time_ns += time_ns / 16 + TRIAL_NS / 7) {
        assert_ok(try_search(&machine, &wide, time_ns, time_ns, &outcome));
        assert_in_range(machine.now_ns, 0, time_ns + TRIAL_NS / 50);
        if (time_ns < 8 * TRIAL_NS)
            assert_int_equal(outcome.verdict, VERDICT_NO_TIME);
        if (time_ns > 40 * TRIAL_NS)
            assert_int_equal(outcome.verdict, VERDICT_FASTER);
        if (!tunings_equal(&outcome.chosen, &wide.defaults))
            assert_in_range(outcome.pair_count, GAIN_LEAST_PAIRS, GAIN_MOST_PAIRS);
    }
}

static void a_failure_at_any_trial_ends_it(void **state)
{
    struct machine machine = mighty;
    struct outcome outcome;

    for (size_t trial = search(&machine, &wide, 1).trial_count; trial; trial--) {
        machine.failing_trial = trial;
        assert_fails(try_search(&machine, &wide, 1, MINUTE_NS, &outcome), -EIO, "the drive broke");
        assert_int_equal(machine.trial_count, trial);
    }
}

static void a_gain_is_estimated_without_its_outliers(void **state)
{
    /* Without the ends the mean is 0.2, and with them pulled in the squares add up to 0.04. */
    double ratios[] = {0.3, -5, 0.1, 9, 0.2};
    struct gain gain = gain_estimate(ratios, SPW_COUNT(ratios));

    assert_true(fabs(gain.likely - expm1(0.2)) < 1e-9);
    assert_true(fabs(gain.least - expm1(0.2 - 6.965 * sqrt(0.04 / 6))) < 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_finds_what_takes_both_more_rings_and_a_longer_queue),
        cmocka_unit_test(hiccups_and_drift_seldom_mislead_it),
        cmocka_unit_test(noise_alone_does_not_unseat_the_defaults),
        cmocka_unit_test(among_equals_it_takes_the_least_cpu_and_staging),
        cmocka_unit_test(polling_is_taken_where_it_earns_its_core),
        cmocka_unit_test(the_same_speed_for_much_less_cpu_is_a_gain),
        cmocka_unit_test(held_knobs_and_limits_hold_in_every_trial),
        cmocka_unit_test(every_deadline_is_kept_and_nothing_is_adopted_unconfirmed),
        cmocka_unit_test(a_failure_at_any_trial_ends_it),
        cmocka_unit_test(a_gain_is_estimated_without_its_outliers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
