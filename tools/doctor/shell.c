#include "doctor/shell.h"

#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@+"

static bool is_control(char c)
{
    return (unsigned char)c < ' ' || c == 0x7f;
}

struct shell_word shell_word(const char *text)
{
    struct shell_word word;
    size_t length = strnlen(text, PATH_MAX);
    bool is_plain = length && strspn(text, PLAIN_CHARACTERS) == length, has_controls = false;

    for (size_t i = 0; i < length; i++)
        has_controls |= is_control(text[i]);

    char *end = stpcpy(word.text, is_plain ? "" : has_controls ? "$'" : "'");
    end = stpcpy(end, *text == '-' ? "./" : "");
    for (const char *c = text; c < text + length; c++) {
        if (has_controls && (is_control(*c) || *c == '\'' || *c == '\\'))
            end += snprintf(end, sizeof "\\000", "\\%03o", (unsigned char)*c);
        else if (*c == '\'')
            end = stpcpy(end, "'\\''");
        else
            *end++ = *c;
    }
    stpcpy(end, is_plain ? "" : "'");
    return word;
}

struct user_name user_name(void)
{
    const struct passwd *user = getpwuid(geteuid());
    struct user_name name;

    /* An odd name would need other quoting in each file that it goes into. */
    if (user && strlen(user->pw_name) < sizeof name.text &&
        !user->pw_name[strspn(user->pw_name, PLAIN_CHARACTERS)])
        snprintf(name.text, sizeof name.text, "%s", user->pw_name);
    else
        snprintf(name.text, sizeof name.text, "%u", geteuid());
    return name;
}
