/* Hugetlb pools and NUMA nodes, as a real kernel reports them. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "manager/manager.h"
#include "vm/guest.h"

#define RUN \
    "run " WORKLOAD_TRACE " --device-kind none --iterations 2 --program-plan-time 1ms --json "

/* The kernel's own account: the binding, the pages on each node, and their size. */
static void assert_placed(spw_manager *manager, int node, int page_count, uint64_t page_bytes)
{
    const char *line =
        shell("grep ^%" PRIxPTR " /proc/%d/numa_maps", (uintptr_t)manager->arena.base, getpid());
    char expected[64];

    snprintf(expected, sizeof expected, " bind:%d ", node);
    assert_contains(line, expected);
    snprintf(expected, sizeof expected, " N%d=%d kernelpagesize_kB=%" PRIu64, node, page_count,
             page_bytes / SPW_KIB);
    assert_contains(line, expected);
    assert_null(strstr(line, node ? " N0=" : " N1="));
    assert_int_equal(manager_number(manager, "host.numa_node"), node);
}

static int free_pages(int node)
{
    return (int)strtol(
        shell("cat /sys/devices/system/node/node%d/hugepages/hugepages-2048kB/free_hugepages",
              node),
        NULL, 10);
}

static void pages_of_2_mib_come_from_the_chosen_node(void **state)
{
    for (int node = 0; node < 2; node++) {
        spw_manager *manager =
            open_manager("strict=true device.kind=none host.size=8M host.numa_node=%d", node);

        assert_placed(manager, node, 4, 2 * SPW_MIB);
        assert_string_equal(manager_text(manager, "host.pages"), "2m");
        assert_int_equal(manager_number(manager, "host.locked"), true);
        assert_int_equal(free_pages(node), POOL_PAGES - 4);
        assert_int_equal(free_pages(!node), POOL_PAGES);
        spw_manager_close(manager);
        assert_int_equal(free_pages(node), POOL_PAGES);
    }
}

static void a_page_of_1_gib_is_taken_and_registered(void **state)
{
    format_drive(NODE1);
    struct job *job =
        start_job("host.size=1G host.numa_node=1 program.host_size=4M disk.path=" NODE1);

    assert_placed(job->manager, 1, 1, SPW_GIB);
    assert_string_equal(manager_text(job->manager, "host.pages"), "1g");
    assert_int_equal(manager_number(job->manager, "disk.registered_buffers"), true);
    replay_cleanly(&job->replay, 1);
    assert_true(drive_number(job, 0, "read_bytes") > WORKLOAD_BYTES / 2);
}

static void a_node_without_1_gib_pages_steps_down_to_its_own_2_mib(void **state)
{
    spw_manager *manager =
        open_manager("device.kind=none host.size=8M host.pages=1g host.numa_node=0");

    assert_placed(manager, 0, 4, 2 * SPW_MIB);
    assert_contains(manager_text(manager, "fallback.host.pages"),
                    "add 1 to /sys/devices/system/node/node0/hugepages/hugepages-1048576kB");
    spw_manager_close(manager);
}

/* The other node's pool lets mmap() succeed, so a touch would end in SIGBUS. */
static void an_empty_or_short_pool_is_a_fallback_on_the_same_node(void **state)
{
    for (int page_count = 0; page_count <= 3; page_count += 3) {
        char remedy[64];

        resize_pool(1, page_count);
        snprintf(remedy, sizeof remedy, "node 1 has %d free; add %d to", page_count,
                 4 - page_count);
        spw_manager *manager = open_manager("device.kind=none host.size=8M host.numa_node=1");
        memset(manager->arena.base, 1, 8 * SPW_MIB);
        assert_placed(manager, 1, 2048, 4 * SPW_KIB);
        assert_contains(manager_text(manager, "fallback.host.pages"), remedy);
        assert_int_equal(free_pages(0), POOL_PAGES);
        assert_int_equal(free_pages(1), page_count);
        spw_manager_close(manager);

        assert_refused(spillway(RUN "--host-size 8M --host-numa-node 1 --strict true"), 1, remedy);
    }
}

