/* Whether io_uring works, and if not, who forbids it. */
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "disk/ring_setup.h"
#include "doctor/checkup.h"
#include "host/kernel_file.h"

static bool is_administrator(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return !syscall(SYS_capget, &header, sets) && sets[0].effective & 1U << CAP_SYS_ADMIN;
}

/* 1 leaves io_uring to administrators and one group, and 2 to nobody. */
static bool sysctl_denies(void)
{
    uint64_t level = spw_kernel_number("/proc/sys/kernel", "io_uring_disabled", NULL, 0);
    uint64_t group = spw_kernel_number("/proc/sys/kernel", "io_uring_group", NULL, UINT64_MAX);
    bool is_member = group < UINT32_MAX && (group == getegid() || group_member((gid_t)group));

    return level > 1 || (level && !is_member && !is_administrator());
}

/* The sysctl stops only new rings, and the usual filters this too. liburing 2.1 has no wrapper. */
static bool is_entering_denied(void)
{
    return syscall(SYS_io_uring_enter, -1, 0, 0, 0, NULL, 0) < 0 && errno == EPERM;
}

static unsigned find_denials(int error)
{
    bool by_sysctl = error == -EPERM && sysctl_denies();
    bool is_filtered = prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER;

    if (by_sysctl && is_filtered && is_entering_denied())
        return DENIED_BY_SYSCTL | DENIED_BY_SECCOMP;
    if (by_sysctl)
        return DENIED_BY_SYSCTL;
    return is_filtered && (error == -EPERM || error == -ENOSYS) ? DENIED_BY_SECCOMP
                                                                : DENIED_BY_KERNEL;
}

static const char *cause_of(unsigned denials)
{
    switch (denials) {
    case DENIED_BY_SYSCTL:
        return "the sysctl kernel.io_uring_disabled forbids it";
    case DENIED_BY_SECCOMP:
        return "a seccomp filter forbids it";
    case DENIED_BY_SYSCTL | DENIED_BY_SECCOMP:
        return "both the sysctl kernel.io_uring_disabled and a seccomp filter forbid it";
    default:
        return "it needs Linux 5.6 with CONFIG_IO_URING, the consent of any security module, and "
               "on some kernels room under the memlock limit";
    }
}

static void report_denial(struct checkup *checkup)
{
    const struct rings *rings = &checkup->rings;
    struct findings *findings = &checkup->findings;

    /* Without a disk tier, only files that are lent to a program would miss it. */
    diagnose(findings, checkup->uses_disk ? SEVERITY_PROBLEM : SEVERITY_WARNING, "disk.engine",
             "io_uring is unavailable (%s): %s", spw_errno_text(rings->error),
             cause_of(rings->denials));
    if (rings->denials & DENIED_BY_SYSCTL) {
        prescribe(findings, FIX_NOW, "sudo sysctl -w kernel.io_uring_disabled=0");
        prescribe(findings, FIX_PERSISTENT,
                  "echo 'kernel.io_uring_disabled = 0' | sudo tee /etc/sysctl.d/99-spillway.conf");
    }
    if (rings->denials & DENIED_BY_SECCOMP)
        prescribe_ring_calls(checkup);
    if (rings->error == -ENOMEM)
        prescribe_memlock(checkup, NO_LIMIT);
    prescribe(findings, FIX_ALTERNATIVE, "disk.engine = threads");
}

static void judge_polling_on_threads(struct checkup *checkup, const char *key, bool is_set)
{
    if (!is_set || !checkup->uses_disk)
        return;
    diagnose(&checkup->findings, SEVERITY_PROBLEM, key,
             "%s needs io_uring, but disk.engine is threads", key);
    prescribe(&checkup->findings, FIX_SETTING, "%s = false", key);
}

int examine_rings(struct checkup *checkup)
{
    const struct spw_settings *settings = &checkup->settings;
    struct spw_engine_request request = {.fd = -1, .depth = 1, .node = SPW_NO_NODE, .sqpoll = true};
    struct rings *rings = &checkup->rings;
    struct io_uring ring;
    struct spw_ring_grant grant = spw_ring_set_up(&request, &ring);

    rings->error = grant.refused.ring;
    if (rings->error) {
        rings->denials = find_denials(rings->error);
    } else {
        rings->sqpoll = probe_of(!grant.refused.sqpoll);
        spw_ring_tear_down(&ring);
    }

    if (settings->disk_engine == SPW_ENGINE_THREADS) {
        judge_polling_on_threads(checkup, "disk.sqpoll", settings->disk_sqpoll);
        judge_polling_on_threads(checkup, "disk.iopoll", settings->disk_iopoll);
    } else if (rings->error) {
        report_denial(checkup);
    } else if (grant.refused.sqpoll && settings->disk_sqpoll && checkup->uses_disk) {
        diagnose(&checkup->findings, SEVERITY_PROBLEM, "disk.sqpoll",
                 "the kernel refuses a polling thread (%s), which takes Linux 5.11",
                 spw_errno_text(grant.refused.sqpoll));
        prescribe(&checkup->findings, FIX_SETTING, "disk.sqpoll = false");
    }
    return 0;
}
