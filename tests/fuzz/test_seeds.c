/* Replays the seeds of each target. Exactly those whose names start with "bad" are refused. */
#include <glob.h>
#include <stdio.h>

#include "fuzz/targets.h"
#include "support/test.h"

enum { MOST_SEED_BYTES = 16 << 10 };

struct target {
    const char *seeds;
    fuzz_target *run;
};

static void replay_seeds(void **state)
{
    static char bytes[MOST_SEED_BYTES];
    const struct target *target = *state;
    glob_t found;

    assert_int_equal(glob(target->seeds, 0, NULL, &found), 0);
    for (char **path = found.gl_pathv; *path; path++) {
        FILE *file = fopen(*path, "re");

        assert_non_null(file);
        size_t size_bytes = fread(bytes, 1, sizeof bytes, file);
        assert_true(feof(file));
        fclose(file);
        print_message("%s\n", *path);
        if (target->run(bytes, size_bytes) != !strstr(*path, "/bad"))
            fail_now("its name says otherwise; the latest message is \"%s\"", spw_last_error());
    }
    globfree(&found);
}

#define SEEDS_OF(format)                                                                    \
    {                                                                                       \
        .name = #format, .test_func = replay_seeds,                                         \
        .initial_state = &(struct target){"tests/fuzz/seeds/" #format "/*", fuzz_##format}, \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        SEEDS_OF(config),      SEEDS_OF(label), SEEDS_OF(layout), SEEDS_OF(request_log),
        SEEDS_OF(safetensors), SEEDS_OF(store), SEEDS_OF(trace),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
