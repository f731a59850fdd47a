/* Runs the command as a user would. */
#ifndef TESTS_COMMAND_PROCESS_H
#define TESTS_COMMAND_PROCESS_H

#include <jansson.h>
#include <sys/types.h>

#include "support/rig.h"

struct launch {
    const char *program;   /* within the build folder; "spillway" if NULL */
    void (*prepare)(void); /* runs in the child, before the command does */
};

struct process {
    pid_t pid;
    int output_fd, errors_fd;
    int screen_fd; /* of its terminal, or -1 */

    /* Once it has finished. */
    int exit_status; /* or 128 plus the signal */
    uint64_t peak_resident_bytes;
    char output[16384], errors[4096];
};

/* `arguments` are split at spaces. The disk path defaults to test_directory(). */
void process_start(struct process *process, struct launch launch, const char *arguments);
void process_finish(struct process *process);

/* Starts and finishes it. The result is valid until the next call. */
const struct process *run_command(struct launch launch, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#define spillway(...) run_command((struct launch){0}, __VA_ARGS__)

/* It ended with this status and an error that holds `part`, and printed no result. */
void assert_refused(const struct process *process, int exit_status, const char *part);

/* Fails the test unless it ended with this status. Valid until the next call of either. */
json_t *json_report(const struct process *process, int exit_status);

/* Fails the test unless it succeeded with 0 mismatches. Valid until the next call. */
json_t *clean_report(const struct process *process);

/* Starts it with standard error on a terminal, and waits until that shows `part`. */
void process_start_on_terminal(struct process *process, const char *arguments, const char *part);

uint64_t report_number(json_t *report, const char *group, const char *key);
double report_real(json_t *report, const char *key);
const char *report_text(json_t *report, const char *key);

#endif
