/* doubles: support/scarce_heap */
/* The text of snapshots, and that the table of metrics fits all that the library puts in them. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "cache/cache_rig.h"
#include "disk/drive.h"
#include "format/exposition.h"
#include "format/metrics.h"
#include "support/rig.h"
#include "support/scarce_heap.h"

/* Two managers, and of the first a pool, a cache and a program of each kind. */
enum { MANAGER, OTHER_MANAGER, POOL, CACHE, DECLARED, LEARNING, RECORDING, SNAPSHOTS };

static spw_stats *snapshots[SNAPSHOTS];
static char *text;

static const char *scrape(spw_stats *const *stats, size_t count)
{
    free(text);
    text = NULL;
    assert_ok(spw_stats_prometheus(stats, count, &text));
    if (exposition_fault(text))
        fail_now("%s:\n%s", exposition_fault(text), text);
    return text;
}

static void take_programs(spw_manager *manager, spw_pool *pool)
{
    spw_program *programs[] = {make_program("tensor a 4096 state\nstep one 1500 r=a w=a\n"), NULL,
                               NULL};

    assert_ok(spw_program_create(&programs[1]));
    assert_ok(spw_program_create(&programs[2]));
    assert_ok(spw_program_plan(programs[0], manager, NULL));
    assert_ok(spw_program_learn(programs[1], pool, NULL));
    assert_ok(spw_program_record(programs[2], manager, NULL));
    for (int i = 0; i < 3; i++) {
        assert_ok(spw_program_stats(programs[i], &snapshots[DECLARED + i]));
        assert_ok(spw_stats_label(snapshots[DECLARED + i], "model", &"abc"[i]));
        spw_program_destroy(programs[i]);
    }
}

static void take_cache(spw_manager *manager)
{
    struct spw_namespace space = {sizeof space, .model = "model"};
    spw_cache *cache;

    assert_ok(spw_cache_open(manager, &space, NULL, &cache));
    assert_ok(cache_put(cache, 0, 0, 1000));
    assert_ok(cache_get(cache, 0, 0, 1000));
    assert_int_equal(cache_get(cache, 1, 0, 1000), -ENOENT);
    assert_ok(spw_cache_stats(cache, &snapshots[CACHE]));
    assert_ok(spw_cache_close(cache));
}

static spw_manager *open_on_two_drives(void)
{
    char second[PATH_MAX];

    snprintf(second, sizeof second, "%s/spillway-XXXXXX", test_directory());
    assert_non_null(mkdtemp(second));

    spw_manager *manager =
        open_manager("device.kind=emulated device.size=1M host.size=4M pool.size=1M "
                     "disk.path=%s,%s disk.shares=1,3 disk.size=64M disk.chunk_size=64K "
                     "disk.queue_depth=3",
                     test_directory(), second);
    rmdir(second);
    return manager;
}

static int take_snapshots(void **state)
{
    spw_manager *manager = open_on_two_drives();
    spw_manager *other = open_manager("device.kind=none host.size=1M");
    struct spw_allocation request = {.struct_size = sizeof request};
    spw_pool *pool;
    void *block;

    assert_ok(spw_pool_open(manager, SPW_TIER_HOST, NULL, &pool));
    assert_ok(spw_pool_add_holder(pool, "kv.\"cache\".blocks", &request.holder));
    assert_ok(spw_pool_allocate(pool, 1000, &request, &block));
    assert_ok(spw_pool_stats(pool, &snapshots[POOL]));
    assert_ok(spw_pool_free(pool, block));
    take_programs(manager, pool);
    take_cache(manager);
    for (int i = MANAGER; i <= OTHER_MANAGER; i++) {
        assert_ok(spw_manager_stats(i ? other : manager, &snapshots[i]));
        assert_ok(spw_stats_label(snapshots[i], "gpu", i ? "1" : "0"));
    }
    spw_stats_add_text(snapshots[MANAGER], "fallback", "some.topic", "a \"cause\"");
    assert_ok(spw_pool_close(pool));
    spw_manager_close(manager);
    spw_manager_close(other);
    return 0;
}

