#include "support/rig.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/text_file.h"

const char *test_directory(void)
{
    const char *directory = getenv("SPILLWAY_TEST_DIR");

    return directory ? directory : "/var/tmp";
}

void require_engine(const char *engine)
{
    /* Where io_uring is allowed, the missing parameters are what it objects to. */
    if (!strcmp(engine, "io_uring") && syscall(SYS_io_uring_setup, 1, NULL) && errno != EFAULT)
        skip();
}

static spw_options *options_from(char *settings)
{
    spw_options *options;

    assert_ok(spw_options_create(&options));
    assert_ok(spw_options_set(options, "program.drift", "0"));
    for (char *value; (value = strsep(&settings, " "));) {
        const char *key = strsep(&value, "=");

        if (value)
            assert_ok(spw_options_set(options, key, strcmp(value, ".") ? value : test_directory()));
    }
    return options;
}

spw_options *make_options(const char *format, ...)
{
    char settings[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(settings, sizeof settings, format, arguments);
    va_end(arguments);
    return options_from(settings);
}

int try_open_manager(const char *settings, spw_manager **manager)
{
    spw_options *options = make_options("%s", settings);
    int status = spw_manager_open(options, manager);

    spw_options_destroy(options);
    return status;
}

spw_manager *open_manager(const char *format, ...)
{
    char settings[1024];
    spw_manager *manager;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(settings, sizeof settings, format, arguments);
    va_end(arguments);
    assert_ok(try_open_manager(settings, &manager));
    return manager;
}

spw_program *make_program(const char *lines)
{
    spw_program *program;
    char *text;

    assert_true(asprintf(&text, "spillway-trace 1\n%s", lines) > 0);
    struct text_file file = text_file_from(text);
    assert_ok(spw_program_read_trace(file.path, &program));
    text_file_close(&file);
    free(text);
    return program;
}

spw_tensor tensor_named(spw_program *program, const char *name)
{
    struct spw_tensor_info info = {.struct_size = sizeof info};
    spw_tensor tensor;

    for (size_t i = 0;; i++) {
        assert_ok(spw_program_describe_tensor(program, i, &info, &tensor));
        if (!strcmp(info.name, name))
            return tensor;
    }
}

static uint64_t take_number(spw_stats *stats, const char *name)
{
    uint64_t number;

    assert_ok(spw_stats_number(stats, name, &number));
    spw_stats_destroy(stats);
    return number;
}

uint64_t manager_number(spw_manager *manager, const char *name)
{
    spw_stats *stats;

    assert_ok(spw_manager_stats(manager, &stats));
    return take_number(stats, name);
}

uint64_t program_number(spw_program *program, const char *name)
{
    spw_stats *stats;

    assert_ok(spw_program_stats(program, &stats));
    return take_number(stats, name);
}

uint64_t pool_number_of(spw_pool *pool, const char *name)
{
    spw_stats *stats;

    assert_ok(spw_pool_stats(pool, &stats));
    return take_number(stats, name);
}

const char *manager_text(spw_manager *manager, const char *name)
{
    static char copy[1024];
    const char *text = "";
    spw_stats *stats;

    assert_ok(spw_manager_stats(manager, &stats));
    spw_stats_text(stats, name, &text);
    snprintf(copy, sizeof copy, "%s", text);
    spw_stats_destroy(stats);
    return copy;
}

uint64_t smallest_size_in(const char *message)
{
    static const char lead[] = "that would do is ";

    assert_contains(message, lead);
    return strtoull(strstr(message, lead) + strlen(lead), NULL, 10);
}
