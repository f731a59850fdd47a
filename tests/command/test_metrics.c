/* spillway run --metrics. */
#include "command/workplace.h"
#include "format/exposition.h"

#define RUN "run t.trace --device-kind emulated --device-size 256K --host-size 128K "

static void put_trace(void)
{
    put_file("t.trace", "spillway-trace 1\ntensor a 262144 const\ntensor b 262144 const\n"
                        "step one 0 r=a\nstep two 0 r=b\n");
}

static void a_run_leaves_its_metrics(void **state)
{
    put_trace();
    clean_report(spillway(RUN "--json --metrics run.prom"));

    const char *text = file_text("run.prom");
    assert_null(exposition_fault(text));
    assert_true(exposition_value(text, "spillway_link_bytes_total{link=\"disk_read\"}") >=
                8 * 262144);
    assert_true(exposition_value(text, "spillway_link_bytes_total{link=\"disk_write\"}") >=
                2 * 262144);
    assert_true(exposition_value(text, "spillway_program_steps") == 2);
}

static void a_file_that_will_not_do_is_refused_before_the_run(void **state)
{
    put_trace();
    assert_refused(spillway(RUN "--metrics t.trace"), 2, "--metrics names the trace");
    assert_refused(spillway(RUN "--metrics - --json"), 2, "give --metrics a file");
    assert_refused(spillway(RUN "--metrics a --svg a"), 2, "the same file");
    assert_refused(spillway(RUN "--metrics missing/run.prom"), 1, "missing/run.prom");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(a_run_leaves_its_metrics),
        WORKPLACE_TEST(a_file_that_will_not_do_is_refused_before_the_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
