/* Traces as layout problems, and the least alignment. */
#include "format/listing.h"
#include "support/text_file.h"

static const char trace[] = "\n# converted from id,lower,upper,size\n"
                            "  Spillway-Trace 1\n"
                            "tensor in 1 input\n"
                            "tensor weight 1 const\n"
                            "tensor hidden 1 temp\n"
                            "tensor out 1 output\n"
                            "tensor cache 1 state\n"
                            "tensor unused 1 temp\n"
                            "tensor empty 0 temp\n"
                            "step wait 1\n"
                            "step one 1 r=in,weight w=hidden,empty\n"
                            "step two 1 r=hidden w=out\n"
                            "step three 1 r=hidden,cache w=cache\n"
                            "step rest 1\n";

static int list_aligned(const char *text, uint64_t least_alignment_bytes)
{
    struct text_file file = text_file_from(text);
    int status = list_path(file.path, least_alignment_bytes);

    text_file_close(&file);
    return status;
}

/* For the first buffer, with the others left out. */
static bool allows_offset(uint64_t offset_bytes)
{
    uint64_t offsets[8];

    for (size_t i = 0; i < SPW_COUNT(offsets); i++)
        offsets[i] = i ? SPW_NO_OFFSET : offset_bytes;
    return spw_layout_verify(listed.layout, offsets, NULL) == 0;
}

static void each_kind_of_tensor_has_its_lifetime(void **state)
{
    assert_lists_as(trace, "id,lower,upper,size,offset\n"
                           "in,1,2,1,0\nweight,0,5,1,1\nhidden,1,4,1,2\nout,2,5,1,3\n"
                           "cache,0,5,1,4\nunused,0,0,1,5\nempty,0,0,0,6\n");
}

static void a_mistake_in_a_trace_keeps_its_line(void **state)
{
    static const char text[] = "# a note\n\nspillway-trace 1\ntensor a 1 tmep\n";

    assert_int_equal(list_bytes(text, strlen(text)), 4);
    assert_contains(spw_last_error(), "did you mean 'temp'?");
    assert_fails(list_aligned("\nspillway-trace 2\n", 0), -EINVAL, ":2: the trace has format");
}

static void a_trace_is_aligned_as_the_runtime_would_unless_told_otherwise(void **state)
{
    assert_ok(list_aligned(trace, 0));
    assert_true(allows_offset(256) && !allows_offset(128));
    assert_ok(list_aligned(trace, 1));
    assert_true(allows_offset(1));
    assert_fails(list_aligned(trace, UINT64_C(1) << 61), -EINVAL, ": tensor '");
}

static void two_alignments_combine_into_their_least_common_multiple(void **state)
{
    static const char text[] = "id,lower,upper,size,alignment\na,0,1,8,6\n";

    assert_ok(list_aligned(text, 4));
    assert_true(allows_offset(12) && !allows_offset(6) && !allows_offset(8));
    assert_contains(listed_layout(), "\na,0,1,8,0,6\n");
    assert_fails(list_aligned(text, INT64_MAX), -EINVAL, ":2: id 'a': the least common multiple");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_tensor_has_its_lifetime),
        cmocka_unit_test(a_mistake_in_a_trace_keeps_its_line),
        cmocka_unit_test(a_trace_is_aligned_as_the_runtime_would_unless_told_otherwise),
        cmocka_unit_test(two_alignments_combine_into_their_least_common_multiple),
    };

    return cmocka_run_group_tests(tests, NULL, forget_listed);
}
