/* Headers, good and bad. Their JSON is written here with ' in place of ". */
#include <stdio.h>

#include "format/safetensors.h"
#include "support/rig.h"
#include "support/text_file.h"

#define ENTRY(name, dtype, shape, offsets) \
    "'" name "':{'dtype':'" dtype "','shape':[" shape "],'data_offsets':[" offsets "]}"

static spw_safetensors tensors;

static int parse(const char *header, uint64_t data_bytes)
{
    size_t size_bytes = strlen(header);
    char *text = malloc(size_bytes + !size_bytes); /* with no NUL, so that ASan sees an overrun */

    for (size_t i = 0; i < size_bytes; i++)
        text[i] = (char)(header[i] == '\'' ? '"' : header[i]);
    spw_safetensors_free(&tensors);
    int status = spw_safetensors_parse(text, size_bytes, 8 + size_bytes + data_bytes, &tensors);
    free(text);
    return status;
}

static int tear_down(void **state)
{
    spw_safetensors_free(&tensors);
    return 0;
}

static const char varied[] =
    " {\r\n 'last \\u00e9': {'data_offsets': [28, 31], 'more': [{}], 'shape': [7, 9], 'dtype': "
    "'Q3'},\n'__metadata__': {'format': 'pt', 'odd': '}\\'\\u0000'},"
    "'matrix': {'dtype': 'F32', 'shape': [2, 3], 'data_offsets': [4, 28]},"
    "'empty': {'dtype': 'F32', 'shape': [5, 0], 'data_offsets': [4, 4]},"
    "'scalar': {'dtype': 'I32', 'shape': [], 'data_offsets': [0, 4]}}     ";

static void tensors_come_in_the_order_of_their_bytes(void **state)
{
    assert_ok(parse(varied, 31));
    assert_int_equal(tensors.count, 4);
    assert_string_equal(tensors.items[0]->name, "scalar");
    assert_int_equal(tensors.items[0]->dimension_count, 0);
    assert_string_equal(tensors.items[1]->name, "empty");
    assert_int_equal(tensors.items[1]->size_bytes, 0);
    assert_int_equal(tensors.items[2]->offset_bytes, 8 + strlen(varied) + 4);
    assert_memory_equal(tensors.items[2]->shape, ((uint64_t[]){2, 3}), 2 * sizeof(uint64_t));
    assert_string_equal(tensors.items[3]->name, "last é");
    assert_string_equal(tensors.items[3]->dtype, "Q3");
    assert_int_equal(tensors.items[3]->size_bytes, 3);

    assert_ok(parse("{}", 0));
    assert_ok(parse("{'__metadata__':null}", 0));
    assert_int_equal(tensors.count, 0);
}

static void every_dtype_has_its_width(void **state)
{
    char widths[] = "F4 4 F6_E2M3 6 F6_E3M2 6 BOOL 8 U8 8 I8 8 F8_E5M2 8 F8_E4M3 8 F8_E8M0 8 "
                    "F8_E4M3FNUZ 8 F8_E5M2FNUZ 8 I16 16 U16 16 F16 16 BF16 16 I32 32 U32 32 "
                    "F32 32 C64 64 F64 64 I64 64 U64 64";

    for (char *rest = widths, header[128]; rest;) {
        const char *dtype = strsep(&rest, " ");
        long bits = strtol(strsep(&rest, " "), NULL, 10);

        snprintf(header, sizeof header, "{" ENTRY("t", "%s", "2,4", "0,%ld") "}", dtype, bits);
        assert_ok(parse(header, bits));
        snprintf(header, sizeof header, "{" ENTRY("t", "%s", "2,4", "0,99") "}", dtype);
        assert_fails(parse(header, 99), -EINVAL, "data_offsets span 99 bytes, but 8 elements");
    }
}

