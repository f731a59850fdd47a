#include "config/options.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/sized.h"

/* The struct's first published size. It only grows. */
enum { FIRST_OPTION_INFO_BYTES = 40 };

int spw_options_create(spw_options **options)
{
    if (!options)
        return spw_fail_null();
    *options = spw_allocate(1, sizeof **options);
    return *options ? 0 : -ENOMEM;
}

void spw_options_clear(spw_options *options)
{
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        free(options->values[i]);
        options->values[i] = NULL;
    }
}

void spw_options_destroy(spw_options *options)
{
    if (options)
        spw_options_clear(options);
    free(options);
}

int spw_options_assign(spw_options *options, const struct spw_option *option, const char *value)
{
    struct spw_settings scratch;
    char **slot = &options->values[option - spw_option_table];

    int status = spw_option_parse(option, value, &scratch);
    if (status)
        return status;
    char *copy = strdup(value); /* first, since `value` may be the one that it replaces */
    if (!copy)
        return spw_fail_memory();
    free(*slot);
    *slot = copy;
    return 0;
}

int spw_options_settle(spw_options *options, spw_options *draft, int status)
{
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        if (draft->values[i] && !status) {
            free(options->values[i]);
            options->values[i] = draft->values[i];
        } else {
            free(draft->values[i]);
        }
        draft->values[i] = NULL;
    }
    return status;
}

int spw_options_set(spw_options *options, const char *key, const char *value)
{
    if (!options || !key || !value)
        return spw_fail_null();
    const struct spw_option *option = spw_option_find(key);
    return option ? spw_options_assign(options, option, value) : -EINVAL;
}

static const char *value_of(const spw_options *options, const struct spw_option *option)
{
    const char *value = options ? options->values[option - spw_option_table] : NULL;

    return value ? value : option->default_value;
}

int spw_options_get(const spw_options *options, const char *key, const char **value)
{
    if (!options || !key || !value)
        return spw_fail_null();
    const struct spw_option *option = spw_option_find(key);
    if (!option)
        return -EINVAL;
    *value = value_of(options, option);
    return 0;
}

int spw_options_describe(size_t index, struct spw_option_info *info)
{
    if (!info)
        return spw_fail_null();
    if (index >= SPW_OPTION_COUNT)
        return spw_fail(-ENOENT, "there are only %d options", SPW_OPTION_COUNT);

    const struct spw_option *option = &spw_option_table[index];
    struct spw_option_info own = {
        .key = option->key,
        .values = option->values,
        .default_value = option->default_value,
        .help = option->help,
    };
    return spw_sized_write(info, FIRST_OPTION_INFO_BYTES, &own, sizeof own);
}

void spw_options_set_log(spw_options *options, void (*log)(void *context, const char *message),
                         void *context)
{
    if (!options)
        return;
    options->log = log;
    options->log_context = context;
}

void spw_settings_from(const spw_options *options, struct spw_settings *settings)
{
    memset(settings, 0, sizeof *settings);
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        const struct spw_option *option = &spw_option_table[i];

        /* Cannot fail: a value is checked before it is kept. */
        (void)spw_option_parse(option, value_of(options, option), settings);
    }
    if (options) {
        settings->log = options->log;
        settings->log_context = options->log_context;
    }
}
