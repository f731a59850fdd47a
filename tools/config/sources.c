#include "config/sources.h"

#include <inttypes.h>
#include <stdio.h>

const char *const source_names[SOURCE_COUNT] = {"default", "file", "environment", "flag"};

int sources_add_file(struct sources *sources, const char *path, const spw_options *options,
                     const struct spw_ini_outline *outline)
{
    int status = 0;

    sources->path = path;
    for (size_t i = 0; !status && i < SPW_OPTION_COUNT; i++) {
        const struct spw_option *option = &spw_option_table[i];

        if (!options->values[i])
            continue;
        sources->line_numbers[i] = spw_ini_find(outline, option)->line_number;
        status = spw_options_assign(&sources->sets[SOURCE_FILE], option, options->values[i]);
    }
    return status;
}

int sources_add_overrides(struct sources *sources, const struct option_flags *given)
{
    int status = spw_options_read_environment(&sources->sets[SOURCE_ENVIRONMENT]);

    return status ? status : flags_set_options(given, &sources->sets[SOURCE_FLAG]);
}

void sources_free(struct sources *sources)
{
    for (int source = 0; source < SOURCE_COUNT; source++)
        spw_options_clear(&sources->sets[source]);
}

const char *source_value(const struct sources *sources, enum source source,
                         const struct spw_option *option)
{
    return source == SOURCE_DEFAULT ? option->default_value
                                    : sources->sets[source].values[option - spw_option_table];
}

enum source source_in_force(const struct sources *sources, const struct spw_option *option)
{
    enum source source = SOURCE_FLAG;

    while (source != SOURCE_DEFAULT && !source_value(sources, source, option))
        source--;
    return source;
}

struct source_place source_place(const struct sources *sources, enum source source,
                                 const struct spw_option *option)
{
    struct source_place place = {"default"};

    if (source == SOURCE_FILE)
        snprintf(place.text, sizeof place.text, "%s:%" PRIu64, sources->path,
                 sources->line_numbers[option - spw_option_table]);
    else if (source == SOURCE_ENVIRONMENT)
        snprintf(place.text, sizeof place.text, "%s", spw_variable_for(option).name);
    else if (source == SOURCE_FLAG)
        snprintf(place.text, sizeof place.text, "--%s", flag_name_of(option->key).text);
    return place;
}
