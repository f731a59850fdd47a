#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/suggest.h"
#include "base/text.h"
#include "command.h"
#include "spillway.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", command_run, "Run a trace, or a built-in model, across the tiers and check every byte"},
    {"layout", command_layout, "Find offsets for the buffers of a CSV file or a trace"},
    {"options", command_options, "Print the reference of all options, as Markdown"},
};

static void print_usage(FILE *stream)
{
    fputs("Spillway manages tensors across GPU memory, pinned host memory and NVMe.\n\n"
          "Usage: spillway COMMAND [FLAGS]\n\n",
          stream);
    for (size_t i = 0; i < SPW_COUNT(commands); i++)
        fprintf(stream, "  %-9s%s\n", commands[i].name, commands[i].summary);
    fputs("\n'spillway COMMAND --help' lists a command's flags; '--version' prints the version.\n",
          stream);
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_BAD_INPUT;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return EXIT_OK;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("spillway " SPW_VERSION);
        return EXIT_OK;
    }

    struct spw_suggestion suggestion = {.word = argv[1]};
    for (size_t i = 0; i < SPW_COUNT(commands); i++) {
        if (!strcmp(argv[1], commands[i].name))
            return commands[i].run(argc - 2, argv + 2);
        spw_suggestion_consider(&suggestion, commands[i].name);
    }
    spw_set_error("unknown command %s; did you mean '%s'?", SPW_QUOTE(argv[1]), suggestion.nearest);
    return command_fail(EXIT_BAD_INPUT);
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);

    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    spw_set_error("cannot write to standard output: %s", spw_errno_text(errno));
    return command_fail(EXIT_FAILED);
}
