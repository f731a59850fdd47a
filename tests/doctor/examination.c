#include "doctor/examination.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "doctor/report.h"

static char printed[16384];

static void capture_text(const struct checkup *checkup)
{
    int fd = memfd_create("report", MFD_CLOEXEC), output = dup(STDOUT_FILENO);

    fflush(stdout);
    dup2(fd, STDOUT_FILENO);
    checkup_print(checkup);
    fflush(stdout);
    dup2(output, STDOUT_FILENO);
    memset(printed, 0, sizeof printed);
    assert_true(pread(fd, printed, sizeof printed - 1, 0) > 0);
    close(fd);
    close(output);
}

json_t *examine(const char *settings)
{
    static json_t *report;
    spw_options *options = make_options("%s", settings ? settings : "disk.path=.");
    struct checkup checkup = {.has_config = settings};

    assert_ok(checkup_run(&checkup, options));
    json_decref(report);
    report = checkup_json(&checkup);
    assert_non_null(report);
    capture_text(&checkup);
    checkup_free(&checkup);
    spw_options_destroy(options);
    return report;
}

const char *examined_text(void)
{
    return printed;
}

const char *json_at(json_t *report, const char *path)
{
    static char text[4096];
    json_t *value = report;

    for (char *rest = strdupa(path), *step; (step = strsep(&rest, "."));)
        value = json_is_array(value) ? json_array_get(value, strtoul(step, NULL, 10))
                                     : json_object_get(value, step);
    memset(text, 0, sizeof text);
    json_dumpb(value, text, sizeof text - 1, JSON_COMPACT | JSON_ENCODE_ANY);
    return text;
}

static const char *text_of(json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

json_t *find_finding(json_t *report, const char *topic, size_t nth)
{
    json_t *findings = json_object_get(report, "findings");

    for (size_t i = 0; i < json_array_size(findings); i++)
        if (!strcmp(text_of(json_array_get(findings, i), "topic"), topic) && !nth--)
            return json_array_get(findings, i);
    return NULL;
}

json_t *expect_finding(json_t *report, const char *topic, const char *severity, const char *part)
{
    json_t *finding = find_finding(report, topic, 0);

    if (!finding)
        fail_now("no finding on %s in %s", topic, json_at(report, "findings"));
    assert_contains(text_of(finding, "message"), part);
    assert_string_equal(text_of(finding, "severity"), severity);
    return finding;
}

const char *fix_of(json_t *finding, const char *kind)
{
    json_t *fixes = json_object_get(finding, "fixes");

    for (size_t i = 0; i < json_array_size(fixes); i++)
        if (!strcmp(text_of(json_array_get(fixes, i), "kind"), kind))
            return text_of(json_array_get(fixes, i), "text");
    return "";
}
