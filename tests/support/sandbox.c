#include "support/sandbox.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/numbers.h"

void deny_system_call(int number, int error)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {SPW_COUNT(rules), rules};

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        abort();
}

void limit_resource(int resource, uint64_t limit)
{
    /* Takes effect at the next exec. An ordinary user is refused, and has nothing to give up. */
    if (resource == RLIMIT_MEMLOCK)
        prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK, 0, 0, 0);
    if (setrlimit(resource, &(struct rlimit){limit, limit}))
        abort();
}
