/* The built-in model and real traces, on each kind of device and each disk engine. */
#include "command/process.h"
#include "support/text_file.h"

struct machine {
    const char *kind, *engine;
};

/* Without a device, the host gets the memory of both. */
static json_t *run_model(const struct machine *machine, const char *trace, int device_mib,
                         int host_mib, int input_mib)
{
    bool on_fake_gpu = !strcmp(machine->kind, "cuda"), has_device = strcmp(machine->kind, "none");
    uint64_t tier_bytes = (uint64_t)(device_mib + host_mib) * SPW_MIB;

    require_engine(machine->engine);
    const struct process *process = run_command(
        (struct launch){.program = on_fake_gpu ? "tests/spillway-on-fake-cuda" : NULL},
        "run %s --json --iterations 2 --device-kind %s --disk-engine %s --device-size %dM "
        "--host-size %dM",
        trace, machine->kind, machine->engine, has_device ? device_mib : 0,
        has_device ? host_mib : device_mib + host_mib);
    json_t *report = clean_report(process);

    assert_string_equal(report_text(report, "device_kind"), machine->kind);
    assert_string_equal(report_text(report, "disk_engine"), machine->engine);
    assert_true(report_number(report, "bytes_per_iteration", "disk_read") > 0);
    assert_true(report_number(report, "peak_bytes", "device") +
                    report_number(report, "peak_bytes", "host") <=
                tier_bytes);
    if (!SANITIZED && !on_fake_gpu)
        assert_in_range(process->peak_resident_bytes, 0, tier_bytes + (input_mib + 64) * SPW_MIB);
    return report;
}

static void the_built_in_model(void **state)
{
    if (SANITIZED)
        skip();
    json_t *report = run_model(*state, "", 192, 192, 0);

    assert_true(report_number(report, "peak_bytes", "disk") > 384 * SPW_MIB);
}

static void mlp_training(void **state)
{
    char path[PATH_MAX];

    shared_data_path("traces/param_mlp_b512.trace", path);
    run_model(*state, path, 176, 32, 0);
}

static void resnet_training(void **state)
{
    char path[PATH_MAX];
    const struct machine *machine = *state;

    /* It is by far the longest, and the other two show as much of the other machines. */
    if (SANITIZED || strcmp(machine->kind, "emulated") != 0 || !strcmp(machine->engine, "threads"))
        skip();
    shared_data_path("traces/param_resnet18_b128.trace", path);
    run_model(*state, path, 1536, 512, 74);
}

int main(void)
{
    static struct machine machines[] = {
        {"emulated", "io_uring"},
        {"emulated", "threads"},
        {"none", "io_uring"},
        {"none", "threads"},
#if SPW_WITH_CUDA
        {"cuda", "io_uring"},
#endif
    };
    int failures = 0;

    for (size_t i = 0; i < SPW_COUNT(machines); i++) {
        const struct CMUnitTest tests[] = {
            cmocka_unit_test_prestate(the_built_in_model, &machines[i]),
            cmocka_unit_test_prestate(mlp_training, &machines[i]),
            cmocka_unit_test_prestate(resnet_training, &machines[i]),
        };

        print_message("%s over %s\n", machines[i].kind, machines[i].engine);
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failures;
}
