/* A short soak is clean, and one with a planted defect is not. */
#include "command/process.h"
#include "support/rig.h"

#define soak_with(...) run_command((struct launch){.program = "tests/soak/soak"}, __VA_ARGS__)

static void a_short_soak_meets_every_fault_and_is_clean(void **state)
{
    const struct process *process = soak_with("2s 1");

    if (process->exit_status)
        fail_now("%s%s", process->output, process->errors);
    assert_contains(process->output, "with seed 1\n");
    assert_contains(process->output, "No mismatch");
}

/* They run side by side, since they mostly wait. */
static void planted_defects_are_caught(void **state)
{
    static const char *const plants[][2] = {
        {"1ms 2 heap-leak", "heap bytes grew"},
        {"1ms 3 descriptor-leak", "descriptors grew"},
        {"5m 4 wrong-bytes", "wrong"},
        {"5m 5 unexplained-error", "Operation not permitted"},
        {"5m 6 hang", "it hangs"},
    };
    static struct process processes[SPW_COUNT(plants)];

    /* This proves the soak's own checks, and five sanitized soaks would take minutes to get there.
     */
    if (SANITIZED)
        skip();
    for (size_t i = 0; i < SPW_COUNT(plants); i++)
        process_start(&processes[i], (struct launch){.program = "tests/soak/soak"}, plants[i][0]);
    for (size_t i = 0; i < SPW_COUNT(plants); i++)
        process_finish(&processes[i]);
    for (size_t i = 0; i < SPW_COUNT(plants); i++) {
        assert_int_not_equal(processes[i].exit_status, 0);
        assert_contains(processes[i].errors, plants[i][1]);
    }
}

static void wrong_usage_is_refused(void **state)
{
    assert_refused(soak_with("soon"), 2, "Usage");
    assert_refused(soak_with("1s 1x"), 2, "Usage");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_soak_meets_every_fault_and_is_clean),
        cmocka_unit_test(planted_defects_are_caught),
        cmocka_unit_test(wrong_usage_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