static int drop_snapshots(void **state)
{
    for (int i = 0; i < SNAPSHOTS; i++)
        spw_stats_destroy(snapshots[i]);
    free(text);
    return 0;
}

static void one_scrape_holds_them_all(void **state)
{
    static const char *const lines[] = {
        "\nspillway_tier_size_bytes{gpu=\"0\",tier=\"host\"} 4194304\n",
        "\nspillway_tier_size_bytes{gpu=\"1\",tier=\"host\"} 1048576\n",
        "\nspillway_disk_queue_depth{gpu=\"0\"} 3\n",
        "\nspillway_drive_state{gpu=\"0\",drive=\"1\",state=\"ok\"} 1\n",
        "\nspillway_drive_state{gpu=\"0\",drive=\"1\",state=\"retired\"} 0\n",
        "\nspillway_device_info{gpu=\"0\",kind=\"emulated\",name=\"emulated\"} 1\n",
        "\nspillway_fallback_info{gpu=\"0\",topic=\"some.topic\",message=\"a \\\"cause\\\"\"} 1\n",
        "\nspillway_pool_allocations_total{tier=\"host\"} 1\n",
        "_requested_bytes{tier=\"host\",holder=\"kv.\\\"cache\\\".blocks\"} 1000\n",
        "\nspillway_cache_payload_bytes 1000\n",
        "\nspillway_cache_hits_total{tier=\"host\"} 1\n",
        "\nspillway_cache_misses_total 1\n",
        "\nspillway_cache_get_latency_seconds_count 2\n",
        "\nspillway_cache_info{policy=\"auto\"",
        "\nspillway_program_reserved_bytes{model=\"abc\",tier=\"device\"} 4096\n",
        "\nspillway_iteration_ideal_seconds{model=\"abc\"} 0.0015\n",
        "\nspillway_program_iterations_total{model=\"bc\"} 0\n",
    };

    scrape(snapshots, SNAPSHOTS);
    for (size_t i = 0; i < SPW_COUNT(lines); i++)
        assert_contains(text, lines[i]);
    assert_string_equal(scrape(NULL, 0), "");
}

static bool is_used(const struct spw_metric *metric, enum spw_subject subject)
{
    struct spw_excerpt key;
    const char *name;

    for (int i = 0; i < SNAPSHOTS; i++)
        for (size_t j = 0;
             snapshots[i]->subject == subject && !spw_stats_name(snapshots[i], j, &name); j++)
            if (spw_metric_matches(metric, name, &key))
                return true;
    return false;
}

static void every_row_has_a_statistic_and_keeps_its_unit(void **state)
{
    for (enum spw_subject subject = 0; subject < SPW_OF_SIMULATION; subject++)
        for (const struct spw_metric *metric = spw_metrics_of(subject); metric->pattern; metric++) {
            const char *pattern = metric->pattern, *family = metric->family;
            bool is_time = strstr(pattern, "_ns") || metric->type == SPW_METRIC_HISTOGRAM;

            if (!is_used(metric, subject))
                fail_now("no statistic is %s", pattern);
            if (family && (is_time != !!strstr(family, "_seconds") ||
                           !strstr(pattern, "bytes") != !strstr(family, "_bytes") ||
                           (metric->type == SPW_METRIC_INFO) != !!strstr(family, "_info")))
                fail_now("%s does not fit %s", family, pattern);
        }
    for (int i = 0; i <= SPW_DRIVE_RETIRED; i++)
        assert_string_equal(spw_metric_states[i], spw_drive_state_names[i]);
}

