#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "command/workplace.h"
#include "command/xml.h"
#include "support/sandbox.h"

#define SMALL "bench swap --disk-chunk-size 64K --total 256K "
#define BRIEF SMALL "--repeats 1 --arena-size 0 --no-baselines --ways one "
#define EMULATED "--device-kind emulated "
#define READING BRIEF "--device-kind none --block-size 64K --paths disk_to_host "

static const char *const paths[] = {"disk_to_host",   "host_to_disk",   "host_to_device",
                                    "device_to_host", "disk_to_device", "device_to_disk"};

static json_t *item_of(json_t *report, const char *key, size_t index)
{
    json_t *item = json_array_get(json_object_get(report, key), index);

    assert_non_null(item);
    return item;
}

static size_t count_of(json_t *report, const char *key)
{
    return json_array_size(json_object_get(report, key));
}

static uint64_t whole(json_t *object, const char *key)
{
    assert_true(json_is_integer(json_object_get(object, key)));
    return json_integer_value(json_object_get(object, key));
}

static bool is_null(json_t *object, const char *key)
{
    return json_is_null(json_object_get(object, key));
}

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static void the_report_has_all_six_paths_both_ways_and_the_arena(void **state)
{
    json_t *report = json_report(
        spillway(SMALL EMULATED
                 "--disk-queue-depth 2 --block-size 70001 --no-baselines --host-pages 4k "
                 "--arena-size 1M --json"),
        0);

    assert_string_equal(report_text(report, "device_kind"), "emulated");
    assert_int_equal(count_of(report, "rows"), 12);
    for (size_t i = 0; i < 6; i++) {
        json_t *row = item_of(report, "rows", i), *duplex = item_of(report, "rows", 6 + i);

        assert_string_equal(report_text(row, "path"), paths[i]);
        assert_string_equal(report_text(duplex, "path"), paths[i]);
        assert_true(json_is_true(json_object_get(duplex, "both_ways")));
        assert_int_equal(report_number(report, "bytes_per_s", paths[i]), whole(row, "bytes_per_s"));
        assert_in_range(whole(row, "bytes_per_s"), whole(row, "min_bytes_per_s"),
                        whole(row, "max_bytes_per_s"));
        assert_int_equal(whole(row, "moved_bytes"), 4 * 70001);
        assert_int_equal(whole(row, "repeats"), 3);
        assert_true(report_real(row, "p50_s") > 0);
        assert_true(report_real(row, "p50_s") <= report_real(row, "p99_s"));
        assert_int_equal(is_null(row, "disk_engine"), !strstr(paths[i], "disk"));
    }
    json_t *arena = item_of(report, "arenas", 0);
    assert_int_equal(count_of(report, "arenas"), 1);
    assert_string_equal(report_text(arena, "host_pages"), "4k");
    assert_int_equal(whole(arena, "size_bytes"), SPW_MIB);
    assert_true(report_real(arena, "open_s") >= report_real(arena, "populate_s"));
    assert_true(is_null(arena, "gpu_register_s"));
}

static void a_total_may_exceed_every_tier(void **state)
{
    json_t *report =
        json_report(spillway(BRIEF EMULATED "--block-size 64K --total 8M --json "
                                            "--host-size 1M --device-size 256K --disk-size 1M"),
                    0);

    assert_int_equal(whole(report, "disk_span_bytes"), 512 * SPW_KIB);
    for (size_t i = 0; i < 6; i++)
        assert_int_equal(whole(item_of(report, "rows", i), "moved_bytes"), 8 * SPW_MIB);
}

static void a_sweep_has_every_combination_that_bears_on_a_path(void **state)
{
    json_t *report =
        json_report(spillway(BRIEF EMULATED "--block-size 64K:128K --disk-queue-depth 1:3:1 --json "
                                            "--paths host_to_disk,host_to_device"),
                    0);
    uint64_t best = 0;

    assert_int_equal(count_of(report, "rows"), 3 * 2 + 2);
    for (size_t i = 0; i < 6; i++) {
        json_t *row = item_of(report, "rows", i);

        assert_int_equal(whole(row, "disk_queue_depth"), 1 + i / 2);
        assert_int_equal(whole(row, "block_bytes"), 65536 << i % 2);
        assert_int_equal(whole(row, "in_flight"), i % 2 ? 2 : 1 + i / 2);
        best = spw_max(best, whole(row, "bytes_per_s"));
    }
    assert_int_equal(report_number(report, "bytes_per_s", "host_to_disk"), best);
    assert_true(is_null(json_object_get(report, "bytes_per_s"), "disk_to_host"));
    assert_true(is_null(report, "disk_queue_depth"));
}

static void assert_unavailable(json_t *row, const char *part)
{
    assert_true(is_null(row, "bytes_per_s"));
    assert_int_equal(whole(row, "repeats"), 0);
    assert_contains(report_text(row, "unavailable"), part);
}

static void deny_io_uring(void)
{
    deny_system_call(SYS_io_uring_setup, EPERM);
}

