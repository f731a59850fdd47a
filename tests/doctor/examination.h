/* Runs doctor's checkup in this process, where doubles reach it, and reads its JSON. */
#ifndef TESTS_DOCTOR_EXAMINATION_H
#define TESTS_DOCTOR_EXAMINATION_H

#include <jansson.h>

#include "support/rig.h"

/* Takes settings as make_options() does, or NULL for no config. Valid until the next call. */
json_t *examine(const char *settings);

/* The text report of that same checkup. */
const char *examined_text(void);

/* The value at a path such as "gpus.0.link.width", as compact JSON. */
#define assert_json(report, path, expected) assert_string_equal(json_at(report, path), expected)
const char *json_at(json_t *report, const char *path);

/* The nth finding on a topic, from 0, or NULL. */
json_t *find_finding(json_t *report, const char *topic, size_t nth);

/* The first on a topic. Fails the test unless it has this severity and `part` in its message. */
json_t *expect_finding(json_t *report, const char *topic, const char *severity, const char *part);

/* The first fix of a kind, or "". */
const char *fix_of(json_t *finding, const char *kind);

#endif
