/* What the subcommands share. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

enum exit_status { EXIT_OK = 0, EXIT_FAILED = 1, EXIT_BAD_INPUT = 2 };

/* Prints this thread's latest error, and returns `status`. */
int command_fail(enum exit_status status);

/* Prints a line on standard error. Its signature is that of a log callback. */
void command_notice(void *context, const char *message);

/* Each takes the arguments after its own name. */
int command_run(int argc, char **argv);
int command_layout(int argc, char **argv);
int command_options(int argc, char **argv);

#endif
