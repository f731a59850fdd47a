/* What doctor makes of pools, cgroups, nodes and sysctls, on machines made to order. */
/* doubles: host/fake_kernel */
#include <unistd.h>

#include "disk/ring_setup.h"
#include "doctor/examination.h"
#include "host/fake_kernel.h"

#define HOST_ONLY "device.kind=none disk.engine=threads "
#define ON_RINGS "device.kind=none host.size=8K disk.path=. "
#define POOL_ON_NODE1 "/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages"
#define THP "/sys/kernel/mm/transparent_hugepage/"

static int ring_error, sqpoll_error;

struct spw_ring_grant __real_spw_ring_set_up(const struct spw_engine_request *request,
                                             struct io_uring *ring);

struct spw_ring_grant __wrap_spw_ring_set_up(const struct spw_engine_request *request,
                                             struct io_uring *ring)
{
    if (ring_error)
        return (struct spw_ring_grant){.refused.ring = ring_error};

    struct spw_ring_grant grant = __real_spw_ring_set_up(request, ring);
    if (request->sqpoll && sqpoll_error)
        grant.refused.sqpoll = sqpoll_error;
    return grant;
}

static int reset(void **state)
{
    ring_error = sqpoll_error = 0;
    fake_kernel_reset(state);
    kernel.thp_bytes = 8 * SPW_MIB;
    return 0;
}

static void a_short_pool_is_grown_by_what_is_missing_on_its_node(void **state)
{
    const char *settings = HOST_ONLY "host.size=8M host.pages=2m host.numa_node=1";

    fake_pool(2 * SPW_MIB, 100, 3);
    fake_file(POOL_ON_NODE1, "10\n");
    json_t *report = examine(settings);
    json_t *finding = expect_finding(report, "host.pages", "problem",
                                     "needs 4 hugetlb pages of 2 MiB, and node 1 has 3 free of 10");

    assert_json(report, "opens", "false");
    assert_json(report, "nodes.1.hugetlb_2m", "{\"pages\":10,\"free_pages\":3}");
    assert_json(report, "nodes.1.hugetlb_1g", "null");
    assert_string_equal(fix_of(finding, "now"), "echo 11 | sudo tee " POOL_ON_NODE1);
    assert_string_equal(fix_of(finding, "persistent"),
                        "echo 'w " POOL_ON_NODE1 " - - - - 11' | sudo tee "
                        "/etc/tmpfiles.d/spillway-hugepages-2m-node1.conf");
    assert_string_equal(fix_of(finding, "alternative"), "host.pages = thp");
    assert_null(find_finding(report, "host.pages", 1));
    assert_contains(examined_text(), "node 1: 3 of 10 pages of 2 MiB free, no pages of 1 GiB\n");

    fake_pool(2 * SPW_MIB, 100, 4);
    report = examine(settings);
    assert_json(report, "opens", "true");
    assert_json(report, "findings", "[]");
    assert_int_equal(kernel.mapped_bytes, 0);
}

static void free_hugetlb_pages_count_where_other_memory_is_short(void **state)
{
    kernel.populates_nothing = true;
    fake_memory_available(100 * SPW_MIB);
    fake_pool(2 * SPW_MIB, 0, 0);
    fake_pool(SPW_GIB, 0, 2);
    assert_json(examine(HOST_ONLY "host.size=2G host.numa_node=1"), "findings", "[]");

    /* No pool could be made that large, so none is prescribed. */
    json_t *report = examine(HOST_ONLY "host.size=3G host.pages=1g host.numa_node=1");
    json_t *finding = expect_finding(report, "host.size", "problem", "node 1 has 2.10 GiB");
    assert_string_equal(fix_of(finding, "setting"), "host.size = 1932M");
    assert_null(find_finding(report, "host.pages", 0));
}

static void a_page_size_that_the_machine_lacks_gets_no_pool(void **state)
{
    kernel.populates_nothing = true;
    json_t *finding = expect_finding(examine(HOST_ONLY "host.size=8M host.pages=1g"), "host.pages",
                                     "problem", "has no hugetlb pages of 1 GiB");

    assert_string_equal(fix_of(finding, "now"), "");
}