static void a_statistic_without_a_fitting_row_is_refused(void **state)
{
    static const char *const names[][2] = {{"disk", "novelty"},
                                           {"disk", "drives"},
                                           {"drive.0", "state"},
                                           {"to_device", "latency_count"}};

    for (size_t i = 0; i < SPW_COUNT(names); i++) {
        spw_stats *stats = spw_stats_begin(SPW_OF_MANAGER);

        spw_stats_add_text(stats, names[i][0], names[i][1], "text");
        assert_fails(spw_stats_prometheus(&stats, 1, &text), -EPROTO, names[i][1]);
        spw_stats_destroy(stats);
    }
}

static void buckets_are_cumulative_and_in_seconds(void **state)
{
    static const uint64_t durations_ns[] = {1, 25000, 25001, SPW_NS_PER_S, 200 * SPW_NS_PER_S};
    spw_stats *stats = spw_stats_begin(SPW_OF_PROGRAM);
    struct spw_histogram histogram = {0};
    uint64_t number;

    for (size_t i = 0; i < SPW_COUNT(durations_ns); i++)
        spw_histogram_add(&histogram, durations_ns[i]);
    spw_stats_add_histogram(stats, "program", "stall", &histogram);
    scrape(&stats, 1);
    assert_contains(text, "_bucket{le=\"0.00001\"} 1\n");
    assert_contains(text, "_bucket{le=\"0.000025\"} 2\n");
    assert_contains(text,
                    "_bucket{le=\"0.5\"} 3\nspillway_program_stall_seconds_bucket{le=\"1\"} 4\n");
    assert_contains(text,
                    "_bucket{le=\"100\"} 4\nspillway_program_stall_seconds_bucket{le=\"+Inf\"} 5\n"
                    "spillway_program_stall_seconds_sum 201.000050002\n"
                    "spillway_program_stall_seconds_count 5\n");
    assert_ok(spw_stats_number(stats, "program.stall_p50_ns", &number));
    assert_in_range(number, 25001, 31500);
    assert_ok(spw_stats_number(stats, "program.stall_p99_ns", &number));
    assert_int_equal(number, 200 * SPW_NS_PER_S);
    spw_stats_destroy(stats);
}

static void any_bytes_in_a_value_stay_text(void **state)
{
    spw_stats *stats = snapshots[LEARNING];

    assert_ok(spw_stats_label(stats, "note", "a\"} 1\n\\ \xc3\xa9\xff\r\xed\xa0"));
    assert_contains(scrape(&stats, 1),
                    ",note=\"a\\\"} 1\\n\\\\ \xc3\xa9\uFFFD\uFFFD\uFFFD\uFFFD\"} ");
    for (uint64_t seed = 0, round = 0; round < 300; round++) {
        char value[12] = "";

        for (size_t i = 0; i < sizeof value - 1; i++)
            value[i] = (char)random_next(&seed);
        assert_ok(spw_stats_label(stats, "note", value));
        scrape(&stats, 1);
    }
    assert_ok(spw_stats_label(stats, "note", ""));
    assert_null(strstr(scrape(&stats, 1), "note"));
}

static void labels_that_would_spoil_the_scrape_are_refused(void **state)
{
    static const char *const refusals[][2] = {
        {"", "cannot name"},      {"0a", "cannot name"},      {"a-b", "cannot name"},
        {"le", "for itself"},     {"__name__", "for itself"}, {"link", "already have"},
        {"path", "already have"}, {"state", "already have"}};

    for (size_t i = 0; i < SPW_COUNT(refusals); i++)
        assert_fails(spw_stats_label(snapshots[MANAGER], refusals[i][0], "x"), -EINVAL,
                     refusals[i][1]);
    assert_fails(spw_stats_label(snapshots[POOL], "a", NULL), -EINVAL, "NULL");
    assert_fails(spw_stats_prometheus(NULL, 1, &text), -EINVAL, "NULL");
    assert_fails(spw_stats_prometheus((spw_stats *[]){NULL}, 1, &text), -EINVAL, "0 is NULL");
}