static void a_bad_header_is_refused_with_its_cause(void **state)
{
    static const struct {
        const char *header, *cause;
    } cases[] = {
        {"[]", "line 1, column 1: '{' expected"},
        {"{" ENTRY("a", "U8", "8", "0,8"), "it ends too soon"},
        {"{" ENTRY("a", "U8", "8", "0,8") ",}", "a key in double quotes expected"},
        {"{" ENTRY("a", "U8", "8", "0,8") "}\n}", "line 2, column 1: text follows"},
        {"{'a' 1}", "':' expected"},
        {"{'\xff':1}", "unable to decode byte 0xff"},
        {"{'a\\u0000':1}", "a key holds a NUL"},
        {"{'a\\u001b':1}", "tensor 'a\\x1b': it has no dtype"},
        {"{" ENTRY("a", "U8\\u0000", "8", "0,8") "}", "it has no dtype"},
        {"{'a':{'dtype':'U8','data_offsets':[0,8]}}", "its shape is not"},
        {"{'a':{'dtype':'U8','dtype':'I8'}}", "duplicate object key"},
        {"{" ENTRY("a", "U8", "-8", "0,8") "}", "its shape is not"},
        {"{" ENTRY("a", "U8", "8.0", "0,8") "}", "its shape is not"},
        {"{" ENTRY("a", "U8", "8", "8,0") "}", "its data_offsets are not"},
        {"{" ENTRY("a", "U8", "8", "0,8,8") "}", "its data_offsets are not"},
        {"{" ENTRY("a", "U8", "8", "0,18446744073709551624") "}", "too big integer"},
        {"{" ENTRY("a", "U8", "4294967296,4294967296", "0,0") "}", "overflows"},
        {"{" ENTRY("a", "F64", "2305843009213693953", "0,8") "}", "overflows"},
        {"{" ENTRY("a", "F4", "15", "0,8") "}", "15 elements of F4 do not end on a byte"},
        {"{" ENTRY("a", "U8", "4", "0,4") "," ENTRY("\\u0061", "U8", "4", "4,8") "}", "'a' twice"},
        {"{" ENTRY("a", "U8", "5", "0,5") "," ENTRY("b", "U8", "4", "4,8") "}",
         "'a' and 'b' overlap"},
        {"{" ENTRY("a", "U8", "8", "0,8") "," ENTRY("b", "X", "8", "0,8") "}", "overlap"},
        {"{" ENTRY("a", "U8", "4", "4,8") "}", "4 bytes before 'a' belong to no tensor"},
        {"{" ENTRY("a", "U8", "4", "0,4") "}", "4 bytes follow its last tensor"},
        {"{" ENTRY("a", "U8", "9", "0,9") "}", "truncated"},
        {"{" ENTRY("a", "X", "", "0,9223372036854775807") "}", "truncated"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++)
        assert_fails(parse(cases[i].header, 8), -EINVAL, cases[i].cause);
}

static int parse_repeated(const char *start, const char *unit, size_t count, const char *end)
{
    char *header = malloc(strlen(start) + count * strlen(unit) + strlen(end) + 1);
    char *next = stpcpy(header, start);

    while (count--)
        next = stpcpy(next, unit);
    stpcpy(next, end);
    int status = parse(header, 0);
    free(header);
    return status;
}

static void only_strings_may_be_long(void **state)
{
    assert_fails(parse_repeated("{'a':", "[", 100000, ""), -EINVAL, "maximum parsing depth");
    assert_fails(parse_repeated("{'__metadata__':", "{'a':", 100000, ""), -EINVAL, "depth");
    assert_fails(parse_repeated("{'a':[", "{},", 100000, "{}]}"), -EINVAL, "limit of 64 KiB");
    assert_fails(
        parse_repeated("{'a':{'dtype':'U8','data_offsets':[0,0],'shape':[", "1,", 64, "0]}}"),
        -EINVAL, "65 dimensions");
    assert_ok(parse_repeated("{'__metadata__':{'tags':'", "word ", 100000, "'}}"));
    assert_ok(parse_repeated("{'__metadata__':{", "'a':'b',", 20000, "'c':'d'}}"));
}

static void a_length_that_looks_like_a_pickle_is_still_a_length(void **state)
{
    const char start[SPW_SAFETENSORS_START_BYTES] = "\x80\2";
    uint64_t header_bytes;

    assert_ok(spw_safetensors_measure(start, 1000, &header_bytes));
    assert_int_equal(header_bytes, 640);
}

static void what_survives_damage_still_tiles_the_file(void **state)
{
    unsigned accepted = 0;

    for (uint64_t round = 0, seed = 1; round < (SANITIZED ? 5000 : 20000); round++) {
        char header[2 * sizeof varied];
        size_t size_bytes = stpcpy(header, varied) - header;

        header[damage_text(&seed, header, size_bytes, sizeof header - 1)] = '\0';
        int status = parse(header, 31);
        if (status) {
            assert_int_equal(status, -EINVAL);
            continue;
        }
        uint64_t end = 8 + strlen(header);
        for (size_t i = 0; i < tensors.count; end += tensors.items[i++]->size_bytes)
            assert_true(!tensors.items[i]->size_bytes || tensors.items[i]->offset_bytes == end);
        assert_int_equal(end, 8 + strlen(header) + 31);
        accepted++;
    }
    assert_true(accepted > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tensors_come_in_the_order_of_their_bytes),
        cmocka_unit_test(every_dtype_has_its_width),
        cmocka_unit_test(a_bad_header_is_refused_with_its_cause),
        cmocka_unit_test(only_strings_may_be_long),
        cmocka_unit_test(a_length_that_looks_like_a_pickle_is_still_a_length),
        cmocka_unit_test(what_survives_damage_still_tiles_the_file),
    };

    return cmocka_run_group_tests(tests, NULL, tear_down);
}
