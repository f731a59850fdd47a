#include "tune/record.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "command.h"
#include "tune/marks.h"

enum concern { OF_DISK = 1, OF_DEVICE = 2 };

/* What the findings depend on, besides their own keys. */
static const struct {
    const char *key;
    enum concern concern;
} premises[] = {
    {"disk.path", OF_DISK},
    {"disk.engine", OF_DISK},
    {"disk.checksums", OF_DISK},
    {"device.kind", OF_DEVICE},
    {"device.index", OF_DEVICE},
    {"host.pages", OF_DISK | OF_DEVICE},
    {"host.numa_node", OF_DISK | OF_DEVICE},
};

static const char *value_in(const spw_options *options, const struct spw_option *option)
{
    const char *value = options->values[option - spw_option_table];

    return value ? value : option->default_value;
}

static bool is_special(const char *path)
{
    struct stat about;

    return !stat(path, &about) && !S_ISREG(about.st_mode);
}

static int read_input(const struct record *record, bool may_be_new, struct editor *editor)
{
    if (record->input_path)
        return editor_open(editor, record->input_path, may_be_new);
    return editor_start(editor, record->output_path);
}

static int choose_paths(struct record *record, const char *config_path, const char *output_path)
{
    record->output_path = output_path   ? output_path
                          : config_path ? config_path
                                        : RECORD_DEFAULT_PATH;
    if (!*record->output_path || (config_path && !*config_path))
        return spw_fail(-EINVAL, "the path of the config file is empty");
    int status = output_prepare(&record->output, record->output_path);
    if (status)
        return status;

    bool is_replaced = record->output.kind == OUTPUT_FILE && !record->output.file.is_in_place;
    if (!output_path && !is_replaced)
        return spw_fail(-EINVAL,
                        "'%.512s' is no file that can be updated; say with -o where to write",
                        record->output_path);
    record->input_path = config_path ? config_path : is_replaced ? record->output_path : NULL;
    return 0;
}

static void mention_relative_path(const struct spw_list *paths, const char *remedy)
{
    for (size_t i = 0; i < paths->count; i++)
        if (paths->items[i][0] != '/') {
            spw_set_error("disk.path has the relative path %s, so the config works only from this "
                          "folder; %s",
                          SPW_QUOTE(paths->items[i]), remedy);
            command_notice(NULL, spw_last_error());
            return;
        }
}

/* Takes the path's leading "." and ".." into the folder, so that it need not go on existing. */
static const char *follow_dots(char *folder, const char *path)
{
    for (;; path += strspn(path, "/")) {
        size_t length = strcspn(path, "/");
        char *slash = strrchr(folder, '/');

        if (!length || length > 2 || strspn(path, ".") != length)
            return path;
        if (length == 2 && slash)
            slash[slash == folder] = '\0';
        path += length;
    }
}

/* A server will hardly start in this folder. */
static int anchor_paths(spw_options *options, const struct spw_option *option, const char *paths)
{
    char folder[PATH_MAX], anchored[2 * PATH_MAX] = "";
    struct spw_list list;
    bool is_changed = false;

    int status = spw_list_split(paths, &list);
    if (status)
        return status;
    if (!getcwd(folder, sizeof folder) || strchr(folder, ',')) {
        mention_relative_path(&list, "give an absolute path that has no comma");
        return 0;
    }
    for (size_t i = 0, length = 0; i < list.count; i++, length = strlen(anchored)) {
        bool is_relative = list.items[i][0] != '/';
        char base[PATH_MAX];

        snprintf(base, sizeof base, "%s", is_relative ? folder : "");
        const char *rest = follow_dots(base, list.items[i]);
        snprintf(anchored + length, sizeof anchored - length, "%s%s%s%s", i ? "," : "", base,
                 *rest && strlen(base) > 1 ? "/" : "", rest);
        is_changed |= is_relative;
    }
    return is_changed ? spw_options_assign(options, option, anchored) : 0;
}

static int settle_disk_path(struct record *record)
{
    const struct spw_option *option = spw_option_find("disk.path");
    struct spw_settings settings;
    struct spw_list paths;

    spw_settings_from(&record->options, &settings);
    if (!settings.host_size)
        return spw_fail(-EINVAL, "host.size is 0, but every path between tiers passes the host");
    int status = spw_list_split(settings.disk_path, &paths);
    if (status || !settings.disk_size)
        return status;
    if (!paths.count) {
        command_notice(NULL, "disk.path is not set, so this tunes " SPW_DEFAULT_DISK_PATH
                             "; name your drives with --disk-path");
        return spw_options_assign(&record->options, option, SPW_DEFAULT_DISK_PATH);
    }
    const char *in_file = source_value(&record->sources, SOURCE_FILE, option);
    if (in_file && spw_option_values_agree(option, in_file, settings.disk_path) &&
        source_in_force(&record->sources, option) != SOURCE_FLAG) {
        mention_relative_path(&paths, "give the path as --disk-path to have it made absolute");
        return 0;
    }
    return anchor_paths(&record->options, option, settings.disk_path);
}

