/* Options from variables such as SPILLWAY_HOST_SIZE. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/suggest.h"
#include "base/text.h"
#include "config/options.h"

#define PREFIX "SPILLWAY_"

struct spw_variable spw_variable_for(const struct spw_option *option)
{
    struct spw_variable variable;

    snprintf(variable.name, sizeof variable.name, PREFIX "%s", option->key);
    for (char *c = variable.name; *c; c++) {
        if (*c == '.')
            *c = '_';
        else if (*c >= 'a' && *c <= 'z')
            *c = (char)(*c - 'a' + 'A');
    }
    return variable;
}

/* The option that this variable names or all but names, or NULL. */
static const struct spw_option *find_lookalike(const char *name)
{
    const struct spw_option *found = NULL;
    size_t to_beat = 3;

    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        const struct spw_option *option = &spw_option_table[i];
        size_t edits = spw_edit_distance(name, spw_variable_for(option).name, to_beat);

        /* Two edits turn a short key into another word: STRICT into SCRIPT. */
        if (edits < to_beat && (edits < 2 || strlen(option->key) >= 8)) {
            found = option;
            to_beat = edits;
        }
    }
    return found;
}

/* Other names that start with the prefix belong to scripts and tests, but these are all ours. */
static bool is_in_a_section(const char *name)
{
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return false;
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        const char *key = spw_option_table[i].key, *dot = strchr(key, '.');

        if (dot && strncmp(name, spw_variable_for(&spw_option_table[i]).name,
                           strlen(PREFIX) + (size_t)(dot + 1 - key)) == 0)
            return true;
    }
    return false;
}

static int read_variable(spw_options *draft, const char *name, const char *value)
{
    const struct spw_option *option = find_lookalike(name);

    if (!option && !is_in_a_section(name))
        return 0;
    if (!option)
        option = spw_option_nearest(name + strlen(PREFIX));
    struct spw_variable real = spw_variable_for(option);
    if (strcmp(name, real.name) != 0)
        return spw_fail(-EINVAL, "unknown environment variable %s; did you mean %s?",
                        SPW_QUOTE(name), real.name);

    int status = spw_options_assign(draft, option, value);
    return status ? spw_fail(status, "%s: %s", name, spw_last_error()) : 0;
}

int spw_options_read_environment(spw_options *options)
{
    spw_options draft = {0};
    int status = 0;

    if (!options)
        return spw_fail_null();
    for (char **entry = environ; entry && *entry && !status; entry++) {
        const char *equals = strchr(*entry, '=');
        struct spw_variable variable = {""};

        if (!equals || !equals[1])
            continue;
        memcpy(variable.name, *entry, spw_min((size_t)(equals - *entry), sizeof variable.name - 1));
        status = read_variable(&draft, variable.name, equals + 1);
    }
    return spw_options_settle(options, &draft, status);
}
