/*
 * Walks the members of a large JSON object. Jansson parses each key and value, but never the whole,
 * whose tree could take a hundred times the size of the text.
 */
#ifndef SPW_FORMAT_JSON_WALK_H
#define SPW_FORMAT_JSON_WALK_H

#include <jansson.h>
#include <stdbool.h>

/* For any value but a string. */
enum { SPW_MAX_JSON_VALUE_BYTES = 64 << 10 };

struct spw_json_walk {
    const char *text;
    size_t size_bytes; /* less than 2 GiB */
    size_t at;
};

/* It must take the member's value, by one of the calls below. */
typedef int spw_json_visitor(struct spw_json_walk *walk, const char *key, void *context);

int spw_json_walk_object(struct spw_json_walk *walk, spw_json_visitor *visit, void *context);

/* The caller releases `value`, which is NULL after a failure. */
int spw_json_take(struct spw_json_walk *walk, json_t **value);

/* Of an object, the limit applies to each member. */
int spw_json_skip(struct spw_json_walk *walk);

/* The text of a string that is not empty and has no control character, or else NULL. */
const char *spw_json_label(const json_t *value);

/* Walks a text that is one object, and white space. */
int spw_json_walk_text(const char *text, size_t size_bytes, spw_json_visitor *visit, void *context);

#endif
