/* What the CSV of a layout problem may look like, and how its mistakes are reported. */
#include "format/listing.h"
#include "support/text_file.h"

#define PLAIN "id,lower,upper,size\n"
#define WRITTEN "id,lower,upper,size,offset"

static const char clean[] = WRITTEN "\na b,-2,5,1024,0\n#2,3,3,1000,1024\nc,0,9,0,2024\n";

static void untidy_files_read_like_the_clean_one(void **state)
{
    static const char *const texts[] = {
        PLAIN "a b,-2,5,1024\n#2,3,3,1000\nc,0,9,0",
        "\ufeffID,Lower,UPPER,Size\r\n\r\na b,-2,5,1024\r\n,,,\r\n#2,3,3,1000\rc,0,9,0\r\n \r\n",
        "size;upper;buffer;begin\n1024,0;5;a b;-2\n1e3;3;#2;3\n;;;\n0;9;c;0\n",
        "Buffer ID\tstart\tend\tsize\t\t\n a b \t-2\t4\t1024\t\t\n#2\t3\t2\t1000\nc\t0\t8\t0\t\n",
        "sep=|\nbuffer_id|lower|upper|size\na b|-2|5|1024\n#2|3|3|1000\nc|0|9|0\n",
        "id ,\tlower\t,\tupper\t, size\n\"a b\" , \"-2\",\" 5\",1024.0\u00a0\n#2,3,3,1000\nc,0,9,0",
        "# made by a script\n# id,lower,upper,size\na b,-2,5,1024\n# a note\n#2,3,3,1000\nc,0,9,0",
        ",id,lower,upper,size\n0,a b,-2,5,1024\n1,#2,3,3,1000\n2,c,0,9,0\n",
        "id,lower,upper,size,alignment,offset,hint,gaps\n"
        "a b,-2,5,1024,,,,\n#2,3,3,1000,1,NA,-1,\" \"\nc,0,9,0,NaN,,-1.0,null\n",
    };

    for (size_t i = 0; i < SPW_COUNT(texts); i++) {
        assert_lists_as(texts[i], clean);
        assert_string_equal(listed_notices, "");
    }
    assert_lists_as(PLAIN, WRITTEN "\n");
}

static void utf16_reads_too(void **state)
{
    static const uint16_t text[] = u"\ufeffid\tlower\tupper\tsize\r\n\u5c42\t0\t1\t8\r\n";

    assert_int_equal(list_bytes((const char *)text, sizeof text - sizeof text[0]), 0);
    assert_string_equal(listed_layout(), WRITTEN "\n\u5c42,0,1,8,0\n");
}

static void what_is_passed_over_gets_a_notice(void **state)
{
    assert_lists_as("Buffer size report, March\n\n"
                    "id;lower;upper;size;\"Notes, if any\";alignmnet\n"
                    "a b;-2;5;1024;\"two\r\nlines; \"\"quoted\"\"\";64\n#2;3;3;1000;5\" disk;\n"
                    "c;0;9;0;;\n",
                    clean);
    assert_contains(listed_notices, ":1: ignoring 1 row above the header\n");
    assert_contains(listed_notices, ":3: ignoring the column 'Notes, if any'\n");
    assert_contains(listed_notices, "'alignmnet'; did you mean 'alignment'?\n");

    list_text("id,lower,upper,size,a,b,c,d,e,f,g,h,i,j,k,l,gap\n");
    assert_contains(listed_notices, "'gap'; did you mean 'gaps'?\n");
    assert_contains(listed_notices, "ignoring 2 more of the columns\n");
}

static void a_row_of_totals_is_refused_or_in_doubt_gets_a_notice(void **state)
{
    static const char summed[] = "id,start,end,size\na,0,1,8\nb,1,2,4\nTotal,1,3,12\n";

    assert_int_equal(list_bytes(summed, strlen(summed)), 4);
    assert_contains(spw_last_error(), "id 'Total': it is a row of totals");

    list_text(PLAIN "a,0,1,8\nsum,1,2,4\nTotal,0,2,12\n");
    assert_int_equal(listed.buffers.count, 3);
    assert_contains(listed_notices, ":4: 'Total' is read as a buffer");
    assert_null(strstr(listed_notices, "'sum'"));
}

