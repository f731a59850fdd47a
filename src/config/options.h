/* A set of options, as the readers see it. */
#ifndef SPW_CONFIG_OPTIONS_H
#define SPW_CONFIG_OPTIONS_H

#include "config/table.h"

/* All zero is a set of defaults. */
struct spw_options {
    char *values[SPW_OPTION_COUNT]; /* in the table's order; each one valid, or NULL if not set */
    void (*log)(void *context, const char *message);
    void *log_context;
};

/* Checks the value and keeps a copy. A failure changes nothing. */
int spw_options_assign(spw_options *options, const struct spw_option *option, const char *value);

/*
 * Readers collect their values in a draft, so that they set all or none. This moves them into
 * `options` if `status` is 0, drops them otherwise, and returns `status`.
 */
int spw_options_settle(spw_options *options, spw_options *draft, int status);

/* Frees the values of a set that is not itself on the heap, which leaves it with the defaults. */
void spw_options_clear(spw_options *options);

/* Far longer than any real name, so one that is cut short to fit is still unknown. */
struct spw_variable {
    char name[96];
};

/* SPILLWAY_HOST_SIZE for host.size. */
struct spw_variable spw_variable_for(const struct spw_option *option);

#endif
