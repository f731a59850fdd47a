/* The radix sort, the bit set and the relay, against what they promise. */
#include <unistd.h>

#include "base/bitset.h"
#include "base/relay.h"
#include "base/sort.h"
#include "support/test.h"

enum { MOST_KEYS = 20000, JOBS = 300, LAG = 6 };

static int by_key_then_index(const void *left, const void *right)
{
    const struct spw_keyed *a = left, *b = right;

    return a->key != b->key ? spw_compare(a->key, b->key) : spw_compare(a->index, b->index);
}

static void sorting_is_stable(void **state)
{
    static struct spw_keyed expected[MOST_KEYS];
    struct spw_keyed *entries = spw_sortable(MOST_KEYS);

    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        size_t count = random_below(&seed, round % 4 ? 200 : MOST_KEYS);
        uint64_t mask = random_next(&seed) >> round % 64;

        mask &= round % 3 ? random_next(&seed) : UINT64_MAX;
        for (uint32_t i = 0; i < count; i++)
            expected[i] = entries[i] = (struct spw_keyed){~(random_next(&seed) & mask), i};
        qsort(expected, count, sizeof *expected, by_key_then_index);
        spw_sort(entries, count);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(by_key_then_index(&entries[i], &expected[i]), 0);
    }
    free(entries);
}

static void the_bit_set_finds_neighbours(void **state)
{
    for (uint64_t bits = 1, seed = 2; bits < 28; bits += 2) {
        uint32_t largest = 1u << bits, members[8] = {0};
        struct spw_bitset set;

        assert_ok(spw_bitset_init(&set, largest));
        for (int round = 0; round < 2000; round++) {
            uint32_t above = SPW_NO_MEMBER, below = SPW_NO_MEMBER;
            uint32_t number = random_below(&seed, (largest >> random_below(&seed, bits)) + 1);

            for (size_t i = 0; i < SPW_COUNT(members); i++) {
                spw_bitset_add(&set, members[i]);
                if (members[i] > number && members[i] < above)
                    above = members[i];
                if (members[i] < number && (below == SPW_NO_MEMBER || members[i] > below))
                    below = members[i];
            }
            assert_int_equal(spw_bitset_above(&set, number), above);
            assert_int_equal(spw_bitset_below(&set, number), below);
            spw_bitset_remove(&set, members[round % SPW_COUNT(members)]);
            members[round % SPW_COUNT(members)] = number;
        }
        spw_bitset_free(&set);
    }
}

struct race {
    uint64_t finished_count;
    uint64_t saw[JOBS + LAG], gave[JOBS + LAG];
    bool out_of_order;
};

static void note_what_is_finished(void *context, uint64_t job)
{
    struct race *race = context;

    race->saw[job] = race->finished_count;
}

static void dawdle(void *context, uint64_t job)
{
    struct race *race = context;

    usleep(spw_mix(job) % 300);
    race->gave[job] = race->saw[job] + 1;
}

static bool count_finished(void *context, uint64_t job)
{
    struct race *race = context;

    race->out_of_order |= job != race->finished_count++ || !race->gave[job];
    return race->finished_count < JOBS;
}

static void a_job_sees_the_same_on_any_number_of_threads(void **state)
{
    for (unsigned threads = 1; threads <= 8; threads *= 2) {
        struct race race = {0};

        spw_relay_run(&(struct spw_relay){note_what_is_finished, dawdle, count_finished, &race, LAG,
                                          threads});
        assert_false(race.out_of_order);
        assert_int_equal(race.finished_count, JOBS);
        for (uint64_t job = 0; job < JOBS; job++)
            assert_int_equal(race.gave[job], spw_excess(job + 1, LAG) + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorting_is_stable),
        cmocka_unit_test(the_bit_set_finds_neighbours),
        cmocka_unit_test(a_job_sees_the_same_on_any_number_of_threads),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
