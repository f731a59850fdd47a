#include "command.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/suggest.h"
#include "base/text.h"
#include "spillway.h"

enum { MOST_MENU_ENTRIES = 16 };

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

static int refuse_choice(const struct command_menu *menu, const char *word)
{
    const char *names[MOST_MENU_ENTRIES + 1] = {NULL};

    for (size_t i = 0; i < spw_min(menu->count, MOST_MENU_ENTRIES); i++)
        names[i] = menu->commands[i].name;
    struct spw_phrase guess = spw_guess(word, names);
    if (guess.text[0])
        spw_set_error("unknown %s %s%s", menu->noun, SPW_QUOTE(word), guess.text);
    else
        spw_set_error("unknown %s %s; the %s comes first, and is %s", menu->noun, SPW_QUOTE(word),
                      menu->noun, SPW_LIST(names));
    return command_fail(EXIT_BAD_INPUT);
}

static bool asks_for_help(const char *word)
{
    return !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
}

int command_choose(const struct command_menu *menu, int argc, char **argv)
{
    if (argc < 1) {
        print_menu(stderr, menu);
        return EXIT_BAD_INPUT;
    }
    if (asks_for_help(argv[0])) {
        static char help_flag[] = "--help";

        if (argc == 1 || argv[1][0] == '-' || asks_for_help(argv[1])) {
            print_menu(stdout, menu);
            return EXIT_OK;
        }
        /* "help run" is "run --help". */
        memmove(argv, argv + 1, (size_t)(argc - 1) * sizeof *argv);
        argv[argc - 1] = help_flag;
    }
    for (size_t i = 0; i < menu->count; i++)
        if (!strcmp(argv[0], menu->commands[i].name))
            return menu->commands[i].run(argc - 1, argv + 1);
    return refuse_choice(menu, argv[0]);
}
