/*
 * Tells the lines of a config file that tuning wrote from the user's own. Its comment repeats the
 * value, so a line becomes the user's as soon as they change the value or drop the mark:
 *
 *     queue_depth = 64            # tuned (64): requests in flight for each drive and direction
 */
#ifndef TOOLS_TUNE_MARKS_H
#define TOOLS_TUNE_MARKS_H

#include "config/editor.h"

/* Whether the file sets the option, and only on marked lines. */
bool marks_own(const struct editor *editor, const struct spw_option *option);

/* The value, if the file sets one that is the user's. Otherwise NULL. */
const char *marks_users_value(const struct editor *editor, const struct spw_option *option);

/* Sets an option that the user has not, on a marked line. `meaning` is for a line that is new. */
int marks_set(struct editor *editor, const struct spw_option *option, const char *value,
              const char *meaning);

/* Sets an option as the user's own. */
int marks_set_for_user(struct editor *editor, const struct spw_option *option, const char *value);

/* Adds a comment on what the marks mean, unless the file has had it before. */
int marks_explain(struct editor *editor);

#endif
