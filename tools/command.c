#include "command.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"
#include "spillway.h"

int command_fail(enum exit_status status)
{
    fprintf(stderr, "spillway: error: %s\n", spw_last_error());
    return (int)status;
}

void command_notice(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "spillway: notice: %s\n", message);
}

static void print_menu(FILE *stream, const struct command_menu *menu)
{
    fprintf(stream, "%s\n\n", menu->head);
    for (size_t i = 0; i < menu->count; i++)
        fprintf(stream, "  %-10s%s\n", menu->commands[i].name, menu->commands[i].summary);
    fprintf(stream, "\n%s\n", menu->foot);
}

int command_choose(const struct command_menu *menu, int argc, char **argv)
{
    if (argc < 1) {
        print_menu(stderr, menu);
        return EXIT_BAD_INPUT;
    }
    if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help")) {
        print_menu(stdout, menu);
        return EXIT_OK;
    }

    struct spw_suggestion suggestion = {.word = argv[0]};
    for (size_t i = 0; i < menu->count; i++) {
        if (!strcmp(argv[0], menu->commands[i].name))
            return menu->commands[i].run(argc - 1, argv + 1);
        spw_suggestion_consider(&suggestion, menu->commands[i].name);
    }
    spw_set_error("unknown %s %s; did you mean '%s'?", menu->noun, SPW_QUOTE(argv[0]),
                  suggestion.nearest);
    return command_fail(EXIT_BAD_INPUT);
}
