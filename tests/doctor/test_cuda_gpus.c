/* What doctor says of GPUs, with the fake runtime and a made-up PCI bus. */
/* doubles: doctor/sysfs_tree */
#include "doctor/examination.h"
#include "doctor/sysfs_tree.h"
#include "fake_cuda/fake_cuda.h"

#define SMALL "host.size=8K host.lock=false disk.engine=threads "
#define PORT "sys/devices/pci0000:3a/0000:3a:00.0"
#define CARD PORT "/0000:3b:00.0"

static void install(struct fake_cuda_machine machine)
{
    machine.pci_bus_id = "00000000:3B:00.0";
    fake_cuda_reset(&machine);
    tree_file(PORT, "max_link_speed", "32.0 GT/s PCIe\n");
    tree_file(CARD, "vendor", "0x10de\n");
    tree_file(CARD, "class", "0x030200\n");
    tree_file(CARD, "numa_node", "1\n");
    tree_file(CARD, "current_link_width", "16\n");
    tree_file(CARD, "max_link_width", "16\n");
    tree_file(CARD, "current_link_speed", "2.5 GT/s PCIe\n");
    tree_file(CARD, "max_link_speed", "32.0 GT/s PCIe\n");
    tree_link("sys/bus/pci/devices/0000:3b:00.0", CARD);
}

static void each_gpu_is_described_and_really_pins_memory(void **state)
{
    install((struct fake_cuda_machine){.device_count = 2, .numa_node = -1});
    json_t *report = examine(NULL);

    assert_json(report, "gpus.1",
                "{\"name\":\"Fake GPU\",\"pci_id\":\"0000:3b:00.0\",\"numa_node\":1,"
                "\"size_bytes\":8589934592,\"free_bytes\":8589934592,\"link\":{\"width\":16,"
                "\"max_width\":16,\"gt_per_s\":2.5,\"max_gt_per_s\":32.0},\"opens\":true,"
                "\"registers\":true}");
    assert_json(report, "arena.numa_node", "1");
    assert_json(report, "opens", "null");
    assert_contains(examined_text(),
                    "1: Fake GPU, 8 GiB (8 GiB free), PCI 0000:3b:00.0, node 1, x16 "
                    "of x16 at 2.5 of 32 GT/s, pinning works\n");
    assert_null(find_finding(report, "device.link", 0)); /* it is only idle */
    assert_int_equal(fake_cuda_calls("cudaHostRegister"), 2);
    assert_int_equal(fake_cuda_leaks(), 0);
}

static void a_config_leaves_the_other_gpus_alone(void **state)
{
    install((struct fake_cuda_machine){.device_count = 2, .numa_node = 1});
    json_t *report = examine(SMALL "device.index=1");

    assert_json(report, "gpus.0.opens", "null");
    assert_json(report, "gpus.0.numa_node", "1");
    assert_json(report, "gpus.1.opens", "true");
    assert_json(report, "findings", "[]");
    expect_finding(examine(SMALL "device.kind=cuda device.index=2"), "device.index", "problem",
                   "CUDA sees 2");
}

static void a_narrow_link_or_a_slow_slot_is_a_warning(void **state)
{
    install((struct fake_cuda_machine){0});
    tree_file(CARD, "current_link_width", "8\n");
    expect_finding(examine(SMALL), "device.link", "warning", "gives x8 at up to 32 GT/s");

    tree_file(CARD, "current_link_width", "16\n");
    tree_file(PORT, "max_link_speed", "8.0 GT/s PCIe\n");
    expect_finding(examine(SMALL), "device.link", "warning", "gives x16 at up to 8 GT/s");
}

static void an_arena_away_from_the_gpu_is_a_warning(void **state)
{
    install((struct fake_cuda_machine){.numa_node = 1});
    json_t *report = examine(SMALL "host.numa_node=0");
    json_t *finding = expect_finding(report, "host.numa_node", "warning", "the GPU on node 1");

    assert_string_equal(fix_of(finding, "setting"), "host.numa_node = 1");
    assert_json(report, "opens", "true");
}

static void a_card_without_a_driver_stops_only_a_config_that_insists(void **state)
{
    install((struct fake_cuda_machine){.no_driver = true});
    json_t *report = examine(SMALL);
    json_t *finding = expect_finding(report, "device.kind", "warning", "has 1 NVIDIA GPU");

    assert_json(report, "opens", "true");
    assert_contains(json_at(report, "cuda_error"), "CUDA error 35");
    assert_string_equal(fix_of(finding, "now"), "sudo modprobe -a nvidia nvidia_uvm");

    report = examine(SMALL "device.size=1G");
    assert_json(report, "opens", "false");
    expect_finding(report, "device.kind", "problem", "CUDA is unusable");
    assert_null(find_finding(examine(SMALL "device.kind=none"), "device.kind", 0));
}

static void too_large_a_size_and_refused_pinning_are_both_listed(void **state)
{
    install((struct fake_cuda_machine){.memory_bytes = 1000 * SPW_MIB, .cannot_register = true});
    json_t *report = examine(SMALL "device.size=1G");

    assert_string_equal(
        fix_of(expect_finding(report, "device.size", "problem", "1000 MiB"), "setting"),
        "device.size = 900M");
    expect_finding(report, "host.register", "problem", "does not support cudaHostRegister");
    assert_json(report, "gpus.0.registers", "false");
}

static void a_pinning_cap_beyond_the_probe_is_found_by_the_manager(void **state)
{
    install((struct fake_cuda_machine){.max_registered_bytes = 4 * SPW_MIB});
    json_t *report = examine("host.size=8M host.pages=4k host.lock=false");

    assert_json(report, "gpus.0.registers", "true");
    assert_json(report, "opens", "false");
    expect_finding(report, "host.register", "problem", "the driver took 4 MiB");
    assert_int_equal(fake_cuda_leaks(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYSFS_TREE_TEST(each_gpu_is_described_and_really_pins_memory),
        SYSFS_TREE_TEST(a_config_leaves_the_other_gpus_alone),
        SYSFS_TREE_TEST(a_narrow_link_or_a_slow_slot_is_a_warning),
        SYSFS_TREE_TEST(an_arena_away_from_the_gpu_is_a_warning),
        SYSFS_TREE_TEST(a_card_without_a_driver_stops_only_a_config_that_insists),
        SYSFS_TREE_TEST(too_large_a_size_and_refused_pinning_are_both_listed),
        SYSFS_TREE_TEST(a_pinning_cap_beyond_the_probe_is_found_by_the_manager),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
