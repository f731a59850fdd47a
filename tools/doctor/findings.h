/* What is wrong with a machine, and the commands that would put it right. */
#ifndef TOOLS_DOCTOR_FINDINGS_H
#define TOOLS_DOCTOR_FINDINGS_H

#include "base/array.h"
#include "base/error.h"

/* A problem is what strict mode refuses. A warning costs speed, or may become a problem. */
enum severity { SEVERITY_PROBLEM, SEVERITY_WARNING };

enum fix_kind {
    FIX_INSPECT,     /* a command that shows more, and changes nothing */
    FIX_NOW,         /* a command that lasts until the next boot or login, at least */
    FIX_PERSISTENT,  /* a command that lasts beyond that */
    FIX_SERVICE,     /* a line for the [Service] section of a systemd unit */
    FIX_CONTAINER,   /* flags of docker run */
    FIX_SETTING,     /* a line of the config */
    FIX_ALTERNATIVE, /* a line of the config that does without the rest */
    FIX_KINDS
};

struct fix {
    enum fix_kind kind;
    char *text;
};

struct finding {
    enum severity severity;
    const char *topic; /* static; that of the library's fallback where there is one */
    char *message;
    SPW_ARRAY(struct fix) fixes;
};

/* All zero is empty. */
struct findings {
    SPW_ARRAY(struct finding) list;
    bool is_out_of_memory; /* and so incomplete */
};

void diagnose(struct findings *findings, enum severity severity, const char *topic,
              const char *format, ...) SPW_PRINTF(4);

/* Adds a fix to the latest finding. */
void prescribe(struct findings *findings, enum fix_kind kind, const char *format, ...)
    SPW_PRINTF(3);

/* Writes `value` to a file of sysfs now, and at every boot by a tmpfiles.d rule called `name`. */
void prescribe_sysfs(struct findings *findings, const char *path, const char *value,
                     const char *name);

/* With NULL for `topic`, those of any. */
size_t findings_count(const struct findings *findings, enum severity severity, const char *topic);

void findings_free(struct findings *findings);

#endif