static int gather_options(struct record *record, const struct option_flags *given)
{
    struct sources *sources = &record->sources;

    int status = sources_add_file(sources, record->input_path, &record->editor.options,
                                  &record->editor.outline);
    if (!status)
        status = sources_add_overrides(sources, given);
    for (size_t i = 0; !status && i < SPW_OPTION_COUNT; i++) {
        const struct spw_option *option = &spw_option_table[i];

        if (marks_own(&record->editor, option)) {
            free(sources->sets[SOURCE_FILE].values[i]);
            sources->sets[SOURCE_FILE].values[i] = NULL;
        }
        enum source source = source_in_force(sources, option);
        if (source != SOURCE_DEFAULT)
            status =
                spw_options_assign(&record->options, option, source_value(sources, source, option));
    }
    return status ? status : settle_disk_path(record);
}

/* Some paths cannot be spelled in this file, or at all. */
static int rehearse(const struct record *record)
{
    const struct spw_option *option = spw_option_find("disk.path");
    struct editor scratch;

    int status = editor_start(&scratch, record->output_path);
    scratch.encoding = record->editor.encoding;
    if (!status)
        status = editor_set(&scratch, option, value_in(&record->options, option), NULL);
    editor_close(&scratch);
    return status;
}

int record_open(struct record *record, const struct option_flags *given, const char *output_path)
{
    *record = (struct record){0};

    int status = choose_paths(record, given->config_path, output_path);
    if (status)
        return status;
    status =
        read_input(record, !record->input_path || !strcmp(record->input_path, record->output_path),
                   &record->editor);
    if (!status)
        status = gather_options(record, given);
    if (!status)
        status = rehearse(record);
    return status && status != -ENOMEM ? -EINVAL : status;
}

void record_close(struct record *record)
{
    editor_close(&record->editor);
    sources_free(&record->sources);
    spw_options_clear(&record->options);
}

static bool agree(const struct spw_option *option, const char *a, const char *b)
{
    return a && b ? spw_option_values_agree(option, a, b) : a == b;
}

/*
 * Writes a value that the measurements took as given. Only a flag replaces one of the user's, and
 * only if they have not edited that since.
 */
static int write_given(struct record *record, const struct spw_option *option)
{
    const char *used = value_in(&record->options, option);
    const char *own = marks_users_value(&record->editor, option);
    bool is_edited = !agree(option, own, source_value(&record->sources, SOURCE_FILE, option));
    bool is_flag = source_in_force(&record->sources, option) == SOURCE_FLAG;

    if (own ? agree(option, own, used) : !record->options.values[option - spw_option_table])
        return 0;
    if (!is_edited && (is_flag || !own || !*own)) {
        if (own) {
            spw_set_error("%s was '%.400s' in the file, and is now '%.400s'", option->key, own,
                          used);
            command_notice(NULL, spw_last_error());
        }
        return marks_set_for_user(&record->editor, option, used);
    }
    spw_set_error("%s stays '%.400s' in the file, but the measurements were made with '%.400s'",
                  option->key, value_in(&record->editor.options, option), used);
    command_notice(NULL, spw_last_error());
    return 0;
}

static int write_finding(struct record *record, struct finding finding)
{
    const struct spw_option *option = spw_option_find(finding.key);
    const struct spw_option *paths = spw_option_find("disk.path");

    if (record->options.values[option - spw_option_table])
        return write_given(record, option);
    if (marks_users_value(&record->editor, option))
        return 0;
    /* Shares for other drives would keep the file from opening. */
    if (!strcmp(finding.key, "disk.shares") &&
        !agree(paths, value_in(&record->editor.options, paths), value_in(&record->options, paths)))
        finding = (struct finding){finding.key, {"auto"}, finding.meaning, true};
    if (finding.is_void && !marks_own(&record->editor, option))
        return 0;
    return marks_set(&record->editor, option, finding.value.text, finding.meaning);
}

static int edit(struct record *record, const struct findings *findings)
{
    unsigned concerns = (findings->drives.count ? OF_DISK : 0) |
                        (findings->device.kind != SPW_DEVICE_NONE ? OF_DEVICE : 0);
    struct finding list[MOST_FINDINGS];
    size_t count = findings_list(findings, list);

    int status = marks_explain(&record->editor);
    for (size_t i = 0; !status && i < SPW_COUNT(premises); i++)
        if (premises[i].concern & concerns)
            status = write_given(record, spw_option_find(premises[i].key));
    for (size_t i = 0; !status && i < count; i++)
        status = write_finding(record, list[i]);
    return status;
}

int record_write(struct record *record, const struct findings *findings)
{
    int status = 0;

    /* A pipe can be read only once. */
    if (record->input_path && !is_special(record->input_path)) {
        editor_close(&record->editor);
        status = read_input(record, true, &record->editor);
    }
    if (!status)
        status = edit(record, findings);
    if (!status)
        status = output_prepare(&record->output, record->output_path);
    return status ? status : output_write(&record->output, editor_write, &record->editor);
}

const char *record_users_value(const struct record *record, const char *key)
{
    return marks_users_value(&record->editor, spw_option_find(key));
}