static void a_row_that_is_commented_out_gets_a_notice(void **state)
{
    list_text(PLAIN "a,0,1,8\n# b,0,1,8\n#c,0,1,8\n");
    assert_int_equal(listed.buffers.count, 3);
    assert_contains(listed_notices, ":3: a row that starts with '#', as '# b' does, is read as");
    assert_null(strstr(listed_notices, ":4: "));
}

static void spare_commas_are_refused_only_where_thousands_could_explain_them(void **state)
{
    static const char shifted[] = "id,lower,upper,size,alignment,gaps\na,0,9,4,096,,\n";

    assert_int_equal(list_bytes(shifted, strlen(shifted)), 2);
    assert_contains(spw_last_error(), "so 4,096 may be one number");

    assert_lists_as(PLAIN "a,0,9,256,\n", WRITTEN "\na,0,9,256,0\n");
    assert_lists_as("id,lower,upper,size,note,\na,0,9,256,,\nb,0,9,1024,,,\n",
                    WRITTEN "\na,0,9,256,0\nb,0,9,1024,256\n");
}

static void gaps_are_sorted_and_an_inclusive_end_holds_for_them_too(void **state)
{
    const char *layout =
        WRITTEN ",alignment,gaps\na,-9,9,3,0,1,-8--5 -2-1@1:2 4-6\nb,0,1,5,12,12,\n";

    assert_lists_as("gaps,id,lower,upper,size,alignment\n"
                    " 4-6@0:0  -8--5 5-5 -2-1@1:2,a,-9,9,3,\n,b,0,1,5,12\n",
                    layout);
    assert_lists_as("id,start,end,size,alignment,gaps\n"
                    "a,-9,8,3,1,-8--6 -2-0@1:2 4-5\nb,0,0,5,12,\n",
                    layout);
}

static void a_fixed_offset_wins_over_a_hint(void **state)
{
    list_text("id,lower,upper,size,offset,hint\na,0,1,8,16,32\nb,0,1,8,,16\n");
    assert_ok(spw_layout_verify(listed.layout, (uint64_t[]){16, 0}, NULL));
    assert_int_equal(spw_layout_verify(listed.layout, (uint64_t[]){32, 0}, NULL), -EINVAL);
}

static void a_mistake_is_blamed_on_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"a,0,1,8,,,,", "duplicate id 'a', which line 3 has too"},
        {" \"a\" ,0,1,8,,,,", "duplicate id 'a'"},
        {",0,1,8,,,,", "id is empty"},
        {"b,,1,8,,,,", "id 'b': lower is empty"},
        {"b,5,4,8,,,,", "reversed: lower is 5 and upper is 4"},
        {"b,0,soon,8,,,,", "upper is 'soon', but it is not a number"},
        {"b,0,9223372036854775808,8,,,,", "overflows"},
        {"b,0,1,-8,,,,", "size is '-8', but it cannot be negative"},
        {"b,0,1,1.23457E+11,,,,", "rounded"},
        {"b,0,1,4611686018427387900,,,,", "2^62"},
        {"b,0,1,8,0,,,", "alignment is 0"},
        {"b,0,1,8,,-1,,", "offset is '-1'"},
        {"b,0,1,8,,,-2,", "hint is '-2'"},
        {"b,0,1,8,16,72,,", "not a multiple"},
        {"b,1,3,8,,7,,", "id 'b', fixed at offset 7, overlaps id 'a' of line 3, fixed at offset 0"},
        {"b,0,9,8,,,,3", "gap '3': write LOWER-UPPER"},
        {"b,0,9,8,,,,1-2@3", "gap '1-2@3': write LOWER-UPPER"},
        {"b,0,9,8,,,,@1:2", "write LOWER-UPPER"},
        {"b,0,9,8,,,,1-2;3-4", "a time is wrong"},
        {"b,0,9,8,,,,1-2@-1:2", "window is wrong (it is negative)"},
        {"b,0,9,8,,,,4-3", "gap '4-3': the times are reversed"},
        {"b,0,9,8,,,,8-10", "gap"},
        {"b,0,9,8,,,,1-4 3-5", "gap"},
        {"b,0,9,8,,,,1-2@0:9", "gap"},
        {"b,0,1,8", "the row has 4 cells, but the header has 8"},
        {"b,0,1,8,,,,,,x", "the row has 10 cells, but the header has 8"},
        {"# first, the weights", "a comment below the header cannot hold ','"},
        {"b;0;1;8;;;;", "the row has 1 cell,"},
        {"\"b\"c,0,1,8,,,,", "follows a closing quote"},
        {"\"b,0,1,8,,,,", "never closed"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        char text[256];
        int length = snprintf(text, sizeof text,
                              "id,lower,upper,size,alignment,offset,hint,gaps,,\r\n\r\n"
                              "a,0,2,8,,0,,\r\n%s\r\nz,0,1,8,,,,\r\n",
                              cases[i][0]);

        assert_int_equal(list_bytes(text, length), 4);
        assert_contains(spw_last_error(), cases[i][1]);
    }
}

