/*
 * confine user|container COMMAND...: runs it as an unprivileged user who may lock 64 KiB. In a
 * container, io_uring and the NUMA calls are denied too, as by Docker's default seccomp profile.
 */
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/numbers.h"
#include "support/sandbox.h"

enum { NOBODY = 65534 };

static const int denied_calls[] = {
    SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, SYS_mbind,
    SYS_get_mempolicy,  SYS_set_mempolicy,  SYS_move_pages,        SYS_migrate_pages,
};

static int give_up_privileges(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    if (!geteuid() && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY)))
        return -1;
    return (int)syscall(SYS_capset, &header, none);
}

int main(int argc, char **argv)
{
    bool is_container = argc > 1 && !strcmp(argv[1], "container");

    if (argc < 3 || (!is_container && strcmp(argv[1], "user") != 0)) {
        fputs("Usage: confine user|container COMMAND...\n", stderr);
        return 2;
    }
    limit_resource(RLIMIT_MEMLOCK, 64 * SPW_KIB);
    if (give_up_privileges()) {
        perror("confine: cannot become an unprivileged user");
        return 1;
    }
    for (size_t i = 0; is_container && i < SPW_COUNT(denied_calls); i++)
        deny_system_call(denied_calls[i], EPERM);
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 1;
}
