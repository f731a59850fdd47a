/* Where the command's files go, and what is left when writing fails. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command/workplace.h"
#include "support/sandbox.h"

#define BUMP "layout small.csv --algorithm bump "

static void assert_holds_layout(int fd)
{
    char text[256] = "";

    assert_true(read(fd, text, sizeof text - 1) > 0);
    assert_string_equal(text, SMALL_LAYOUT);
    close(fd);
}

static mode_t mode_of(const char *name)
{
    struct stat about;

    assert_int_equal(lstat(name, &about), 0);
    return about.st_mode;
}

static void a_file_is_replaced_whole_and_keeps_its_mode(void **state)
{
    put_file("out.csv", SMALL_LAYOUT);
    assert_int_equal(chmod("out.csv", 0660), 0);
    int reader = open("out.csv", O_RDONLY);

    assert_int_equal(spillway("layout hard.csv --algorithm bump -o out.csv")->exit_status, 0);
    assert_holds_layout(reader);
    assert_contains(file_text("out.csv"), "\nb0,");
    assert_int_equal(mode_of("out.csv"), S_IFREG | 0660);
    assert_int_equal(new_file_count(), 1);
}

static void links_stay_links_even_if_they_dangle(void **state)
{
    assert_int_equal(mkdir("inner", 0700), 0);
    assert_int_equal(symlink("inner/next", "link"), 0);
    assert_int_equal(symlink("../out.csv", "inner/next"), 0);
    for (int round = 0; round < 2; round++) {
        assert_int_equal(spillway(BUMP "-o link")->exit_status, 0);
        assert_string_equal(file_text("out.csv"), SMALL_LAYOUT);
        assert_true(S_ISLNK(mode_of("link")) && S_ISLNK(mode_of("inner/next")));
        put_file("out.csv", "old");
    }
}

static void pipes_and_descriptors_are_written_in_place(void **state)
{
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    assert_int_equal(spillway(BUMP "-o pipe")->exit_status, 0);
    assert_holds_layout(reader);

    int inherited = open("held.csv", O_RDWR | O_CREAT, 0600);
    assert_int_equal(spillway(BUMP "-o /dev/fd/%d", inherited)->exit_status, 0);
    assert_holds_layout(inherited);
}

static void output_to_standard_output_moves_the_report_aside(void **state)
{
    static const char *const names[] = {"-", "/dev/fd/1"};

    for (size_t i = 0; i < SPW_COUNT(names); i++) {
        const struct process *process = spillway(BUMP "-o %s", names[i]);

        assert_string_equal(process->output, SMALL_LAYOUT);
        assert_contains(process->errors, "Lower bound");
        assert_refused(spillway(BUMP "--json -o %s", names[i]), 2, "--json needs standard output");
    }
}

static void an_unwritable_file_is_noticed_before_the_input_is_read(void **state)
{
    assert_int_equal(symlink("loop", "loop"), 0);
    assert_refused(spillway("layout absent.csv -o no/out.csv"), 1, "'no/out.csv': No such file");
    assert_refused(spillway("layout absent.csv -o new/"), 1, "'new/': No such file");
    assert_refused(spillway("layout absent.csv --svg ."), 1, "'.': Is a directory");
    assert_refused(spillway("layout absent.csv -o small.csv/a"), 1, "Not a directory");
    assert_refused(spillway("layout absent.csv -o loop"), 1, "'loop': Too many levels");
}

static void limit_file_size(void)
{
    limit_resource(RLIMIT_FSIZE, 16 * SPW_KIB);
}

static void a_failed_write_leaves_the_old_file(void **state)
{
    put_file("out.csv", "old");
    assert_refused(run_command((struct launch){.prepare = limit_file_size},
                               "layout hard.csv --algorithm bump -o out.csv --json"),
                   1, "cannot write 'out.csv': File too large");
    assert_string_equal(file_text("out.csv"), "old");
    assert_int_equal(new_file_count(), 1);
}

static void fill_standard_output(void)
{
    dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO);
}

static void a_full_standard_output_is_an_error(void **state)
{
    assert_refused(run_command((struct launch){.prepare = fill_standard_output}, BUMP "-o -"), 1,
                   "cannot write to standard output: No space");
}

static void one_file_cannot_be_two_things(void **state)
{
    assert_int_equal(symlink("out", "link"), 0);
    assert_refused(spillway(BUMP "-o out --svg ./link"), 2, "the same file");
    assert_refused(spillway(BUMP "-o - --svg -"), 2, "the same file");
    put_file("out", "old");
    assert_refused(spillway(BUMP "-o link --svg out"), 2, "the same file");
    assert_refused(spillway(BUMP "--svg small.csv"), 2, "--svg names the input");
    assert_refused(spillway(BUMP "-o ./small.csv"), 2, "--output names the input");
    assert_int_equal(spillway(BUMP "-o a --svg b")->exit_status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(a_file_is_replaced_whole_and_keeps_its_mode),
        WORKPLACE_TEST(links_stay_links_even_if_they_dangle),
        WORKPLACE_TEST(pipes_and_descriptors_are_written_in_place),
        WORKPLACE_TEST(output_to_standard_output_moves_the_report_aside),
        WORKPLACE_TEST(an_unwritable_file_is_noticed_before_the_input_is_read),
        WORKPLACE_TEST(a_failed_write_leaves_the_old_file),
        WORKPLACE_TEST(a_full_standard_output_is_an_error),
        WORKPLACE_TEST(one_file_cannot_be_two_things),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
