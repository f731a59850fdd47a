/* spillway doctor as a command: exit statuses, real limits, and fixes that really work. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "command/workplace.h"
#include "doctor/examination.h"
#include "doctor/shell.h"
#include "support/sandbox.h"

/* What opens anywhere, even in a container with a tight memlock limit. */
#define MODEST "--device-kind none --host-size 1M --host-pages 4k --host-lock=false "
#define THREADS "--disk-engine threads "

static void clear_environment(void)
{
    unsetenv("SPILLWAY_DISK_PATH");
}

#define doctor_with(hook, ...) \
    run_command((struct launch){.prepare = (hook)}, "doctor " __VA_ARGS__)

static void deny_everything(void)
{
    clear_environment();
    deny_system_call(SYS_io_uring_setup, EPERM);
    deny_system_call(SYS_mbind, EPERM);
    limit_resource(RLIMIT_MEMLOCK, 0);
}

static void without_a_config_problems_do_not_fail_it(void **state)
{
    json_t *report = json_report(doctor_with(deny_everything, "--json"), 0);

    assert_json(report, "opens", "null");
    assert_json(report, "places.0.path", "\"/var/tmp\"");
    assert_json(report, "nodes.0.binds", "false");
    assert_json(report, "limits.memlock_bytes", "0");
    assert_json(report, "limits.locks", "false");
    assert_contains(json_at(report, "io_uring.denied_by"), "seccomp");
    assert_string_equal(
        fix_of(expect_finding(report, "host.lock", "problem", "limit is 0 B"), "now"),
        "sudo prlimit --pid $$ --memlock=unlimited");

    const struct process *process = doctor_with(deny_everything, "");
    assert_int_equal(process->exit_status, 0);
    assert_contains(process->output, "\nPROBLEM   [disk.engine] io_uring is unavailable");
    assert_contains(process->output, "\n    systemd: LimitMEMLOCK=infinity\n");
    assert_string_equal(process->errors, "");
}

static void a_config_that_opens_gives_0_and_leaves_nothing(void **state)
{
    put_file("a.ini", "[disk]\npath = .\nsize = 1M\nengine = threads\n");
    json_t *report = json_report(doctor_with(deny_everything, MODEST "--config a.ini --json"), 0);

    assert_json(report, "opens", "true");
    assert_json(report, "error", "null");
    assert_json(report, "places.0.direct", "true");
    assert_json(report, "places.0.preallocates", "true");
    assert_int_equal(new_file_count(), 1);
}

static void the_config_is_judged_as_strict_whatever_it_says(void **state)
{
    const struct process *process =
        doctor_with(deny_everything, MODEST "--disk-path . --strict=false");

    assert_int_equal(process->exit_status, 1);
    assert_contains(process->output, "This config does NOT open in strict mode.\n");
    assert_contains(process->errors, "error: strict is set");
}

static void give_little_memory_by_variable(void)
{
    deny_everything();
    setenv("SPILLWAY_HOST_SIZE", "1M", true);
}

/* So that the default arena fails at once, and takes no memory. */
static void refuse_to_populate(void)
{
    clear_environment();
    deny_system_call(SYS_madvise, ENOMEM);
}

static void a_variable_or_an_empty_file_is_a_config(void **state)
{
    json_t *report = json_report(doctor_with(give_little_memory_by_variable, "--json"), 1);

    assert_json(report, "arena.size_bytes", "1048576");
    /* The library's default is no disk tier, unlike that of run. */
    expect_finding(report, "disk.engine", "warning", "seccomp");

    if (SANITIZED) /* they need madvise() themselves */
        return;
    put_file("empty.ini", "# nothing\n");
    assert_json(json_report(doctor_with(refuse_to_populate, "--json --config empty.ini"), 1),
                "opens", "false");
}

static void a_missing_folder_under_dev_is_not_taken_for_a_device(void **state)
{
    json_t *report =
        json_report(spillway("doctor --json " MODEST THREADS "--disk-path /dev/shm/no/folder"), 1);

    assert_contains(fix_of(expect_finding(report, "disk.path", "problem", "No such file"), "now"),
                    "sudo install -d");
}

static void a_bad_config_gives_2(void **state)
{
    put_file("a.ini", "[host]\nsise = 1G\n");
    assert_refused(spillway("doctor --config a.ini"), 2, "a.ini:2");
    assert_refused(spillway("doctor --config missing.ini"), 2, "missing.ini");
    assert_refused(spillway("doctor a.ini"), 2, "a config goes after --config");
    assert_refused(spillway("doctor --stall-timeout soon"), 2, "--stall-timeout");
    expect_finding(json_report(spillway("doctor --json " MODEST "--device-size 1G"), 2), "config",
                   "problem", "device.kind is none");
}

