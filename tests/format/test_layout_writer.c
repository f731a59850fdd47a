#include "format/listing.h"

enum { BUFFERS = 12, MOST_GAPS = 3 };

struct sample {
    char id[32];
    struct spw_layout_buffer info;
    struct spw_layout_gap gaps[MOST_GAPS];
};

static void ids_are_quoted_only_where_they_need_it(void **state)
{
    static const char layout[] = "id,lower,upper,size,offset\n"
                                 "a b;c,-9223372036854775808,9223372036854775807,1,0\n"
                                 "\"a,b\",0,1,1,1\n"
                                 "\"5\"\" disk\",0,1,1,2\n"
                                 "\" a\",0,1,1,3\n"
                                 "\"a\u00a0\",0,1,1,4\n"
                                 "\"a\nb\",0,1,1,5\n"
                                 "caf\xe9,0,1,1,6\n";

    assert_lists_as(layout, layout);
}

static void an_id_that_a_spreadsheet_would_run_is_guarded(void **state)
{
    static const char guarded[] = "id,lower,upper,size,offset\n"
                                  "'=1+1,0,1,1,0\n\"'@SUM(1,2)\",0,1,1,1\n+a,0,1,1,2\n"
                                  "'-1+a,0,1,1,3\n''=b,0,1,1,4\n-12,0,1,1,5\n'c,0,1,1,6\n";

    assert_lists_as("id,lower,upper,size\n"
                    "=1+1,0,1,1\n\"@SUM(1,2)\",0,1,1\n+a,0,1,1\n"
                    "-1+a,0,1,1\n''=b,0,1,1\n-12,0,1,1\n'c,0,1,1\n",
                    guarded);
    assert_lists_as(guarded, guarded);
    assert_string_equal(spw_buffer_list_id(&listed, 0), "=1+1");
    assert_string_equal(spw_buffer_list_id(&listed, 4), "'=b");
    assert_string_equal(spw_buffer_list_id(&listed, 6), "'c");
}

static void a_formula_after_another_separator_stays_within_its_cell(void **state)
{
    static const char layout[] = "id,lower,upper,size,offset\n"
                                 "\"a;=1+1\",0,1,1,0\n\"a\t@SUM(1)\",0,1,1,1\na;b=1,0,1,1,2\n";

    assert_lists_as(layout, layout);
}

static void make_sample(uint64_t *seed, size_t number, struct sample *sample)
{
    static const char *const parts[] = {"",  "",     ",",    "\"",     " ",      "\t", "#", ";",
                                        "a", "\n a", "\xff", "\u00a0", "\ufeff", "'",  "=", "-"};
    struct spw_layout_buffer *info = &sample->info;
    int64_t time = (int64_t)random_next(seed) / (INT64_C(2) << random_below(seed, 62));

    snprintf(sample->id, sizeof sample->id, "%s%s%zu%s",
             parts[random_below(seed, SPW_COUNT(parts))],
             parts[random_below(seed, SPW_COUNT(parts))], number,
             parts[random_below(seed, SPW_COUNT(parts))]);
    *info = (struct spw_layout_buffer){
        .struct_size = sizeof *info,
        .lower = time,
        .size_bytes = random_next(seed) >> (8 + random_below(seed, 56)),
        .alignment_bytes = random_below(seed, 20) ? 1 : 1 + random_below(seed, 5000),
        .gaps = sample->gaps,
        .gap_count = random_below(seed, 10) ? 0 : 1 + random_below(seed, MOST_GAPS),
    };
    for (struct spw_layout_gap *gap = sample->gaps; gap < sample->gaps + info->gap_count; gap++) {
        gap->lower = time += (int64_t)random_below(seed, 3);
        gap->upper = time += 1 + (int64_t)random_below(seed, 3);
        gap->held_to_bytes = random_below(seed, 2) * random_below(seed, info->size_bytes + 1);
        gap->held_from_bytes = random_below(seed, gap->held_to_bytes + 1);
    }
    info->upper = time + (int64_t)random_below(seed, 3);
}

static void assert_is_listed(const struct sample *sample, size_t number)
{
    const struct spw_listed_buffer *buffer = &listed.buffers.items[number];
    size_t gap_count;
    const struct spw_layout_gap *gaps = spw_buffer_list_gaps(&listed, number, &gap_count);

    assert_string_equal(spw_buffer_list_id(&listed, number), sample->id);
    assert_int_equal(buffer->lower, sample->info.lower);
    assert_int_equal(buffer->upper, sample->info.upper);
    assert_int_equal(buffer->size_bytes, sample->info.size_bytes);
    assert_int_equal(buffer->alignment_bytes, sample->info.alignment_bytes);
    assert_int_equal(gap_count, sample->info.gap_count);
    assert_memory_equal(gaps, sample->gaps, gap_count * sizeof *gaps);
}

static void random_problems_survive_the_round_trip(void **state)
{
    for (uint64_t round = 0; round < 2000; round++) {
        struct sample samples[BUFFERS];
        uint64_t seed = round;

        spw_buffer_list_free(&listed);
        assert_ok(spw_buffer_list_init(&listed, 1));
        for (size_t i = 0; i < BUFFERS; i++) {
            make_sample(&seed, i, &samples[i]);
            assert_ok(spw_buffer_list_add(&listed, samples[i].id, &samples[i].info));
        }
        list_text(listed_layout());
        assert_int_equal(listed.buffers.count, BUFFERS);
        for (size_t i = 0; i < BUFFERS; i++)
            assert_is_listed(&samples[i], i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_are_quoted_only_where_they_need_it),
        cmocka_unit_test(an_id_that_a_spreadsheet_would_run_is_guarded),
        cmocka_unit_test(a_formula_after_another_separator_stays_within_its_cell),
        cmocka_unit_test(random_problems_survive_the_round_trip),
    };

    return cmocka_run_group_tests(tests, NULL, forget_listed);
}
