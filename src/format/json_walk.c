#include "format/json_walk.h"

#include <string.h>

#include "base/error.h"
#include "base/numbers.h"

/* The next byte that is not white space, or -1 at the end. */
static int peek(struct spw_json_walk *walk)
{
    for (; walk->at < walk->size_bytes; walk->at++) {
        char next = walk->text[walk->at];

        if (next != ' ' && next != '\n' && next != '\r' && next != '\t')
            return (unsigned char)next;
    }
    return -1;
}

static bool accept(struct spw_json_walk *walk, char mark)
{
    bool is_there = peek(walk) == mark;

    walk->at += is_there;
    return is_there;
}

static int refuse(const struct spw_json_walk *walk, size_t at, const char *cause)
{
    size_t line = 1, column = 1;

    for (size_t i = 0; i < at; i++) {
        line += walk->text[i] == '\n';
        column = walk->text[i] == '\n' ? 1 : column + 1;
    }
    return spw_fail(-EINVAL, "bad JSON at line %zu, column %zu: %s", line, column,
                    at < walk->size_bytes ? cause : "it ends too soon");
}

int spw_json_take(struct spw_json_walk *walk, json_t **value)
{
    bool is_string = peek(walk) == '"';
    size_t left_bytes = walk->size_bytes - walk->at;
    size_t window_bytes = is_string ? left_bytes : spw_min(left_bytes, SPW_MAX_JSON_VALUE_BYTES);
    json_error_t error;

    *value = json_loadb(
        walk->text + walk->at, window_bytes,
        JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    size_t taken_bytes = (size_t)error.position;
    if (*value) {
        walk->at += taken_bytes;
        return 0;
    }
    if (!error.text[0] || json_error_code(&error) == json_error_out_of_memory)
        return spw_fail_memory();
    if (taken_bytes == window_bytes && window_bytes < left_bytes)
        return refuse(walk, walk->at, "a value is longer than the limit of 64 KiB");

    /* What follows is the file's text, which jansson does not escape. */
    char *quotation = strstr(error.text, " near ");
    if (quotation)
        *quotation = '\0';
    return refuse(walk, walk->at + spw_excess(taken_bytes, taken_bytes < left_bytes), error.text);
}

static int walk_member(struct spw_json_walk *walk, spw_json_visitor *visit, void *context)
{
    json_t *key = NULL;
    int status = peek(walk) == '"' ? spw_json_take(walk, &key)
                                   : refuse(walk, walk->at, "a key in double quotes expected");

    if (!status && strlen(json_string_value(key)) < json_string_length(key))
        status = refuse(walk, walk->at - 1, "a key holds a NUL");
    if (!status && !accept(walk, ':'))
        status = refuse(walk, walk->at, "':' expected");
    if (!status)
        status = visit(walk, json_string_value(key), context);
    json_decref(key);
    return status;
}

int spw_json_walk_object(struct spw_json_walk *walk, spw_json_visitor *visit, void *context)
{
    if (!accept(walk, '{'))
        return refuse(walk, walk->at, "'{' expected");
    if (accept(walk, '}'))
        return 0;
    do {
        int status = walk_member(walk, visit, context);
        if (status)
            return status;
    } while (accept(walk, ','));
    return accept(walk, '}') ? 0 : refuse(walk, walk->at, "',' or '}' expected");
}

static int skip_value(struct spw_json_walk *walk, const char *key, void *context)
{
    json_t *value;
    int status = spw_json_take(walk, &value);

    (void)key;
    (void)context;
    json_decref(value);
    return status;
}

int spw_json_skip(struct spw_json_walk *walk)
{
    return peek(walk) == '{' ? spw_json_walk_object(walk, skip_value, NULL)
                             : skip_value(walk, NULL, NULL);
}

const char *spw_json_label(const json_t *value)
{
    const char *text = json_string_value(value);

    for (size_t i = 0; i < json_string_length(value); i++)
        if ((unsigned char)text[i] < ' ')
            return NULL;
    return json_string_length(value) ? text : NULL;
}

int spw_json_walk_text(const char *text, size_t size_bytes, spw_json_visitor *visit, void *context)
{
    struct spw_json_walk walk = {text, size_bytes, 0};
    int status = spw_json_walk_object(&walk, visit, context);

    return !status && peek(&walk) >= 0 ? refuse(&walk, walk.at, "text follows the object") : status;
}