static void what_the_machine_cannot_give_is_not_measured(void **state)
{
    json_t *report = json_report(
        run_command(
            (struct launch){.prepare = deny_io_uring}, BRIEF EMULATED
            "--disk-queue-depth 2 --block-size 64K --disk-engine io_uring,threads --repeats 2 "
            "--paths disk_to_host,host_to_device --json"),
        0);

    assert_unavailable(item_of(report, "rows", 0), "io_uring");
    assert_string_equal(report_text(item_of(report, "rows", 1), "disk_engine"), "threads");
    assert_int_equal(whole(item_of(report, "rows", 2), "repeats"), 2);

    report = json_report(
        spillway(READING "--host-numa-node 1000,auto --arena-size 64K --host-pages 4k --json"), 0);
    assert_unavailable(item_of(report, "rows", 0), "1000");
    assert_int_equal(whole(item_of(report, "rows", 1), "repeats"), 1);
    assert_contains(report_text(item_of(report, "arenas", 0), "unavailable"), "1000");

    report =
        json_report(spillway(READING EMULATED "--disk-queue-depth 1,64 --host-size 1M --json"), 0);
    assert_unavailable(item_of(report, "rows", 1), "raise host.size to 32 MiB");

    report = json_report(spillway(READING "--in-flight 2,3 --memory-span 128K --json"), 0);
    assert_int_equal(whole(item_of(report, "rows", 0), "in_flight"), 2);
    assert_unavailable(item_of(report, "rows", 1), "--memory-span");
}

static void pages_are_those_of_the_row_or_it_is_unavailable(void **state)
{
    static const char *const pages[] = {"2m", "thp", "4k"};
    json_t *report = json_report(spillway(READING "--host-pages 2m,thp,4k --json"), 0);

    for (size_t i = 0; i < SPW_COUNT(pages); i++) {
        json_t *row = item_of(report, "rows", i);

        assert_string_equal(report_text(row, "host_pages"), pages[i]);
        if (!whole(row, "repeats"))
            assert_unavailable(row, "host.pages");
    }
}

static void the_table_says_what_is_emulated_cold_and_absent(void **state)
{
    const struct process *process =
        spillway(SMALL EMULATED "--disk-queue-depth 2 --block-size 4097 --repeats 1 "
                                "--total 8K --arena-size 64K --host-pages 4k");

    assert_int_equal(process->exit_status, 0);
    assert_contains(process->output, "Device emulated in host memory");
    assert_contains(process->output, "Both ways at once");
    assert_contains(process->output, "pread, cold");
    assert_contains(process->output, "4k pages");
    assert_int_equal(occurrences(process->output, "4097 B"), 13);
    assert_null(strstr(process->output, "cudaMemcpy"));

    process = spillway(BRIEF "--device-kind none --block-size 64K");
    assert_int_equal(occurrences(process->output, "unavailable [1]"), 4);
    assert_contains(process->output, "[1] there is no device tier");
}

static void rows_go_to_csv_and_svg(void **state)
{
    const struct process *process =
        spillway(SMALL EMULATED "--disk-queue-depth 2 --block-size 64K,128K --paths disk_to_device "
                                "--repeats 1 --arena-size 0 "
                                "--csv - --svg plot.svg");

    assert_int_equal(process->exit_status, 0);
    assert_contains(process->output, "path,method,both_ways,device_kind,host_pages,");
    assert_int_equal(occurrences(process->output, "\n"), 1 + 2 + 4);
    assert_int_equal(occurrences(process->output, ","), 7 * 22);
    assert_int_equal(occurrences(process->output, "\ndisk_to_device,spillway,false,emulated,"), 2);
    assert_contains(process->errors, "One way");
    assert_well_formed(file_text("plot.svg"));
    assert_contains(file_text("plot.svg"), "disk to device (emulated)");
    assert_int_equal(occurrences(file_text("plot.svg"), "<circle"), 6);

    assert_int_equal(mkdir("<a>&b", 0700), 0);
    process = spillway(READING "--disk-checksums true,false --disk-path <a>&b --svg plot.svg");
    assert_int_equal(rmdir("<a>&b"), 0);
    assert_int_equal(process->exit_status, 0);
    assert_well_formed(file_text("plot.svg"));
    assert_int_equal(occurrences(file_text("plot.svg"), "<rect class=\"mark\""), 2);
}

static void a_gpu_has_both_baselines_of_cuda(void **state)
{
    static const char *const methods[] = {"spillway", "pageable_cuda_memcpy", "pinned_cuda_memcpy"};

    if (!SPW_WITH_CUDA)
        skip();
    json_t *report =
        json_report(run_command((struct launch){"tests/spillway-on-fake-cuda", NULL}, SMALL
                                "--disk-queue-depth 2 --block-size 70001 --ways one --repeats 1 "
                                "--host-pages 4k --arena-size 1M "
                                "--paths host_to_device,device_to_host,disk_to_device --json"),
                    0);

    assert_string_equal(report_text(report, "device_kind"), "cuda");
    assert_int_equal(count_of(report, "rows"), 7);
    for (size_t i = 0; i < 7; i++) {
        assert_string_equal(report_text(item_of(report, "rows", i), "method"), methods[i % 3]);
        assert_int_equal(whole(item_of(report, "rows", i), "moved_bytes"), 4 * 70001);
    }
    assert_true(report_real(item_of(report, "arenas", 0), "gpu_register_s") > 0);
}

