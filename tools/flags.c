#include "flags.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/decimal.h"
#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"
#include "command.h"
#include "slips.h"

enum { HELP_INDENT = 6, HELP_COLUMNS = 80 };

struct parser {
    struct command_line *line;
    char **next, **end;
    struct option_flags *given; /* NULL if the command takes no options */
    struct flag config;
    const char *last_value; /* if the argument before was a flag's value or ended with one */
};

static const struct flag config_flag = {
    "config", "FILE", "An INI file of options. The environment wins over it, and flags over both.",
    NULL, NULL};

/* The one option with a shorter flag as well, since every comparison of speeds gives it. */
static const char policy_flag[] = "policy", policy_key[] = "program.policy";

static const struct spw_option *find_option(const char *name)
{
    return spw_option_find(spw_same_word(name, policy_flag) ? policy_key : name);
}

struct flag_name flag_name_of(const char *key)
{
    struct flag_name name;

    snprintf(name.text, sizeof name.text, "%s", key);
    for (char *c = name.text; (c = strpbrk(c, "._"));)
        *c = '-';
    return name;
}

static int refuse_flag(const struct parser *parser, const char *name)
{
    struct flag_name option = flag_name_of(spw_option_nearest(name)->key);
    struct spw_suggestion suggestion = {.word = name};

    for (size_t i = 0; i < parser->line->flag_count; i++)
        spw_suggestion_consider(&suggestion, parser->line->flags[i].name);
    spw_suggestion_consider(&suggestion, "help");
    if (parser->given) {
        spw_suggestion_consider(&suggestion, config_flag.name);
        spw_suggestion_consider(&suggestion, option.text);
        spw_suggestion_consider(&suggestion, policy_flag);
    } else if (find_option(name) || spw_same_word(name, config_flag.name)) {
        return spw_fail(-EINVAL, "this command opens no tiers, so it does not take --%s", name);
    }
    if (!spw_suggestion_is_likely(&suggestion))
        return spw_fail(-EINVAL, "unknown flag %s; --help lists those of this command",
                        SPW_QUOTE(parser->next[-1]));
    return spw_fail(-EINVAL, "unknown flag %s; did you mean --%s?", SPW_QUOTE(parser->next[-1]),
                    suggestion.nearest);
}

static int take_value(struct parser *parser, const char *name, const char *attached,
                      const char **value)
{
    if (!attached && (parser->next == parser->end || !strncmp(*parser->next, "--", 2)))
        return spw_fail(-EINVAL, "--%s needs a value", name);
    *value = parser->last_value = attached ? attached : *parser->next++;
    return 0;
}

static int take_own_flag(struct parser *parser, struct flag *flag, const char *attached)
{
    /* A second list would look as if it added to the first. */
    if (flag->values && strstr(flag->values, ",...") && flag->value)
        return spw_fail(-EINVAL, "--%s is given twice; give it one list, with commas", flag->name);
    if (flag->values)
        return take_value(parser, flag->name, attached, &flag->value);
    if (attached && !spw_same_word(attached, "true") && !spw_same_word(attached, "false"))
        return spw_fail(-EINVAL, "--%s takes no value but true or false", flag->name);
    flag->value = attached && spw_same_word(attached, "false") ? NULL : "";
    return 0;
}

static struct flag *find_own_flag(const struct command_line *line, const char *name)
{
    for (struct flag *flag = line->flags; flag < line->flags + line->flag_count; flag++)
        if (spw_same_word(name, flag->name) || (flag->alias && spw_same_word(name, flag->alias)))
            return flag;
    return NULL;
}

/* A boolean's value is optional, so the next argument is its value only if it reads as one. */
static bool stands_alone(const struct parser *parser, const struct spw_option *option)
{
    struct spw_settings unused;

    return option->type == SPW_OPTION_BOOLEAN &&
           (parser->next == parser->end || spw_option_parse(option, *parser->next, &unused));
}

/* Whether the command has nothing that this option could change. */
static bool is_idle(const struct command_line *line, const char *key)
{
    return (line->opens_no_pool && spw_skip_word(key, "pool.")) ||
           (line->runs_no_program && spw_skip_word(key, "program.")) ||
           (line->opens_no_cache && spw_skip_word(key, "cache."));
}

static int take_flag(struct parser *parser, const char *argument)
{
    const char *equals = strchr(argument, '='), *attached = equals ? equals + 1 : NULL;
    struct flag_name name;

    argument += strspn(argument, "-");
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(argument, "="), argument);
    if (parser->given && spw_same_word(name.text, config_flag.name))
        return parser->config.value ? spw_fail(-EINVAL, "--config is given twice")
                                    : take_own_flag(parser, &parser->config, attached);
    struct flag *own = find_own_flag(parser->line, name.text);
    if (own)
        return take_own_flag(parser, own, attached);

    const struct spw_option *option = parser->given ? find_option(name.text) : NULL;
    if (!option)
        return refuse_flag(parser, name.text);
    if (!attached && stands_alone(parser, option))
        attached = "true";

    const char **value = &parser->given->values[option - spw_option_table];
    if (*value && option->type == SPW_OPTION_PATH)
        command_notice(NULL, "only the last --disk-path counts; for several drives, give it one "
                             "list, with commas");
    if (is_idle(parser->line, option->key)) {
        spw_set_error("--%s has no bearing on this command", flag_name_of(option->key).text);
        command_notice(NULL, spw_last_error());
    }
    return take_value(parser, name.text, attached, value);
}