static void two_managers_on_two_nodes_share_a_directory(void **state)
{
    mount_ext4(PLAIN);
    struct job *jobs[] = {start_job("host.numa_node=0 disk.path=/mnt"),
                          start_job("host.numa_node=1 disk.path=/mnt")};

    /* One is an iteration ahead, so that neither's bytes would pass for the other's. */
    replay_cleanly(&jobs[1]->replay, 1);
    for (int node = 0; node < 2; node++) {
        assert_placed(jobs[node]->manager, node, 2, 2 * SPW_MIB);
        replay_cleanly(&jobs[node]->replay, 1);
    }
    end_job(jobs[0]);
    replay_cleanly(&jobs[1]->replay, 1);
    assert_string_equal(shell("ls /mnt"), "lost+found");
}

static void two_processes_on_two_nodes_share_a_directory(void **state)
{
    static struct process processes[2];

    mount_ext4(NODE1);
    process_start(&processes[0], (struct launch){0},
                  RUN "--host-size 4M --host-numa-node 0 --disk-path /mnt --strict true");
    process_start(&processes[1], (struct launch){0},
                  RUN "--host-size 4M --host-numa-node 1 --disk-path /mnt --strict true");
    for (int node = 0; node < 2; node++)
        process_finish(&processes[node]);
    for (int node = 0; node < 2; node++) {
        json_t *report = clean_report(&processes[node]);

        assert_int_equal(report_number(report, NULL, "host_numa_node"), node);
        assert_string_equal(report_text(report, "host_pages"), "2m");
        assert_true(report_number(report, "bytes_per_iteration", "disk_write") >
                    WORKLOAD_BYTES / 2);
    }
    assert_string_equal(shell("ls /mnt"), "lost+found");
}

static struct job *start_on_full_pool(void)
{
    struct job *job = start_job("host.numa_node=1 disk.path=" NODE1);

    assert_int_equal(manager_number(job->manager, "disk.registered_buffers"), true);
    assert_int_equal(free_pages(1), 0);
    return job;
}

/* fork() copies pinned private pages at once, and there would be none to copy them to. */
static void fork_works_while_a_registered_arena_fills_the_pool(void **state)
{
    int status;

    format_drive(NODE1);
    resize_pool(1, 2);
    struct job *job = start_on_full_pool();
    assert_ok(replay_iteration(&job->replay));

    pid_t child = fork();
    assert_true(child >= 0);
    if (!child) {
        spw_stats *stats;

        _exit(spw_manager_stats(job->manager, &stats) != -ECHILD);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    replay_cleanly(&job->replay, 1);
}

/* A ring that is merely closed lets go of its pages and its device only later. */
static void a_full_pool_and_a_device_can_be_reopened_at_once(void **state)
{
    format_drive(NODE1);
    resize_pool(1, 2);
    for (int i = 0; i < 12; i++)
        spw_manager_close(open_manager("strict=true device.kind=none host.size=4M host.numa_node=1 "
                                       "disk.path=" NODE1 " disk.sqpoll=%s disk.iopoll=%s",
                                       i & 1 ? "true" : "false", i & 2 ? "true" : "false"));
    replay_cleanly(&start_on_full_pool()->replay, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(pages_of_2_mib_come_from_the_chosen_node),
        guest_test(a_page_of_1_gib_is_taken_and_registered),
        guest_test(a_node_without_1_gib_pages_steps_down_to_its_own_2_mib),
        guest_test(an_empty_or_short_pool_is_a_fallback_on_the_same_node),
        guest_test(two_managers_on_two_nodes_share_a_directory),
        guest_test(two_processes_on_two_nodes_share_a_directory),
        guest_test(fork_works_while_a_registered_arena_fills_the_pool),
        guest_test(a_full_pool_and_a_device_can_be_reopened_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