static void a_terminal_shows_progress_until_ctrl_c(void **state)
{
    static struct process process;

    process_start_on_terminal(&process, READING "--total 1000T --memory-span 1M --disk-span 1M",
                              "repeat 1 of 1, disk_to_host, row 1 of 1");
    kill(process.pid, SIGINT);
    process_finish(&process);
    assert_int_equal(process.exit_status, 128 + SIGINT);
    assert_string_equal(process.output, "");
}

static void bad_input_is_refused(void **state)
{
    static const struct {
        const char *arguments, *part;
    } cases[] = {
        {"--block-size 0", "at least 1 byte"},
        {"--block-size 1M,", "'' is no size"},
        {"--block-size 4M:1M", "a range rises, as 1M:4M:1M does"},
        {"--block-size 1M --memory-span 64K", "less than a block of 1 MiB"},
        {"--block-size 1:100:1 --disk-queue-depth 1:100:1", "more than 10000 rows"},
        {"--disk-queue-depth 0:4:1", "disk.queue_depth cannot be '0'"},
        {"--disk-chunk-size 64K:256K:1", "disk.chunk_size cannot be '1'"},
        {"--host-numa-node 0:auto:1", "a range rises"},
        {"--host-numa-node 1000", "1000"},
        {"--host-pages 4k:2m", "host.pages cannot be '4k:2m'"},
        {"--in-flight 0", "from 1 to 65536"},
        {"--paths disk_to_disk", "it takes disk_to_host, "},
        {"--total 0", "more than 0"},
        {"--time inf", "finite"},
        {"--repeats 0", "from 1 to 1000"},
        {"--json --csv -", "standard output to itself"},
        {"--csv a --svg a", "the same file"},
        {"--svg=", "needs the name of a file"},
        {"/mnt", "follows --disk-path"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++)
        assert_refused(spillway("bench swap " EMULATED "%s", cases[i].arguments), 2, cases[i].part);
    assert_refused(spillway(READING "--svg missing/plot.svg"), 1, "missing/plot.svg");
    assert_refused(spillway(READING "--host-size 64K"), 1, "blocks of up to 32 KiB");
    assert_int_equal(new_file_count(), 0);
}

static void the_config_is_not_replaced_by_an_output(void **state)
{
    static const char *const commands[] = {READING "--csv", READING "--svg", "run --metrics",
                                           "run --svg", "schedule t --timeline"};

    put_file("a.ini", "# mine");
    for (size_t i = 0; i < SPW_COUNT(commands); i++)
        assert_refused(spillway("%s ./a.ini --config a.ini", commands[i]), 2, "names the config");
    assert_string_equal(file_text("a.ini"), "# mine");
}

/* Should the span be cut to fit, this keeps it from filling the drive. */
static void limit_file_size(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 * SPW_MIB, 4 * SPW_MIB});
}

static void a_span_is_cut_only_to_a_size_that_was_given(void **state)
{
    assert_refused(
        run_command((struct launch){.prepare = limit_file_size}, READING "--disk-span 100T"), 1,
        "--disk-span is 100 TiB, but the drives have room for two of at most");
    json_t *report = json_report(spillway(READING "--disk-span 100T --disk-size 2M --json"), 0);
    assert_in_range(whole(report, "disk_span_bytes"), 512 * SPW_KIB, SPW_MIB);
    assert_refused(spillway(READING "--disk-size 4K"), 1, "raise disk.size");
}

static void deny_descriptors_to_rings(void)
{
    deny_system_call(SYS_io_uring_setup, EMFILE);
}

static void a_lack_of_descriptors_is_not_blamed_on_seccomp(void **state)
{
    assert_refused(run_command((struct launch){.prepare = deny_descriptors_to_rings}, READING
                               "--disk-engine io_uring --host-pages 4k --host-lock false --strict"),
                   1, "ulimit -n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_report_has_all_six_paths_both_ways_and_the_arena),
        cmocka_unit_test(a_total_may_exceed_every_tier),
        cmocka_unit_test(a_sweep_has_every_combination_that_bears_on_a_path),
        cmocka_unit_test(what_the_machine_cannot_give_is_not_measured),
        cmocka_unit_test(pages_are_those_of_the_row_or_it_is_unavailable),
        cmocka_unit_test(the_table_says_what_is_emulated_cold_and_absent),
        WORKPLACE_TEST(rows_go_to_csv_and_svg),
        cmocka_unit_test(a_gpu_has_both_baselines_of_cuda),
        cmocka_unit_test(a_terminal_shows_progress_until_ctrl_c),
        WORKPLACE_TEST(bad_input_is_refused),
        WORKPLACE_TEST(the_config_is_not_replaced_by_an_output),
        cmocka_unit_test(a_span_is_cut_only_to_a_size_that_was_given),
        cmocka_unit_test(a_lack_of_descriptors_is_not_blamed_on_seccomp),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