static rlim_t soft_memlock_bytes;

static void lower_soft_memlock(void)
{
    limit_resource(RLIMIT_MEMLOCK, 8 * SPW_MIB);
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){soft_memlock_bytes, 8 * SPW_MIB}))
        abort();
}

static void the_memlock_fix_counts_every_ring_and_is_enough(void **state)
{
    const char *flags = MODEST "--host-lock --disk-threads 2 --json";
    struct rlimit limit;

    require_engine("io_uring");
    if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_max < 8 * SPW_MIB)
        skip();
    soft_memlock_bytes = 1536 * SPW_KIB;
    json_t *report = json_report(doctor_with(lower_soft_memlock, "%s", flags), 1);
    json_t *finding = expect_finding(report, "disk.buffers", "problem", "2 x 1 MiB");

    assert_null(find_finding(report, "host.lock", 0));
    assert_string_equal(fix_of(finding, "now"), "ulimit -Sl 6144");
    assert_string_equal(fix_of(finding, "systemd"), "LimitMEMLOCK=6291456");
    assert_contains(fix_of(finding, "persistent"), " - memlock 6144' | sudo tee /etc/security/");

    soft_memlock_bytes = 6144 * SPW_KIB;
    assert_json(json_report(doctor_with(lower_soft_memlock, "%s", flags), 0), "opens", "true");
}

static void limit_files(void)
{
    limit_resource(RLIMIT_FSIZE, SPW_MIB);
}

static void the_file_size_limit_and_free_space_are_held_against_disk_size(void **state)
{
    json_t *report =
        json_report(doctor_with(limit_files, MODEST THREADS "--json --disk-size 2M"), 1);

    assert_json(report, "limits.file_size_bytes", "1048576");
    assert_string_equal(
        fix_of(expect_finding(report, "disk.size", "problem", "2 MiB is needed"), "now"),
        "sudo prlimit --pid $$ --fsize=unlimited");
    expect_finding(json_report(doctor_with(limit_files, MODEST THREADS "--json"), 0), "disk.size",
                   "warning", "holds the disk tier to 1 MiB");

    /* The limit is for each file. */
    assert_int_equal(mkdir("other", 0700), 0);
    report = json_report(doctor_with(limit_files, MODEST THREADS
                                     "--json --disk-size 2M --disk-path .,other --disk-shares 1,1"),
                         0);
    assert_null(find_finding(report, "disk.size", 0));

    report = json_report(spillway("doctor " MODEST THREADS "--json --disk-size 1000T"), 1);
    assert_contains(fix_of(expect_finding(report, "disk.size", "problem", "1000 TiB"), "setting"),
                    "disk.size = ");
}

static void run_in_bash(const char *line)
{
    put_file("pasted", line);
    assert_int_equal(system("bash pasted"), 0);
}

static void the_fix_for_a_missing_directory_can_be_pasted(void **state)
{
    static const char *const paths[] = {"it's a $(b) *", "-n", "tab\there's\\n"};

    for (size_t i = 0; i < SPW_COUNT(paths); i++) {
        char settings[128];

        snprintf(settings, sizeof settings, "disk.path = \"%s\"\n", paths[i]);
        put_file("a.ini", settings);
        json_t *report =
            json_report(doctor_with(clear_environment, MODEST THREADS "--config a.ini --json"), 1);
        run_in_bash(fix_of(expect_finding(report, "disk.path", "problem", paths[i]), "now") +
                    strlen("sudo "));
        json_report(doctor_with(clear_environment, MODEST THREADS "--config a.ini --json"), 0);
    }
    assert_int_equal(new_file_count(), 2 + SPW_COUNT(paths));
    assert_string_equal(SHELL("a\nb"), "$'a\\012b'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(without_a_config_problems_do_not_fail_it),
        WORKPLACE_TEST(a_config_that_opens_gives_0_and_leaves_nothing),
        WORKPLACE_TEST(the_config_is_judged_as_strict_whatever_it_says),
        WORKPLACE_TEST(a_variable_or_an_empty_file_is_a_config),
        WORKPLACE_TEST(a_missing_folder_under_dev_is_not_taken_for_a_device),
        WORKPLACE_TEST(a_bad_config_gives_2),
        WORKPLACE_TEST(the_memlock_fix_counts_every_ring_and_is_enough),
        WORKPLACE_TEST(the_file_size_limit_and_free_space_are_held_against_disk_size),
        WORKPLACE_TEST(the_fix_for_a_missing_directory_can_be_pasted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
