/* The INI editor, and the marks that tuning leaves with it. */
#include <stdio.h>
#include <uchar.h>

#include "base/random.h"
#include "base/text.h"
#include "config/editor.h"
#include "support/test.h"
#include "support/text_file.h"
#include "tune/marks.h"

#define BOM "\xef\xbb\xbf"

enum { ROOM_BYTES = 16384 };

struct bytes {
    char data[ROOM_BYTES];
    size_t size;
};

static struct editor editor;

static int close_editor(void **state)
{
    editor_close(&editor);
    return 0;
}

static int try_open(const void *data, size_t size_bytes)
{
    static struct text_file file;

    editor_close(&editor);
    file = text_file_from_bytes(data, size_bytes);
    int status = editor_open(&editor, file.path, false);
    text_file_close(&file);
    return status;
}

static void open_text(const char *text)
{
    assert_ok(try_open(text, strlen(text)));
}

static void save(struct bytes *saved)
{
    FILE *stream = fmemopen(saved->data, ROOM_BYTES, "w");

    assert_ok(editor_write(stream, &editor));
    saved->size = ftell(stream);
    fclose(stream);
}

static void each_edit_changes_only_what_it_must(void **state)
{
    static const struct {
        const char *before, *key, *value, *after;
    } cases[] = {
        {"", "disk.threads", "2", "[disk]\nthreads = 2\n"},
        {"", "strict", "on", "[spillway]\nstrict = on\n"},
        {"host.size=1G\n[disk]\n", "strict", "on", "host.size=1G\nstrict = on\n[disk]\n"},
        {"# mine", "disk.threads", "2", "# mine\n\n[disk]\nthreads = 2"},
        {BOM "[DISK] ;a\r\n;b\r\n[host]\r\n", "disk.threads", "2",
         BOM "[DISK] ;a\r\nthreads = 2\r\n;b\r\n[host]\r\n"},
        {"[disk]\rsize=1G #a", "disk.threads", "2", "[disk]\rsize=1G #a\rthreads = 2"},
        {BOM "\tDisk-Threads :  '8'\t; a # b\n", "disk.threads", "2",
         BOM "\tDisk-Threads :  2\t; a # b\n"},
        {"disk.threads=8#a\n[disk]\nthreads=8\n", "disk.threads", "16",
         "disk.threads=16#a\n[disk]\nthreads=16\n"},
        {"disk.path=/a#1 # b\n", "disk.path", "/c #2", "disk.path=\"/c #2\" # b\n"},
        {"disk.path='/a'#b\n", "disk.path", "/c", "disk.path=\"/c\"#b\n"},
        {"disk.path= ;b\n", "disk.path", "/c", "disk.path= \"/c\";b\n"},
        {"disk.path=\n", "disk.path", "/\"c", "disk.path='/\"c'\n"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        open_text(cases[i].before);
        assert_ok(editor_set(&editor, spw_option_find(cases[i].key), cases[i].value, NULL));
        assert_string_equal(editor.text, cases[i].after);
    }
}

static void utf16_stays_utf16(void **state)
{
    static const char16_t before[] =
        u"\ufeff# \U0001f680\r\ndisk.path = \u201c/\u00e4\u201d ;\u20ac\r\n";
    static const char16_t after[] = u"\ufeff# \U0001f680\r\ndisk.path = \"/\u00f6\" ;\u20ac\r\n";
    const struct spw_option *path = spw_option_find("disk.path");
    struct bytes saved;

    assert_ok(try_open(before, sizeof before - 2));
    assert_fails(editor_set(&editor, path, "/\xf6", NULL), -EILSEQ, "UTF-16");
    assert_ok(editor_set(&editor, path, u8"/\u00f6", NULL));
    save(&saved);
    assert_int_equal(saved.size, sizeof after - 2);
    assert_memory_equal(saved.data, after, saved.size);
}

static void what_cannot_be_written_changes_nothing(void **state)
{
    open_text("disk.path = /a\n");
    assert_fails(editor_set(&editor, spw_option_find("disk.path"), "/a\nstrict=1", NULL), -EINVAL,
                 "no line break");
    assert_fails(editor_set(&editor, spw_option_find("disk.threads"), "0", NULL), -EINVAL,
                 "too small");
    assert_fails(editor_append(&editor, "nonsense\n"), -EINVAL, ":2: expected");
    assert_string_equal(editor.text, "disk.path = /a\n");
}

static void a_line_is_tunings_only_while_its_mark_repeats_its_value(void **state)
{
    static const struct {
        const char *text;
        bool is_tunings;
    } cases[] = {
        {"disk.chunk_size = 1M # tuned (1M): why", true},
        {"disk.chunk_size = '1024k';tuned (1M)", true},
        {"disk.chunk_size = 2M # tuned (1M): why", false},
        {"disk.chunk_size = 1M # tuned by me (1M)", false},
        {"disk.chunk_size = 1M # tuned (1M\n#)", false},
        {"disk.chunk_size = 1M\n# tuned (1M)", false},
        {"disk.chunk_size = 1M #\n#tuned (1M)", false},
        {"disk.chunk_size = 1M # tuned (1M)\ndisk.chunk_size = 1M", false},
        {"# disk.chunk_size = 1M # tuned (1M)", false},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        open_text(cases[i].text);
        assert_int_equal(marks_own(&editor, spw_option_find("disk.chunk_size")),
                         cases[i].is_tunings);
    }
}

/* Keys, with ways to write them under a heading, and values that need every kind of quoting. */
static const struct key {
    const char *key, *heading, *name, *values[4];
} keys[] = {
    {"disk.path", "[disk]", "PATH", {"/a", "/a #1, /b;2", u8"/\u00e4\U0001f680", ""}},
    {"disk.queue_depth", "[ Disk ] # x", "Queue-Depth", {"1", "64", "128", "1024"}},
    {"disk.chunk_size", "[disk.chunk]", "size", {"64K", "1 MiB", "2m", "4194304"}},
    {"host.size", "[HOST];", "size", {"auto", "1.5 G", "0", "20MB"}},
    {"device.kind", "[]", "device_kind", {"none", "CUDA", "auto", "emulated"}},
    {"strict", "[Spillway]", "strict", {"yes", "false", "1", "off"}},
};

/* A file as pieces that no edit may touch, with a value between some of them. */
struct model {
    char pieces[32][512];
    size_t piece_count;
    const char *values[SPW_COUNT(keys)];
    struct bytes text;
};

static void add_text(struct model *model, const char *text, bool is_value)
{
    char *piece = model->pieces[model->piece_count];

    model->text.size +=
        snprintf(model->text.data + model->text.size, ROOM_BYTES - model->text.size, "%s", text);
    if (is_value)
        model->piece_count++;
    else
        snprintf(piece + strlen(piece), sizeof model->pieces[0] - strlen(piece), "%s", text);
}

static void make_model(struct spw_random *random, struct model *model)
{
    static const char *const endings[] = {"\n", "\r\n", "\r"};
    static const char *const blanks[] = {"", " ", "\t", u8"\u00a0 "};
    static const char *const comments[] = {"", " ", " # size = 1", "\t; [host] 'x", u8" #\u20ac"};
    static const char *const quotes[][2] = {
        {"", ""}, {"\"", "\""}, {"'", "'"}, {u8"\u201c", u8"\u201d"}};
    const char *ending = SPW_RANDOM_PICK(random, endings);

    memset(model, 0, sizeof *model);
    add_text(model, spw_random_below(random, 2) ? BOM "# a" : "; b", false);
    for (size_t left = spw_random_below(random, 9); left; left--) {
        size_t index = spw_random_below(random, SPW_COUNT(keys));
        const char **value = &model->values[index];

        *value = *value ? *value : SPW_RANDOM_PICK(random, keys[index].values);
        size_t quote = strchr(*value, '#') ? 1 : spw_random_below(random, SPW_COUNT(quotes));
        ending = spw_random_below(random, 8) ? ending : SPW_RANDOM_PICK(random, endings);
        const char *head[] = {ending,
                              keys[index].heading,
                              ending,
                              spw_random_below(random, 4) ? "" : BOM,
                              SPW_RANDOM_PICK(random, blanks),
                              keys[index].name,
                              SPW_RANDOM_PICK(random, blanks),
                              spw_random_below(random, 2) ? "=" : ": "};
        char quoted[64];

        for (size_t i = 0; i < SPW_COUNT(head); i++)
            add_text(model, head[i], false);
        snprintf(quoted, sizeof quoted, "%s%s%s", quotes[quote][0], *value, quotes[quote][1]);
        add_text(model, quoted, true);
        add_text(model, SPW_RANDOM_PICK(random, comments), false);
    }
    add_text(model, spw_random_below(random, 2) ? ending : "", false);
}

/* Every byte but those of the values is still there, in order. */
static void assert_pieces_remain(const struct model *model, const char *text)
{
    for (size_t i = 0; i <= model->piece_count; i++)
        for (const char *c = model->pieces[i]; *c; c++, text++)
            if (!(text = strchr(text, *c)))
                fail_now("\"%s\" is lost from \"%s\"", model->pieces[i], editor.text);
}

static void assert_reads_as(const struct model *model, const struct bytes *saved)
{
    struct text_file file = text_file_from_bytes(saved->data, saved->size);
    spw_options read = {0}, expected = {0};

    assert_ok(spw_options_read_file(&read, file.path));
    for (size_t i = 0; i < SPW_COUNT(keys); i++)
        if (model->values[i])
            assert_ok(spw_options_set(&expected, keys[i].key, model->values[i]));
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++)
        assert_string_equal(read.values[i] ? read.values[i] : "unset",
                            expected.values[i] ? expected.values[i] : "unset");
    spw_options_clear(&read);
    spw_options_clear(&expected);
    text_file_close(&file);
}

