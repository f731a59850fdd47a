/* Fixes for the limits that both locking and io_uring run into. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/units.h"
#include "doctor/checkup.h"
#include "doctor/shell.h"

void prescribe_memlock(struct checkup *checkup, uint64_t limit_bytes)
{
    struct findings *findings = &checkup->findings;
    struct user_name user = user_name();
    bool is_number = isdigit((unsigned char)user.text[0]), is_finite = limit_bytes != NO_LIMIT;
    char bytes[24] = "unlimited", kib[24] = "unlimited";
    struct rlimit limit = {0};

    if (is_finite) {
        snprintf(bytes, sizeof bytes, "%" PRIu64, limit_bytes);
        snprintf(kib, sizeof kib, "%" PRIu64, limit_bytes / SPW_KIB);
    }
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit_bytes <= limit.rlim_max)
        prescribe(findings, FIX_NOW, "ulimit -Sl %s", kib);
    else
        prescribe(findings, FIX_NOW, "sudo prlimit --pid $$ --memlock=%s", bytes);
    /* In limits.conf, ":N" is the user with that number. */
    prescribe(findings, FIX_PERSISTENT,
              "echo '%s%s - memlock %s' | sudo tee /etc/security/limits.d/spillway-%s.conf",
              is_number ? ":" : "", user.text, kib, user.text);
    prescribe(findings, FIX_SERVICE, "LimitMEMLOCK=%s", is_finite ? bytes : "infinity");
    prescribe(findings, FIX_CONTAINER, "--ulimit memlock=%s", is_finite ? bytes : "-1");
}

void prescribe_ring_calls(struct checkup *checkup)
{
    prescribe(&checkup->findings, FIX_SERVICE,
              "SystemCallFilter=io_uring_setup io_uring_enter io_uring_register");
    prescribe(&checkup->findings, FIX_CONTAINER, "--security-opt seccomp=unconfined");
}
