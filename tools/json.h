/* Building the one JSON object that --json prints. */
#ifndef TOOLS_JSON_H
#define TOOLS_JSON_H

#include <jansson.h>
#include <stdint.h>

/* Takes any bytes, as a path can hold, though JSON holds only UTF-8. */
json_t *report_string(const char *text);

json_t *report_whole(uint64_t number);
json_t *report_seconds(uint64_t time_ns);

/* Adds to an object, taking over `value`. Any failure turns the object into NULL, and so on up. */
void report_put(json_t **object, const char *key, json_t *value);

/* The same for an array. */
void report_append(json_t **array, json_t *value);

/* Prints it on standard output, and takes it over. */
int report_print_object(json_t *object);

#endif
