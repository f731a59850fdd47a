/* What doctor and bench swap make of pools, nodes and drives. */
#include "vm/guest.h"

#define DOCTOR "doctor --json --device-kind none --host-size 8M --host-numa-node 1 "

static json_t *find_entry(json_t *list, const char *key, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!strcmp(report_text(json_array_get(list, i), key), text))
            return json_array_get(list, i);
    fail_now("no entry has the %s '%s' in %s", key, text, json_dumps(list, 0));
}

/* Pastes the command for now into a shell, which is root's already. */
static void apply_fix(json_t *report, const char *topic)
{
    json_t *finding = find_entry(json_object_get(report, "findings"), "topic", topic);

    shell("sudo() { \"$@\"; }; PATH=$PATH:/" BUILD_DIR "; %s",
          report_text(find_entry(json_object_get(finding, "fixes"), "kind", "now"), "text"));
}

static void doctor_sees_pools_and_drives_by_node(void **state)
{
    format_drive(NODE1);
    json_t *report = json_report(spillway(DOCTOR "--disk-iopoll true --disk-path " NODE1), 0);
    json_t *nodes = json_object_get(report, "nodes"), *drives = json_object_get(report, "drives");

    assert_int_equal(json_array_size(json_object_get(report, "findings")), 0);
    assert_int_equal(json_array_size(nodes), 2);
    for (int node = 0; node < 2; node++) {
        assert_int_equal(report_number(json_array_get(nodes, node), "hugetlb_2m", "free_pages"),
                         POOL_PAGES);
        assert_int_equal(report_number(json_array_get(nodes, node), "hugetlb_1g", "pages"), node);
    }
    json_t *drive = find_entry(drives, "name", shell("basename $(readlink " NODE1 ")"));
    assert_int_equal(report_number(drive, NULL, "numa_node"), 1);
    assert_int_equal(report_number(drive, NULL, "size_bytes"), DRIVE_BYTES);

    json_t *place = find_entry(json_object_get(report, "places"), "path", NODE1);
    assert_true(json_is_true(json_object_get(place, "raw")));
    assert_true(json_is_true(json_object_get(place, "iopoll")));
}

static void doctors_fixes_mend_an_empty_pool_and_an_unformatted_device(void **state)
{
    resize_pool(1, 0);
    erase_drive(NODE1);
    apply_fix(json_report(spillway(DOCTOR "--disk-path " NODE1), 1), "host.pages");
    apply_fix(json_report(spillway(DOCTOR "--disk-path " NODE1), 1), "disk.path");

    json_t *report = json_report(spillway(DOCTOR "--disk-path " NODE1), 0);
    assert_true(json_is_true(json_object_get(report, "opens")));
    struct job *job = start_job("host.size=8M host.numa_node=1 disk.path=" NODE1);
    assert_string_equal(manager_text(job->manager, "host.pages"), "2m");
}

static void bench_swap_sweeps_nodes_and_says_which_lacks_its_pages(void **state)
{
    format_drive(PLAIN);
    format_drive(NODE1);
    resize_pool(0, 0);
    json_t *report = json_report(
        spillway("bench swap --json --disk-path " PLAIN "," NODE1
                 " --disk-shares 1,1 --host-pages 2m,4k "
                 "--host-numa-node 0,1 --paths disk_to_host --ways one --block-size 1M --total 4M "
                 "--disk-queue-depth 2 "
                 "--repeats 1 --disk-span 4M --memory-span 4M --arena-size 0 --no-baselines"),
        0);
    json_t *rows = json_object_get(report, "rows");

    assert_int_equal(json_array_size(rows), 4);
    for (size_t i = 0; i < 4; i++) {
        json_t *row = json_array_get(rows, i);

        if (!strcmp(report_text(row, "host_pages"), "2m") &&
            !report_number(row, NULL, "host_numa_node"))
            assert_contains(report_text(row, "unavailable"), "node 0 has 0 free");
        else
            assert_int_equal(report_number(row, NULL, "moved_bytes"), 4 * SPW_MIB);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        guest_test(doctor_sees_pools_and_drives_by_node),
        guest_test(doctors_fixes_mend_an_empty_pool_and_an_unformatted_device),
        guest_test(bench_swap_sweeps_nodes_and_says_which_lacks_its_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
