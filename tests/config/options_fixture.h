/* A fresh set of options for each test. */
#ifndef TESTS_CONFIG_OPTIONS_FIXTURE_H
#define TESTS_CONFIG_OPTIONS_FIXTURE_H

#include "support/test.h"

static spw_options *options;

static int set_up(void **state)
{
    return spw_options_create(&options);
}

static int tear_down(void **state)
{
    spw_options_destroy(options);
    return 0;
}

static const char *value_of(const char *key)
{
    const char *value;

    assert_ok(spw_options_get(options, key, &value));
    return value;
}

#endif
