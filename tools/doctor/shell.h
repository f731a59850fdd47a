/* Words for commands that will be pasted into a shell. */
#ifndef TOOLS_DOCTOR_SHELL_H
#define TOOLS_DOCTOR_SHELL_H

#include <limits.h>

struct shell_word {
    char text[4 * PATH_MAX + 8];
};

/* One word on one line, quoted if it must be, that no command takes for a flag. */
struct shell_word shell_word(const char *text);

/* The string lives until the end of the enclosing statement. */
#define SHELL(input) (shell_word(input).text)

struct user_name {
    char text[64];
};

/* Of the user that we run as, or else its number. */
struct user_name user_name(void);

#endif
