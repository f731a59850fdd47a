#include "command/process.h"

#include <limits.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static char build_folder[PATH_MAX];

/* Before any test changes the working folder. */
__attribute__((constructor)) static void find_build_folder(void)
{
    if (!realpath(BUILD_DIR, build_folder))
        snprintf(build_folder, sizeof build_folder, "%s", BUILD_DIR);
}

static void execute(struct launch launch, char *arguments)
{
    char path[PATH_MAX + 64], *argv[64] = {path};
    size_t count = 1;

    snprintf(path, sizeof path, "%s/%s", build_folder,
             launch.program ? launch.program : "spillway");
    for (char *word = strtok(arguments, " "); word; word = strtok(NULL, " "))
        argv[count++] = word;
    setenv("SPILLWAY_DISK_PATH", test_directory(), true);
    if (launch.prepare)
        launch.prepare();
    execv(path, argv);
    _exit(127);
}

void process_start(struct process *process, struct launch launch, const char *arguments)
{
    process->output_fd = memfd_create("output", MFD_CLOEXEC);
    process->errors_fd = memfd_create("errors", MFD_CLOEXEC);
    process->screen_fd = -1;
    process->pid = fork();
    assert_true(process->pid >= 0);
    if (process->pid)
        return;
    dup2(process->output_fd, STDOUT_FILENO);
    dup2(process->errors_fd, STDERR_FILENO);
    execute(launch, strdupa(arguments));
}

static int terminal;

static void write_errors_to_terminal(void)
{
    dup2(terminal, STDERR_FILENO);
}

void process_start_on_terminal(struct process *process, const char *arguments, const char *part)
{
    char shown[4096] = "";
    int screen;

    assert_int_equal(openpty(&screen, &terminal, NULL, NULL, NULL), 0);
    process_start(process, (struct launch){.prepare = write_errors_to_terminal}, arguments);
    process->screen_fd = screen;
    close(terminal);
    for (size_t length = 0; !strstr(shown, part);) {
        if (poll(&(struct pollfd){screen, POLLIN, 0}, 1, PATIENCE_NS / SPW_NS_PER_MS) == 0)
            kill(process->pid, SIGKILL);
        ssize_t added = read(screen, shown + length, sizeof shown - 1 - length);

        if (added <= 0)
            fail_now("\"%s\" never came after \"%s\"", part, shown);
        length += added;
    }
}

static void collect(int fd, char *text, size_t room)
{
    ssize_t length = pread(fd, text, room - 1, 0);

    text[length > 0 ? length : 0] = '\0';
    close(fd);
}

void process_finish(struct process *process)
{
    struct rusage usage;
    int status;

    assert_int_equal(wait4(process->pid, &status, 0, &usage), process->pid);
    process->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    process->peak_resident_bytes = usage.ru_maxrss * SPW_KIB;
    collect(process->output_fd, process->output, sizeof process->output);
    collect(process->errors_fd, process->errors, sizeof process->errors);
    if (process->screen_fd >= 0)
        close(process->screen_fd);
}

const struct process *run_command(struct launch launch, const char *format, ...)
{
    static struct process process;
    char line[8192];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    process_start(&process, launch, line);
    process_finish(&process);
    return &process;
}

void assert_refused(const struct process *process, int exit_status, const char *part)
{
    assert_contains(process->errors, part);
    assert_int_equal(process->exit_status, exit_status);
    assert_string_equal(process->output, "");
}

json_t *json_report(const struct process *process, int exit_status)
{
    static json_t *report;

    if (process->exit_status != exit_status)
        fail_now("exit status %d: %s", process->exit_status, process->errors);
    json_decref(report);
    report = json_loads(process->output, JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(report);
    return report;
}

json_t *clean_report(const struct process *process)
{
    json_t *report = json_report(process, 0);

    assert_int_equal(report_number(report, NULL, "mismatches"), 0);
    return report;
}

uint64_t report_number(json_t *report, const char *group, const char *key)
{
    json_t *value = json_object_get(group ? json_object_get(report, group) : report, key);

    assert_true(json_is_integer(value));
    return json_integer_value(value);
}

double report_real(json_t *report, const char *key)
{
    json_t *value = json_object_get(report, key);

    assert_true(json_is_number(value));
    return json_number_value(value);
}

const char *report_text(json_t *report, const char *key)
{
    const char *text = json_string_value(json_object_get(report, key));

    if (!text)
        fail_now("the report has no text '%s'", key);
    return text;
}
