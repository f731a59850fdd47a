/* A strict reader of Prometheus text, which shares nothing with the writer but the UTF-8 decoder.
 */
#ifndef TESTS_FORMAT_EXPOSITION_H
#define TESTS_FORMAT_EXPOSITION_H

/* The first rule of the format, or of naming, that the text breaks, or NULL. Thread-safe. */
const char *exposition_fault(const char *text);

/* Of a series such as `name{a="b"}`, spelled as in the text. -1 if there is none. */
double exposition_value(const char *text, const char *series);

#endif