static int take_operand(struct command_line *line, const char *value_before, const char *argument)
{
    int status = slips_check_operand(value_before, argument);

    if (status)
        return status;
    if (line->operand)
        return spw_fail(-EINVAL, "unexpected argument %s after %s", SPW_QUOTE(argument),
                        SPW_QUOTE(line->operand));
    line->operand = argument;
    return 0;
}

int flags_set_options(const struct option_flags *given, spw_options *options)
{
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        const char *key = spw_option_table[i].key;
        int status = given->values[i] ? spw_options_set(options, key, given->values[i]) : 0;

        if (status)
            return spw_fail(status, "--%s: %s", flag_name_of(key).text, spw_last_error());
    }
    return 0;
}

/* Help wins over all else, and shows the defaults because no flag has been taken. */
static bool asks_for_help(char **argument, char **end)
{
    for (; argument != end && strcmp(*argument, "--") != 0; argument++) {
        const char *name = *argument + strspn(*argument, "-");

        if (name != *argument && (spw_same_word(name, "help") || spw_same_word(name, "h")))
            return true;
    }
    return false;
}

int flags_collect(int argc, char **argv, struct command_line *line, struct option_flags *given)
{
    struct parser parser = {
        .line = line, .next = argv, .end = argv + argc, .given = given, .config = config_flag};
    bool flags_ended = false;
    int status = 0;

    line->wants_help = asks_for_help(parser.next, parser.end);
    while (!status && !line->wants_help && parser.next != parser.end) {
        const char *argument = *parser.next++, *value_before = parser.last_value;

        parser.last_value = NULL;
        if (flags_ended || argument[0] != '-' || !argument[1])
            status = take_operand(line, value_before, argument);
        else if (!strcmp(argument, "--"))
            flags_ended = true;
        else
            status = take_flag(&parser, argument);
    }
    line->config_path = parser.config.value;
    if (given)
        given->config_path = line->config_path;
    return status;
}

int flags_read_options(const struct option_flags *given, spw_options *options)
{
    int status = given->config_path ? spw_options_read_file(options, given->config_path) : 0;

    if (!status)
        status = spw_options_read_environment(options);
    if (!status)
        status = flags_set_options(given, options);
    if (!status)
        slips_notice_missing_units(options);
    return status;
}

int flags_parse(int argc, char **argv, struct command_line *line, spw_options *options)
{
    struct option_flags given = {0};

    int status = flags_collect(argc, argv, line, options ? &given : NULL);
    if (status || line->wants_help || !options)
        return status;
    return flags_read_options(&given, options);
}

int flag_choose(const struct flag *flag, const char *const *names, int *choice)
{
    *choice = spw_find_word(flag->value, names);
    if (*choice >= 0)
        return 0;
    return spw_fail(-EINVAL, "--%s is %s, but it takes %s", flag->name, SPW_QUOTE(flag->value),
                    SPW_LIST(names));
}

int flag_read_whole(const struct flag *flag, uint64_t least, uint64_t most, uint64_t *value)
{
    if (!spw_parse_whole(flag->value, value) && *value >= least && *value <= most)
        return 0;
    return spw_fail(-EINVAL, "--%s is %s, but it takes a whole number from %" PRIu64 " to %" PRIu64,
                    flag->name, SPW_QUOTE(flag->value), least, most);
}

static void print_flag(const struct flag *flag)
{
    size_t column = HELP_COLUMNS;

    printf("  --%s", flag->name);
    if (flag->alias)
        printf(", %s%s", flag->alias[1] ? "--" : "-", flag->alias);
    if (flag->values)
        printf(" %s", flag->values);
    if (flag->values && flag->value && flag->value[0])
        printf("  (default: %s)", flag->value);
    for (const char *word = flag->help; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");

        if (column + length >= HELP_COLUMNS)
            column = (size_t)printf("\n%*s", HELP_INDENT - 1, "") - 1;
        column += (size_t)printf(" %.*s", (int)length, word);
        word += length;
    }
    putchar('\n');
}

void flags_print_help(const struct command_line *line)
{
    puts("Flags:");
    for (size_t i = 0; i < line->flag_count; i++)
        print_flag(&line->flags[i]);
}

void flags_print_options_help(const struct command_line *line)
{
    struct spw_option_info option = {.struct_size = sizeof option};

    print_flag(&config_flag);
    puts("\nOptions. --host-size is also SPILLWAY_HOST_SIZE, and size under [host] in the file.\n"
         "Sizes are like 512M or 1.5GiB, which are binary, or 2GB, which is decimal.");
    for (size_t i = 0; !spw_options_describe(i, &option); i++) {
        struct flag_name name = flag_name_of(option.key);
        struct flag flag = {name.text, option.values, option.help, option.default_value, NULL};

        if (!strcmp(option.key, policy_key))
            flag.alias = policy_flag;
        if (!is_idle(line, option.key))
            print_flag(&flag);
    }
}
