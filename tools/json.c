#include "json.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

json_t *report_string(const char *text)
{
    json_t *value = json_string(text);
    char *ascii = value ? NULL : strdup(text);

    if (!ascii)
        return value;
    for (char *c = ascii; *c; c++)
        if (*c & 0x80)
            *c = '?';
    value = json_string(ascii);
    free(ascii);
    return value;
}

json_t *report_whole(uint64_t number)
{
    /* jansson's integers are signed. */
    return number > INT64_MAX ? json_real((double)number) : json_integer((json_int_t)number);
}

json_t *report_seconds(uint64_t time_ns)
{
    return json_real((double)time_ns / 1e9);
}

void report_put(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new(*object, key, value) == 0)
        return;
    json_decref(*object);
    *object = NULL;
}

void report_append(json_t **array, json_t *value)
{
    if (json_array_append_new(*array, value) == 0)
        return;
    json_decref(*array);
    *array = NULL;
}

int report_print_object(json_t *object)
{
    char *text = json_dumps(object, JSON_INDENT(2) | JSON_REAL_PRECISION(12));

    json_decref(object);
    if (!text)
        return spw_fail_memory();
    puts(text);
    free(text);
    return 0;
}