static void a_cgroup_cap_is_raised_by_what_is_missing(void **state)
{
    fake_cgroup(0, "rw");
    fake_file("/proc/self/cgroup", "0::/a\\x2db.service\n");
    fake_file("/sys/fs/cgroup/a\\x2db.service/memory.max", "%d\n", 100 << 20);
    fake_file("/sys/fs/cgroup/a\\x2db.service/memory.current", "%d\n", 40 << 20);
    json_t *report = examine(HOST_ONLY "host.size=200M host.pages=4k");
    json_t *finding =
        expect_finding(report, "host.size", "problem", "has 60 MiB left of its cap of 100 MiB");

    /* 40 in use, 200 for the arena and 256 to spare. */
    assert_string_equal(fix_of(finding, "now"),
                        "echo 520093696 | sudo tee '/sys/fs/cgroup/a\\x2db.service'/memory.max");
    assert_string_equal(fix_of(finding, "persistent"),
                        "sudo systemctl set-property 'a\\x2db.service' MemoryMax=496M");
    assert_string_equal(fix_of(finding, "alternative"), "host.size = 54M");
    assert_json(report, "cgroup.available_bytes", "62914560");
    assert_json(report, "opens", "false");
    assert_json(examine(HOST_ONLY "host.size=54M host.pages=4k"), "opens", "true");
}

static void a_cgroup_may_cap_hugetlb_pages_alone(void **state)
{
    fake_pool(2 * SPW_MIB, 100, 100);
    fake_cgroup(SPW_GIB, "rw");
    fake_file("/sys/fs/cgroup/job/hugetlb.2MB.max", "0\n");
    kernel.hugetlb_lost_bytes = 8 * SPW_MIB;
    json_t *finding = expect_finding(examine(HOST_ONLY "host.size=8M"), "host.pages", "problem",
                                     "has 0 B left of its cap");

    assert_string_equal(fix_of(finding, "now"),
                        "echo 8388608 | sudo tee /sys/fs/cgroup/job/hugetlb.2MB.max");
}

static void transparent_huge_pages_are_tried_and_not_assumed(void **state)
{
    const char *settings = HOST_ONLY "host.size=8M host.pages=thp";

    kernel.thp_bytes = 0;
    fake_file(THP "enabled", "always madvise [never]\n");
    fake_file(THP "defrag", "always defer [madvise] never\n");
    json_t *report = examine(settings);
    assert_json(report, "thp", "{\"enabled\":\"never\",\"defrag\":\"madvise\",\"works\":false}");
    assert_string_equal(fix_of(expect_finding(report, "host.pages", "problem", "gave none"), "now"),
                        "echo madvise | sudo tee " THP "enabled");

    /* The one page of the probe comes, so only the manager finds the rest missing. */
    kernel.thp_bytes = 2 * SPW_MIB;
    fake_file(THP "enabled", "[always] madvise never\n");
    report = examine(settings);
    assert_json(report, "thp.works", "true");
    assert_string_equal(
        fix_of(expect_finding(report, "host.pages", "problem", "only 2 MiB"), "now"),
        "echo 1 | sudo tee /proc/sys/vm/compact_memory");
}

static void every_problem_is_listed_though_strict_mode_stops_at_one(void **state)
{
    fake_pool(2 * SPW_MIB, 0, 0);
    kernel.mbind_error = kernel.mlock_error = EPERM;
    ring_error = -EPERM;
    json_t *report = examine(ON_RINGS "host.size=8M host.numa_node=1 disk.path=/no/such,/dev/null");

    assert_contains(json_at(report, "error"), "cannot be bound to node 1");
    assert_json(report, "nodes.1.binds", "false");
    assert_string_equal(
        fix_of(expect_finding(report, "host.numa_node", "problem", "mbind"), "docker"),
        "--cap-add SYS_NICE");
    expect_finding(report, "host.pages", "problem", "node 1");
    expect_finding(report, "host.lock", "problem", "8 MiB");
    expect_finding(report, "disk.engine", "problem", "io_uring");
    expect_finding(report, "disk.path", "problem", "/no/such");
    assert_contains(json_at(find_finding(report, "disk.path", 1), "message"), "/dev/null");
}

