#include "tune/marks.h"

#include <string.h>

#include "base/text.h"
#include "tune/tuning.h"

#define MARK "tuned ("
#define EXPLANATION_START "# 'spillway tune' measured the values marked"

/* A mark from its first letter to its closing bracket. It is empty if the line has none. */
static struct editor_span find_mark(const struct editor *editor, const struct spw_ini_entry *entry)
{
    struct editor_span rest = editor_after_value(editor, entry), none = {0};
    const char *end = rest.start + rest.size_bytes, *comment = spw_skip_blanks(rest.start);

    if (comment >= end)
        return none;
    const char *start = spw_skip_blanks(comment + 1);
    if (start >= end || !spw_skip_word(start, MARK))
        return none;
    const char *close = memchr(start, ')', (size_t)(end - start));
    return close ? (struct editor_span){start, (size_t)(close + 1 - start)} : none;
}

bool marks_own(const struct editor *editor, const struct spw_option *option)
{
    const char *value = editor->options.values[option - spw_option_table];

    for (size_t i = 0; value && i < editor->outline.count; i++) {
        struct value_text marked = {""};

        if (editor->outline.items[i].option != option)
            continue;
        struct editor_span mark = find_mark(editor, &editor->outline.items[i]);
        if (!mark.size_bytes || mark.size_bytes >= sizeof marked.text)
            return false;
        memcpy(marked.text, mark.start + strlen(MARK), mark.size_bytes - strlen(MARK ")"));
        if (!spw_option_values_agree(option, value, marked.text))
            return false;
    }
    return value;
}

const char *marks_users_value(const struct editor *editor, const struct spw_option *option)
{
    return marks_own(editor, option) ? NULL : editor->options.values[option - spw_option_table];
}

static int replace_marks(struct editor *editor, const struct spw_option *option, const char *text)
{
    int status = 0;

    for (size_t i = 0; !status && i < editor->outline.count; i++) {
        const struct spw_ini_entry *entry = &editor->outline.items[i];
        struct editor_span mark = {0};

        if (entry->option == option)
            mark = find_mark(editor, entry);
        status = mark.size_bytes ? editor_replace(editor, mark, text) : 0;
    }
    return status;
}

int marks_set(struct editor *editor, const struct spw_option *option, const char *value,
              const char *meaning)
{
    char mark[sizeof(struct value_text) + 16], comment[sizeof mark + 128];

    snprintf(mark, sizeof mark, MARK "%s)", value);
    snprintf(comment, sizeof comment, "%s: %s", mark, meaning);
    int status = replace_marks(editor, option, mark);
    return status ? status : editor_set(editor, option, value, comment);
}

int marks_set_for_user(struct editor *editor, const struct spw_option *option, const char *value)
{
    int status = replace_marks(editor, option, "given");

    return status ? status : editor_set(editor, option, value, NULL);
}

int marks_explain(struct editor *editor)
{
    static const char explanation[] =
        "\n" EXPLANATION_START " \"tuned\", and updates them when it runs again.\n"
        "# To make one your own, change it or remove its mark.\n";

    for (size_t i = 0; i < SPW_OPTION_COUNT; i++)
        if (marks_own(editor, &spw_option_table[i]))
            return 0;
    if (strstr(editor->text, EXPLANATION_START))
        return 0;
    return editor_append(editor, explanation + !*editor->text);
}