static void a_header_names_each_column_once(void **state)
{
    static const char *const cases[][2] = {
        {"", ":1: the file is empty"},
        {"\n,,,\n", ":2: the file is empty"},
        {"\na,0,1,8\nb,0,1,8\n", ":2: expected a header"},
        {"{\"id\": 1}\n", ":1: expected a header"},
        {"\"id,lower,upper,size\"\n", ":1: the header 'id,lower,upper,size' is all one cell"},
        {"sep=;\n" PLAIN, ":2: the header 'id,lower,upper,size' is all one cell"},
        {"id,lower,size\n", ":1: the column 'upper' is missing; a header needs"},
        {"id,lower,upper,size_bytes\n", "should 'size_bytes' be 'size'?"},
        {"id,lower,upper,size,End\n", "as 'upper' in cell 3, and as 'end' in cell 5"},
        {"id,lower,end,size\na,0,9223372036854775807,8\n", ":2: id 'a': the time after"},
        {"id,lower,end,size\na,5,3,8\n", "lower is 5 and end is 3"},
        {"id,lower,upper,size,\na,0,1,1,024\n", "the row has 5 cells, but the header has 4"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        assert_true(list_bytes(cases[i][0], strlen(cases[i][0])));
        assert_contains(spw_last_error(), cases[i][1]);
    }
}

static void a_damaged_file_is_refused_or_makes_a_sound_list(void **state)
{
    static const char sample[] = "id,lower,end,size,alignment,offset,hint,gaps\n"
                                 "\"a,\"\"1\",-4,20,1024,64,,-1,0-3 5-9@0:512\n"
                                 "b,2,7,100,,4096,,\n"
                                 "\u00e0,0,0,1e3,3,,30,\n";
    uint64_t seed = 7;
    int refusals = 0;

    for (int round = 0; round < 20000; round++) {
        char text[2 * sizeof sample];

        memcpy(text, sample, sizeof sample);
        if (list_bytes(text, damage_text(&seed, text, strlen(sample), sizeof text))) {
            refusals++;
            continue;
        }
        const char *layout = listed_layout();
        assert_lists_as(layout, layout);
    }
    assert_in_range(refusals, 2000, 19800);
}

static void a_real_problem_reads(void **state)
{
    char path[PATH_MAX];

    shared_data_path("layouts/Y_1.csv", path);
    assert_ok(list_path(path, 0));
    assert_int_equal(listed.buffers.count, 62185);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(untidy_files_read_like_the_clean_one),
        cmocka_unit_test(utf16_reads_too),
        cmocka_unit_test(what_is_passed_over_gets_a_notice),
        cmocka_unit_test(a_row_of_totals_is_refused_or_in_doubt_gets_a_notice),
        cmocka_unit_test(a_row_that_is_commented_out_gets_a_notice),
        cmocka_unit_test(spare_commas_are_refused_only_where_thousands_could_explain_them),
        cmocka_unit_test(gaps_are_sorted_and_an_inclusive_end_holds_for_them_too),
        cmocka_unit_test(a_fixed_offset_wins_over_a_hint),
        cmocka_unit_test(a_mistake_is_blamed_on_its_line),
        cmocka_unit_test(a_header_names_each_column_once),
        cmocka_unit_test(a_damaged_file_is_refused_or_makes_a_sound_list),
        cmocka_unit_test(a_real_problem_reads),
    };

    return cmocka_run_group_tests(tests, NULL, forget_listed);
}