static void series_that_would_be_the_same_are_refused(void **state)
{
    spw_stats *twins[] = {spw_stats_begin(SPW_OF_POOL), spw_stats_begin(SPW_OF_POOL)};

    assert_ok(spw_stats_label(twins[0], "a", "\xfe"));
    assert_ok(spw_stats_label(twins[0], "b", "2"));
    assert_ok(spw_stats_label(twins[1], "c", ""));
    assert_ok(spw_stats_label(twins[1], "b", "2"));
    assert_ok(spw_stats_label(twins[1], "a", "\xff"));
    assert_fails(spw_stats_prometheus(twins, 2, &text), -EINVAL, "0 and 1 are both of a pool");
    assert_ok(spw_stats_label(twins[1], "c", "3"));
    scrape(twins, 2);
    spw_stats_destroy(twins[0]);
    spw_stats_destroy(twins[1]);
}

static void a_simulation_is_refused(void **state)
{
    spw_program *program = make_program("tensor a 4096 state\nstep one 0 r=a\n");
    spw_stats *stats;

    assert_ok(spw_program_simulate(program, NULL, NULL, &stats));
    assert_fails(spw_stats_prometheus(&stats, 1, &text), -EINVAL, "a simulation");
    spw_stats_destroy(stats);
    spw_program_destroy(program);
}

static int label_and_write(void *whole_text)
{
    char *written;
    int status = spw_stats_label(snapshots[MANAGER], "gpu", "0");

    if (!status)
        status = spw_stats_prometheus(snapshots, SNAPSHOTS, &written);
    if (status)
        return status;
    assert_string_equal(written, whole_text);
    free(written);
    return 0;
}

static void a_full_heap_never_cuts_the_text_short(void **state)
{
    scrape(snapshots, SNAPSHOTS);
    assert_true(fail_each_allocation(label_and_write, text) > 10);
}

#define GAUGE "# HELP spillway_a Text.\n# TYPE spillway_a gauge\n"
#define HISTOGRAM \
    "# HELP spillway_a Text.\n# TYPE spillway_a histogram\nspillway_a_bucket{le=\"1\"} 2\n"

static void the_checker_finds_what_prometheus_would(void **state)
{
    static const char *const faults[][2] = {
        {GAUGE GAUGE, "family comes twice"},
        {GAUGE "spillway_a 1\nspillway_a 2\n", "series comes twice"},
        {GAUGE "spillway_ab 1\n", "outside"},
        {GAUGE "spillway_a 1,5\n", "number"},
        {GAUGE "spillway_a{b=\"\xff\"} 1\n", "UTF-8"},
        {GAUGE "spillway_a{b=\"1\",b=\"2\"} 1\n", "label comes twice"},
        {"# HELP spillway_a Text.\n# TYPE spillway_a counter\n", "_total"},
        {HISTOGRAM "spillway_a_bucket{le=\"+Inf\"} 1\n", "rise"},
        {HISTOGRAM "spillway_a_sum 1\n", "+Inf"},
        {HISTOGRAM, "unfinished"},
    };

    for (size_t i = 0; i < SPW_COUNT(faults); i++) {
        const char *fault = exposition_fault(faults[i][0]);

        assert_contains(fault ? fault : "", faults[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_scrape_holds_them_all),
        cmocka_unit_test(every_row_has_a_statistic_and_keeps_its_unit),
        cmocka_unit_test(a_statistic_without_a_fitting_row_is_refused),
        cmocka_unit_test(buckets_are_cumulative_and_in_seconds),
        cmocka_unit_test(any_bytes_in_a_value_stay_text),
        cmocka_unit_test(labels_that_would_spoil_the_scrape_are_refused),
        cmocka_unit_test(series_that_would_be_the_same_are_refused),
        cmocka_unit_test(a_simulation_is_refused),
        cmocka_unit_test(a_full_heap_never_cuts_the_text_short),
        cmocka_unit_test(the_checker_finds_what_prometheus_would),
    };

    return cmocka_run_group_tests(tests, take_snapshots, drop_snapshots);
}
