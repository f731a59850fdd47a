/* The picture that --svg draws. */
#include <stdio.h>

#include "command/workplace.h"
#include "command/xml.h"
#include "layout/raster.h"

static const char *draw(const char *arguments)
{
    const struct process *process = spillway("layout --algorithm bump --svg out.svg %s", arguments);
    const char *picture = file_text("out.svg");

    assert_int_equal(process->exit_status, 0);
    assert_well_formed(picture);
    assert_null(strstr(picture, "nan"));
    assert_null(strstr(picture, "inf"));
    return picture;
}

static void it_shows_the_figures_and_marks_the_levels(void **state)
{
    const char *picture = draw("./small.csv --capacity 24");

    assert_contains(picture, ">small.csv: 3 buffers in 16 B<");
    assert_contains(picture, "1.3333 times the lower bound");
    assert_contains(picture, "class=\"mark capacity\" d=\"M0 0.00H");
    assert_contains(picture, "class=\"mark height\" d=\"M0 128.00H");
    assert_contains(picture, "class=\"mark bound\" d=\"M0 192.00H");
    assert_contains(picture, "d=\"M192.00 320.00V192.00H576.00V320.00H192.00z\">"
                             "<title>b: 8 B at offset 4, live [1, 3)</title>");
    assert_null(strstr(draw("small.csv --capacity 1G"), "mark capacity"));
}

static void a_gap_breaks_the_outline_and_a_window_narrows_it(void **state)
{
    put_file("gaps.csv", "id,lower,upper,size,gaps\na,0,4,4,2-3 1-2@1:2\n");
    assert_contains(draw("gaps.csv"), "d=\"M0.00 384.00V0.00H192.00V192.00H384.00V288.00H192.00"
                                      "V384.00H0.00zM576.00 384.00V0.00H768.00V384.00H576.00z\"");
}

static void any_bytes_in_an_id_or_a_path_leave_it_well_formed(void **state)
{
    put_file("<&\xff.csv", "id,lower,upper,size\n"
                           "</title>]]>&,0,1,1\n"
                           "\x01\xff\xed\xa0\x80\xef\xbf\xbf\u5c42\xe5,0,1,1\n");
    const char *picture = draw("<&\xff.csv");

    assert_contains(picture, "&lt;/title&gt;]]&gt;&amp;: 1 B");
    assert_contains(picture, "\ufffd\u5c42\ufffd: 1 B");
}

static void extremes_are_drawn(void **state)
{
    static const char *const rows[] = {
        "",
        "a,5,5,8\nb,0,9,0\n",
        "a,-9223372036854775808,9223372036854775807,4000000000000000000\nb,0,1,1\n",
        "a,9223372036854775806,9223372036854775807,1\n",
        "a,-9223372036854775808,-9223372036854775700,1\n",
    };

    for (size_t i = 0; i < SPW_COUNT(rows); i++) {
        char text[256];

        snprintf(text, sizeof text, "id,lower,upper,size\n%s", rows[i]);
        put_file("extreme.csv", text);
        assert_contains(draw("extreme.csv"), ">lower bound<");
    }
}

static void many_buffers_stay_a_small_file(void **state)
{
    enum { ROWS = 384, COLUMNS = 500 };
    FILE *file = fopen("many.csv", "w");
    uint64_t seed = 3;

    /* Specks in no order are the worst case for runs of one colour. */
    fputs("id,lower,upper,size,offset\n", file);
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        int lower = i % COLUMNS * 100;

        fprintf(file, "%d,%d,%d,8,%d\n", i, lower, lower + 1 + (int)random_below(&seed, 100),
                i / COLUMNS * 8);
    }
    fputs("large,0,50000,512,4096\n", file);
    fclose(file);

    const char *picture = draw("many.csv");
    assert_in_range(strlen(picture), 10 * SPW_KIB, SPW_MIB);
    assert_contains(picture, "<title>large: ");
    assert_null(strstr(picture, "<title>0: "));
}

static void slivers_blend_into_the_area_that_they_cover(void **state)
{
    struct raster *raster = raster_create();
    FILE *stream = fopen("raster.svg", "w");

    for (int i = 0; i < 1000; i++)
        raster_add(raster, (struct box){10, 20.5, 7 + i / 1000.0, 7 + (i + 1) / 1000.0}, i % 2 * 4);
    raster_draw(raster, stream);
    fclose(stream);
    free(raster);
    assert_contains(file_text("raster.svg"),
                    "<path class=\"r2\" stroke-opacity=\"0.5\" d=\"M0 .5m20 7h1\"/>\n"
                    "<path class=\"r2\" stroke-opacity=\"1\" d=\"M0 .5m10 7h10\"/>\n</g>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(it_shows_the_figures_and_marks_the_levels),
        WORKPLACE_TEST(a_gap_breaks_the_outline_and_a_window_narrows_it),
        WORKPLACE_TEST(any_bytes_in_an_id_or_a_path_leave_it_well_formed),
        WORKPLACE_TEST(extremes_are_drawn),
        WORKPLACE_TEST(many_buffers_stay_a_small_file),
        WORKPLACE_TEST(slivers_blend_into_the_area_that_they_cover),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
