/* What the subcommands share. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <stddef.h>

enum exit_status { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_BAD_INPUT = 2 };

/* Prints this thread's latest error, and returns `status`. */
int command_fail(enum exit_status status);

/* Prints a line on standard error. Its signature is that of a log callback. */
void command_notice(void *context, const char *message);

struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
};

/* Commands of which one word chooses. */
struct command_menu {
    const char *head, *foot; /* of its help, around the list */
    const char *noun;        /* what an entry is called in an error */
    const struct command *commands;
    size_t count;
};

/* Runs the command that the first argument names, or prints help. Returns the exit status. */
int command_choose(const struct command_menu *menu, int argc, char **argv);

/* Each takes the arguments after its own name. */
int command_run(int argc, char **argv);
int command_schedule(int argc, char **argv);
int command_layout(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_bench(int argc, char **argv);
int command_bench_cache(int argc, char **argv);
int command_bench_pool(int argc, char **argv);
int command_bench_swap(int argc, char **argv);
int command_tune(int argc, char **argv);
int command_config(int argc, char **argv);
int command_cache(int argc, char **argv);
int command_disk(int argc, char **argv);
int command_disk_format(int argc, char **argv);
int command_options(int argc, char **argv);

#endif