static void a_node_outside_the_cpuset_is_told_from_a_missing_one(void **state)
{
    json_t *report = examine(HOST_ONLY "host.size=8M host.pages=4k host.numa_node=7");

    assert_string_equal(
        fix_of(expect_finding(report, "host.numa_node", "problem", "numbered 0-1"), "setting"),
        "host.numa_node = 0");
    assert_null(find_finding(report, "config", 0));

    kernel.mbind_error = EINVAL;
    report = examine(HOST_ONLY "host.size=8M host.pages=4k host.numa_node=1");
    assert_string_equal(fix_of(find_finding(report, "host.numa_node", 0), "systemd"),
                        "AllowedMemoryNodes=1");
}

static void a_contradiction_behind_a_fallback_is_still_found(void **state)
{
    fake_pool(2 * SPW_MIB, 0, 0);
    json_t *report = examine(HOST_ONLY "host.size=8M disk.path=. disk.shares=1,2");

    expect_finding(report, "host.pages", "problem", "needs 4");
    expect_finding(report, "config", "problem", "disk.shares is for 2 drives");
    assert_contains(examined_text(), "This config is NOT valid.");
}

static void the_sysctl_is_blamed_only_where_it_applies(void **state)
{
    const char *settings = ON_RINGS;

    ring_error = -EPERM;
    fake_file("/proc/sys/kernel/io_uring_disabled", "2\n");
    json_t *report = examine(settings);
    assert_json(report, "io_uring.denied_by.0", "\"sysctl\"");
    assert_string_equal(fix_of(expect_finding(report, "disk.engine", "problem", "sysctl"), "now"),
                        "sudo sysctl -w kernel.io_uring_disabled=0");

    fake_file("/proc/sys/kernel/io_uring_disabled", "1\n");
    fake_file("/proc/sys/kernel/io_uring_group", "%u\n", getegid());
    assert_null(strstr(json_at(examine(settings), "io_uring.denied_by"), "sysctl"));
    assert_null(find_finding(examine(ON_RINGS "disk.engine=threads"), "disk.engine", 0));
}

static void sqpoll_is_a_problem_only_if_it_is_asked_for(void **state)
{
    require_engine("io_uring");
    sqpoll_error = -EPERM;
    json_t *report = examine(ON_RINGS);
    if (!strcmp(json_at(report, "io_uring.works"), "false"))
        skip(); /* this user's other rings have used up a tight memlock limit */
    assert_json(report, "io_uring.sqpoll", "false");
    assert_null(find_finding(report, "disk.sqpoll", 0));
    expect_finding(examine(ON_RINGS "disk.sqpoll=true"), "disk.sqpoll", "problem",
                   "refuses a polling thread");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_short_pool_is_grown_by_what_is_missing_on_its_node, reset),
        cmocka_unit_test_setup(free_hugetlb_pages_count_where_other_memory_is_short, reset),
        cmocka_unit_test_setup(a_page_size_that_the_machine_lacks_gets_no_pool, reset),
        cmocka_unit_test_setup(a_cgroup_cap_is_raised_by_what_is_missing, reset),
        cmocka_unit_test_setup(a_cgroup_may_cap_hugetlb_pages_alone, reset),
        cmocka_unit_test_setup(transparent_huge_pages_are_tried_and_not_assumed, reset),
        cmocka_unit_test_setup(every_problem_is_listed_though_strict_mode_stops_at_one, reset),
        cmocka_unit_test_setup(a_node_outside_the_cpuset_is_told_from_a_missing_one, reset),
        cmocka_unit_test_setup(a_contradiction_behind_a_fallback_is_still_found, reset),
        cmocka_unit_test_setup(the_sysctl_is_blamed_only_where_it_applies, reset),
        cmocka_unit_test_setup(sqpoll_is_a_problem_only_if_it_is_asked_for, reset),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
