/* doubles: host/fake_kernel */
#include "host/fake_kernel.h"
#include "host/memory.h"
#include "support/test.h"

#define V2 "/sys/fs/cgroup"
#define V1 "/sys/fs/cgroup/memory"

static void the_machine_limits_a_process_without_cgroups(void **state)
{
    fake_memory_available(3 * SPW_GIB);
    assert_int_equal(spw_memory_available(), 3 * SPW_GIB);
    assert_ok(spw_memory_check("device.size", 3 * SPW_GIB));
    assert_int_equal(spw_memory_check("device.size", 3 * SPW_GIB + 1), -ENOMEM);
    assert_fails(spw_memory_check("device.size", 4 * SPW_GIB), -ENOMEM,
                 "device.size needs 4 GiB, but the machine has 3 GiB available");
}

static void a_hidden_proc_still_gives_a_real_limit(void **state)
{
    fake_file_remove("/proc/meminfo");
    assert_in_range(spw_memory_available(), SPW_MIB, 64 * SPW_TIB);
}

static void a_cap_is_refused_with_both_numbers(void **state)
{
    fake_cgroup(2 * SPW_GIB, "rw");
    fake_file(V2 "/job/memory.current", "536870912\n");
    assert_int_equal(spw_memory_available(), 1536 * SPW_MIB);
    assert_fails(spw_memory_check("host.size", 3 * SPW_GIB), -ENOMEM,
                 "needs 3 GiB, but the cgroup " V2 "/job has 1.50 GiB left of its cap of 2 GiB");
}

static void the_tightest_limit_gets_the_blame(void **state)
{
    fake_cgroup(2 * SPW_GIB, "rw");
    fake_memory_available(SPW_GIB);
    assert_int_equal(spw_memory_available(), SPW_GIB);
    assert_fails(spw_memory_check("host.size", 3 * SPW_GIB), -ENOMEM, "the machine has 1 GiB");
}

static void file_cache_counts_as_free_but_shared_memory_does_not(void **state)
{
    fake_cgroup(1000, "rw");
    fake_file(V2 "/job/memory.current", "990\n");
    fake_file(V2 "/job/memory.stat", "file 900\nshmem 600\ninactive_file 200\nactive_file 100\n");
    assert_int_equal(spw_memory_available(), 310);
}

static void a_cgroup_over_its_cap_has_no_room(void **state)
{
    fake_cgroup(1000, "rw");
    fake_file(V2 "/job/memory.current", "1200\n");
    assert_int_equal(spw_memory_available(), 0);
}

static void every_ancestor_counts(void **state)
{
    fake_cgroup(8000, "rw");
    fake_file("/proc/self/cgroup", "0::/job/step/task\n");
    fake_file(V2 "/job/step/task/memory.max", "5000\n");
    fake_file(V2 "/job/step/memory.max", "max\n");
    assert_int_equal(spw_memory_available(), 5000);

    fake_file(V2 "/job/memory.current", "7000\n");
    assert_int_equal(spw_memory_available(), 1000);
    assert_fails(spw_memory_check("host.size", 2000), -ENOMEM, V2 "/job has");
}

static void a_cgroup_namespace_shows_its_cap_at_the_top(void **state)
{
    fake_cgroup(1, "rw");
    fake_file("/proc/self/cgroup", "0::/\n");
    fake_file(V2 "/memory.max", "4096\n");
    assert_int_equal(spw_memory_available(), 4096);

    /* A process outside the namespace is not under that cap. */
    fake_file("/proc/self/cgroup", "0::/../other\n");
    assert_int_equal(spw_memory_available(), 64 * SPW_GIB);
}

static void version_1_counts_its_ancestors_and_cache(void **state)
{
    fake_file("/proc/self/cgroup", "5:cpu,cpuacct:/other\n4:blkio,memory:/job/task\n0::/\n");
    fake_file("/proc/self/mountinfo",
              "37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
              "40 36 0:36 / " V1 " rw - cgroup cgroup rw,blkio,memory\n"
              "46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n");
    fake_file(V1 "/job/task/memory.limit_in_bytes", "9223372036854771712\n");
    assert_int_equal(spw_memory_available(), 64 * SPW_GIB);

    fake_file(V1 "/job/memory.limit_in_bytes", "1000\n");
    fake_file(V1 "/job/memory.usage_in_bytes", "900\n");
    fake_file(V1 "/job/memory.stat",
              "active_file 1\ntotal_inactive_file 200\ntotal_active_file 50\n");
    assert_int_equal(spw_memory_available(), 350);
}

static void version_1_in_a_container_sees_only_its_own_subtree(void **state)
{
    fake_file("/proc/self/cgroup", "4:memory:/pods/a\\x2db\n");
    fake_file("/proc/self/mountinfo",
              "40 36 0:36 /pods/a /neighbour rw - cgroup cgroup rw,memory\n"
              "41 36 0:36 /pods/a\\134x2db /my\\040cgroup rw - cgroup cgroup rw,memory\n");
    fake_file("/neighbour/memory.limit_in_bytes", "1\n");
    fake_file("/my cgroup/memory.limit_in_bytes", "5000\n");
    assert_int_equal(spw_memory_available(), 5000);

    fake_file("/my cgroup/memory.stat", "hierarchical_memory_limit 3000\n");
    assert_int_equal(spw_memory_available(), 3000);
}

static void malformed_lines_are_skipped(void **state)
{
    fake_cgroup(1000, "rw");
    fake_file("/proc/self/cgroup", "\nnonsense\n1:\n0::/job\n");
    fake_file("/proc/self/mountinfo", "\n1 2 3\n1 2 3 / /a\\0 rw - \n1 2 3 / /b rw - cgroup2\n"
                                      "1 2 3 / " V2 " rw - cgroup2 none rw\n");
    assert_int_equal(spw_memory_available(), 1000);
}

static void a_node_offers_its_free_memory_and_its_cache(void **state)
{
    fake_node_memory(1, SPW_GIB, 2 * SPW_GIB);
    assert_ok(spw_memory_check_node("host.size", 3 * SPW_GIB, 1));
    assert_ok(spw_memory_check_node("host.size", 4 * SPW_GIB, 0));
    assert_fails(spw_memory_check_node("host.size", 4 * SPW_GIB, 1), -ENOMEM,
                 "needs 4 GiB, but node 1 has 3 GiB available");
}

#define memory_test(function) cmocka_unit_test_setup(function, fake_kernel_reset)

int main(void)
{
    const struct CMUnitTest tests[] = {
        memory_test(the_machine_limits_a_process_without_cgroups),
        memory_test(a_hidden_proc_still_gives_a_real_limit),
        memory_test(a_cap_is_refused_with_both_numbers),
        memory_test(the_tightest_limit_gets_the_blame),
        memory_test(file_cache_counts_as_free_but_shared_memory_does_not),
        memory_test(a_cgroup_over_its_cap_has_no_room),
        memory_test(every_ancestor_counts),
        memory_test(a_cgroup_namespace_shows_its_cap_at_the_top),
        memory_test(version_1_counts_its_ancestors_and_cache),
        memory_test(version_1_in_a_container_sees_only_its_own_subtree),
        memory_test(malformed_lines_are_skipped),
        memory_test(a_node_offers_its_free_memory_and_its_cache),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
