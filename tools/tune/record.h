/* The config file of a tuning: what it says beforehand, and what is written into it afterwards. */
#ifndef TOOLS_TUNE_RECORD_H
#define TOOLS_TUNE_RECORD_H

#include "config/editor.h"
#include "config/sources.h"
#include "output.h"
#include "tune/findings.h"

#define RECORD_DEFAULT_PATH "spillway.ini"

/* All zero may be closed. */
struct record {
    const char *input_path; /* NULL to start from nothing */
    const char *output_path;
    struct output output;
    struct editor editor;
    struct sources sources; /* of the file, only what is the user's */
    spw_options options;    /* to measure with: those sources together, and a disk.path */
};

/*
 * Fails now for whatever can be known to keep the result from being written. `output_path` may be
 * NULL, and the paths must outlive the record. A fault of the config or the flags is -EINVAL.
 */
int record_open(struct record *record, const struct option_flags *given, const char *output_path);
void record_close(struct record *record);

/* Reads the file again, in case it was edited meanwhile, and replaces it. */
int record_write(struct record *record, const struct findings *findings);

/* Afterwards: the user's value of an option, which tuning has left alone, or NULL. */
const char *record_users_value(const struct record *record, const char *key);

#endif