static void open_model(struct spw_random *random, struct model *model)
{
    struct bytes encoded, saved;

    /* The editor's own encoder makes the UTF-16, which the reader then has to agree with. */
    open_text(model->text.data);
    editor.encoding = spw_random_below(random, 2) ? SPW_UTF8 : spw_random_below(random, 3);
    save(&encoded);
    assert_ok(try_open(encoded.data, encoded.size));
    assert_string_equal(editor.text, model->text.data);
    save(&saved);
    assert_int_equal(saved.size, encoded.size);
    assert_memory_equal(saved.data, encoded.data, saved.size);
}

static void random_edits_of_random_files_match_a_model(void **state)
{
    static struct model model;

    for (uint64_t seed = 0; seed < 200; seed++) {
        struct spw_random random = {seed};
        struct bytes saved;

        make_model(&random, &model);
        open_model(&random, &model);
        enum spw_encoding encoding = editor.encoding;
        bool ends_line = strchr("\r\n", model.text.data[model.text.size - 1]);
        for (int edits = 0; edits < 6; edits++) {
            size_t index = spw_random_below(&random, SPW_COUNT(keys));

            model.values[index] = SPW_RANDOM_PICK(&random, keys[index].values);
            assert_ok(editor_set(&editor, spw_option_find(keys[index].key), model.values[index],
                                 edits % 2 ? "why" : NULL));
            save(&saved);
            assert_reads_as(&model, &saved);
            assert_pieces_remain(&model, editor.text);
            assert_int_equal(editor.encoding, encoding);
            assert_int_equal(!!strchr("\r\n", editor.text[strlen(editor.text) - 1]), ends_line);
        }
    }
}

static void a_damaged_file_is_refused_or_edited_correctly(void **state)
{
    static struct model model;
    const struct spw_option *depth = spw_option_find("disk.queue_depth");
    size_t edited_count = 0;

    for (uint64_t seed = 0; seed < 600; seed++) {
        struct spw_random random = {seed};

        make_model(&random, &model);
        size_t size = damage_text(&random.state, model.text.data, model.text.size, 2048);
        if (try_open(model.text.data, size))
            continue;
        assert_ok(marks_set_for_user(&editor, depth, "7"));
        assert_string_equal(marks_users_value(&editor, depth), "7");
        edited_count++;
    }
    assert_in_range(edited_count, 40, 560);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_edit_changes_only_what_it_must),
        cmocka_unit_test(utf16_stays_utf16),
        cmocka_unit_test(what_cannot_be_written_changes_nothing),
        cmocka_unit_test(a_line_is_tunings_only_while_its_mark_repeats_its_value),
        cmocka_unit_test(random_edits_of_random_files_match_a_model),
        cmocka_unit_test(a_damaged_file_is_refused_or_edited_correctly),
    };

    return cmocka_run_group_tests(tests, NULL, close_editor);
}
