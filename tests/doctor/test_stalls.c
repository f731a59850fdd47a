/* A drive that never answers must not hang doctor. */
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"
#include "support/test.h"

int __wrap_fallocate(void)
{
    for (;;)
        pause();
}

static void a_stalled_drive_ends_the_command_and_is_named(void **state)
{
    char *arguments[] = {"--stall-timeout=20ms", "--device-kind=none", "--disk-path=/tmp"};
    char errors[512] = "";
    int fd = memfd_create("errors", MFD_CLOEXEC), status;
    pid_t child = fork();

    if (!child) {
        dup2(fd, STDERR_FILENO);
        command_doctor(SPW_COUNT(arguments), arguments);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(pread(fd, errors, sizeof errors - 1, 0) > 0);
    assert_contains(errors, "the drive of '/tmp' has not answered");
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_FAILED);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_drive_ends_the_command_and_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
