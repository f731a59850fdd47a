/* doubles: support/faulty_disk */
/* spillway bench cache. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "command.h"
#include "command/workplace.h"
#include "interrupt.h"
#include "support/faulty_disk.h"

#define REPLAY "bench cache --json --replay log "
#define SPEED "bench cache --json --cache-disk-size 8M --time 5ms "

enum { MOST_CHAIN = 12, MODEL_IDS = 400 };

/* The second request hits two blocks, and the last one hits three. */
#define SMALL_LOG                                                         \
    "{\"hash_ids\":[1,2,3]}\n{\"hash_ids\":[1,2,4]}\n{\"hash_ids\":[]}\n" \
    "{\"hash_ids\":[18446744073709551615,2,2]}\n{\"hash_ids\":[1,2,3,5]}\n"

static uint64_t number(json_t *report, const char *key)
{
    return report_number(report, NULL, key);
}

static void put_chain(uint64_t length, int repeats)
{
    FILE *file = fopen("log", "w");

    assert_non_null(file);
    while (repeats--)
        for (uint64_t id = 1; id <= length; id++)
            fprintf(file, "%s%" PRIu64 "%s", id == 1 ? "{\"hash_ids\":[" : ",", id,
                    id == length ? "]}\n" : "");
    fclose(file);
}

static void only_a_leading_run_hits(void **state)
{
    put_file("log", SMALL_LOG);
    json_t *report = clean_report(spillway(REPLAY "--block-size 1001 --blocks 1000000000"));

    assert_float_equal(report_real(report, "hit_ratio"), 5.0 / 13, 1e-6);
    assert_int_equal(number(report, "requests"), 5);
    assert_int_equal(number(report, "distinct_blocks"), 6);
    assert_int_equal(number(report, "evictions"), 0);
    assert_string_equal(report_text(report, "policy"), "auto");

    const struct process *process = spillway("bench cache --replay log --blocks 9 --policy LRU");
    assert_contains(process->output, "5, with 13 blocks of 4 KiB, 6 of them distinct\n"
                                     "Capacity    9 blocks, by the policy lru\n"
                                     "Hit ratio   0.3846\n");
    assert_contains(process->output, "Mismatches  0\n");

    put_file("log", "{\"hash_ids\":[]}");
    assert_true(report_real(clean_report(spillway(REPLAY)), "hit_ratio") == 0);
}

static void use(uint64_t *last_uses, uint64_t id, uint64_t capacity)
{
    static uint64_t clock;
    uint64_t count = 0, oldest = id;

    last_uses[id] = ++clock;
    for (uint64_t other = 0; other < MODEL_IDS; other++) {
        count += last_uses[other] != 0;
        oldest = last_uses[other] && last_uses[other] < last_uses[oldest] ? other : oldest;
    }
    if (count > capacity)
        last_uses[oldest] = 0;
}

/* Writes a log of chains that return, and gives the hits of a plain LRU cache. */
static uint64_t put_random_log(uint64_t seed, uint64_t capacity)
{
    uint64_t last_uses[MODEL_IDS] = {0}, hit_count = 0;
    FILE *file = fopen("log", "w");

    assert_non_null(file);
    for (int request = 0; request < 150; request++) {
        uint64_t chain = random_below(&seed, 1 + random_below(&seed, MODEL_IDS / MOST_CHAIN));
        uint64_t length = random_below(&seed, MOST_CHAIN + 1);
        bool is_hit = true;

        fputs("{\"hash_ids\":[", file);
        for (uint64_t i = 0; i < length; i++) {
            uint64_t id = chain * MOST_CHAIN + random_below(&seed, 20) / 19 * (length - 1 - i) + i;

            fprintf(file, "%s%" PRIu64, i ? "," : "", id);
            is_hit = is_hit && last_uses[id];
            hit_count += is_hit;
            use(last_uses, id, capacity);
        }
        fputs("]}\n", file);
    }
    fclose(file);
    return hit_count;
}

static void lru_hits_as_a_model_does_in_any_tiers(void **state)
{
    static const struct {
        uint64_t capacity;
        const char *flags;
        bool uses_host, uses_disk;
    } cases[] = {
        {100, "", true, true},
        {80, "--block-size 70001", true, true},
        {90, "--block-size 1 --host-size 0", false, true},
        {60, "--disk-size 0", true, false},
        {70, "--block-size 4097 --cache-path store", true, true},
        {5, "--block-size 64K --cache-host-size 0", false, true},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        uint64_t hit_count = put_random_log(i, cases[i].capacity);
        const struct process *process = spillway(REPLAY "--policy lru --blocks %" PRIu64 " %s",
                                                 cases[i].capacity, cases[i].flags);
        json_t *report = clean_report(process);

        assert_int_equal(number(report, "hits"), hit_count);
        assert_int_equal(number(report, "refused_puts"), 0);
        assert_int_equal(report_number(report, "hits_by_tier", "host") > 0, cases[i].uses_host);
        assert_int_equal(report_number(report, "hits_by_tier", "disk") > 0, cases[i].uses_disk);
        assert_null(strstr(process->errors, "the tiers hold"));
    }
}

static void a_device_tier_takes_the_blocks_that_hit(void **state)
{
    put_chain(20, 3);
    json_t *report = clean_report(
        spillway(REPLAY "--blocks 20 --device-kind emulated --device-size 1M --disk-size 0"));

    assert_int_equal(number(report, "hits"), 40);
    assert_int_equal(report_number(report, "hits_by_tier", "device"), 20);
}

static void a_store_starts_warm_for_its_own_block_size(void **state)
{
    put_file("log", SMALL_LOG);
    put_file("a.ini", "[cache]\npath = store\nmax_blocks = 50\npolicy = lru\n");
    assert_int_equal(number(clean_report(spillway(REPLAY "--config a.ini")), "hits"), 5);

    json_t *report = clean_report(spillway(REPLAY "--config a.ini"));
    assert_true(report_real(report, "hit_ratio") == 1);
    assert_int_equal(number(report, "blocks_at_start"), 6);
    assert_int_equal(number(report, "capacity_blocks"), 50);
    assert_int_equal(number(report, "written_bytes"), 0);

    report = clean_report(spillway(REPLAY "--config a.ini --block-size 4000"));
    assert_int_equal(number(report, "hits"), 5);
}

static void a_spent_write_budget_does_not_fail_a_replay_into_a_store(void **state)
{
    put_file("log", SMALL_LOG);

    json_t *report =
        json_report(spillway(REPLAY "--blocks 50 --cache-path store --cache-write-budget 8K"), 0);
    assert_int_equal(number(report, "written_bytes"), 8 * SPW_KIB);
}

static void sizes_that_are_too_small_are_kept_with_a_notice(void **state)
{
    put_chain(100, 2);
    const struct process *process =
        spillway(REPLAY "--blocks 100 --block-size 64K --host-size 0 --disk-size 2M");

    assert_contains(process->errors, "the tiers hold at most 32 blocks of 64 KiB");
    assert_true(number(clean_report(process), "hits") <= 32);

    struct stat about;
    process = spillway(REPLAY "--blocks 100 --block-size 64K --disk-size 2M --cache-path store");
    assert_contains(process->errors, "the tiers hold at most 29 blocks of 64 KiB");
    assert_int_equal(stat("store", &about), 0);
    assert_int_equal(about.st_size, 2 * SPW_MIB);
}

static void sizes_that_go_unused_get_a_notice(void **state)
{
    put_chain(20, 2);
    assert_contains(spillway(REPLAY "--blocks 3 --cache-disk-size 1M")->errors,
                    "hold about 256 blocks, but --blocks keeps the cache to 3\n");
    assert_contains(spillway(REPLAY "--host-size 1M")->errors,
                    "by default a tenth of the log's, keeps the cache to 2\n");
    assert_null(strstr(spillway(REPLAY "--blocks 20 --host-size 1M")->errors, "--blocks"));
    assert_contains(spillway(SPEED "--block-size 256K --blocks 16")->errors,
                    "to 16 blocks of 256 KiB, though its disk holds 32");

    const struct process *process = spillway("bench cache --fill 1 --cache-host-size 1M");
    assert_contains(process->errors, "cache.host_size is ignored");
    assert_contains(process->output, "1 block of 4 KiB.");
}

static void a_request_may_be_larger_than_the_buffers(void **state)
{
    if (SANITIZED)
        skip();
    put_chain(65540, 2);
    const struct process *process =
        spillway(REPLAY "--blocks 70000 --block-size 8 --disk-size 0 --host-size 32M");

    assert_int_equal(number(clean_report(process), "hits"), 65540);
}

static json_t *row_of(json_t *report, size_t index)
{
    json_t *row = json_array_get(json_object_get(report, "rows"), index);

    assert_non_null(row);
    return row;
}

static void assert_went_to_disk(json_t *row)
{
    static const char *const lines[] = {"put", "put_under_gets", "get", "get_under_puts"};

    for (size_t i = 0; i < SPW_COUNT(lines); i++) {
        json_t *line = json_object_get(row, lines[i]);
        uint64_t moved_bytes = number(line, "moved_bytes");

        assert_true(moved_bytes > 0 && moved_bytes % number(row, "block_bytes") == 0);
        assert_true(number(line, i < 2 ? "written_bytes" : "read_bytes") >= moved_bytes);
        assert_true(report_real(line, "bytes_per_s") > 0 && report_real(line, "cpu_s_per_gb") > 0);
        assert_true(report_real(line, "p50_s") > 0);
        assert_true(report_real(line, "p50_s") <= report_real(line, "p99_s"));
    }
    assert_int_equal(report_number(row, "get", "misses"), 0);
}

static void speed_is_that_of_the_disk_in_a_full_cache(void **state)
{
    json_t *report = json_report(spillway(SPEED "--block-size 128K,20001"), 0);

    assert_true(json_is_false(json_object_get(report, "persistent")));
    assert_int_equal(number(row_of(report, 0), "in_flight"), 8);
    assert_true(report_number(row_of(report, 0), "put", "evictions") > 0);
    assert_went_to_disk(row_of(report, 0));
    assert_went_to_disk(row_of(report, 1));

    report = json_report(spillway(SPEED "--block-size 64K,128K --cache-path store --host-size 0 "
                                        "--in-flight 7 --batch 3 --policy lru"),
                         0);
    assert_true(json_is_true(json_object_get(report, "persistent")));
    assert_int_equal(number(row_of(report, 1), "in_flight"), 6);
    assert_went_to_disk(row_of(report, 1));
    assert_int_equal(new_file_count(), 0);

    assert_contains(spillway(SPEED "--block-size 256K --json=false")->output,
                    "\n  256 KiB         4      1  gets under puts ");
}

static void a_store_is_filled_and_reopened_without_its_blocks(void **state)
{
    json_t *report = json_report(spillway("bench cache --json --fill 3000 --cache-path store"), 0);
    json_t *reopened = json_object_get(report, "reopened");

    assert_int_equal(number(report, "blocks"), 3000);
    assert_true(report_real(reopened, "metadata_bytes_per_block") > 0);
    assert_true(report_real(json_object_get(report, "filled"), "resident_bytes_per_block") > 0);
    assert_in_range(number(reopened, "read_bytes"), 3000 * 16, 3000 * SPW_SECTOR_BYTES / 4);

    const char *text = spillway("bench cache --fill 10")->output;
    assert_contains(text, "\nFilled ");
    assert_null(strstr(text, "Reopened"));
    assert_refused(spillway("bench cache --fill 10 --blocks 9"), 1, "has not kept block");
}

static void bad_input_is_refused(void **state)
{
    static const struct {
        const char *arguments, *part;
    } cases[] = {
        {"log", "follows --replay"},
        {"--replay=", "needs the name of a file"},
        {"--replay missing", "missing: No such file"},
        {"--replay small.csv", "small.csv:1: bad JSON"},
        {"--replay log --fill 5", "give one of them"},
        {"--replay log --block-size 4K,8K", "take one size"},
        {"--replay log --block-size 0", "a block takes from 1"},
        {"--replay log --blocks 0", "--blocks is '0'"},
        {"--replay log --policy serial", "it takes auto or lru"},
        {"--replay log --time 1s", "--time has no bearing"},
        {"--replay log --cache-disk-size 100",
         "cache.disk_size is 100 B, but one block takes 4 KiB"},
        {"--replay log --block-size 1M --device-size 64K", "device.size is 64 KiB, but one block"},
        {"--fill 1 --cache-disk-size 100", "but one block takes 4 KiB"},
        {"--cache-disk-size 1M", "but one block takes 2 MiB"},
        {"--replay log --blocks 3 --cache-max-blocks 5", "are the same option"},
        {"--replay log --policy lru --cache-policy auto", "are the same option"},
        {"--block-size 7", "a block takes from 8"},
        {"--in-flight 4 --batch 5", "--batch is '5'"},
        {"--block-size 1M --in-flight 4 --cache-disk-size 8M", "raise --cache-disk-size"},
        {"--cache-path log", "needs a store of its own"},
        {"--cache-path log --fill 1", "needs a store of its own"},
    };

    put_file("log", SMALL_LOG);
    for (size_t i = 0; i < SPW_COUNT(cases); i++)
        assert_refused(spillway("bench cache %s", cases[i].arguments), 2, cases[i].part);
    assert_refused(spillway(REPLAY "--cache-path log"), 1, "log");
    assert_string_equal(file_text("log"), SMALL_LOG);
    assert_contains(spillway("bench cache --help")->output, "--cache-max-blocks");
}

static void a_terminal_shows_progress_until_ctrl_c(void **state)
{
    static struct process process;

    process_start_on_terminal(&process, SPEED "--block-size 64K --time 1h --cache-path store",
                              "blocks of 64 KiB, puts");
    kill(process.pid, SIGINT);
    process_finish(&process);
    assert_refused(&process, 128 + SIGINT, "");
    assert_int_equal(new_file_count(), 0);
}

/* The rest run the command within the test's own program, where the cache can be made to fail. */
static enum mishap { FLIPS_LAST_BIT, LEAVES_BUFFERS, GARBLES_READS, FAILS_WRITES, STALLS } mishap;
static char *arguments;
static struct spw_buffer spoiled;

__typeof__(spw_cache_put) __real_spw_cache_put;
__typeof__(spw_cache_get) __real_spw_cache_get;
__typeof__(spw_cache_wait) __real_spw_cache_wait;

int __wrap_spw_cache_put(spw_cache *cache, const struct spw_batch *batch, spw_request *request)
{
    disk_faults.garbles = mishap == GARBLES_READS;
    disk_faults.write_error = mishap == FAILS_WRITES ? EIO : 0;
    disk_stall(mishap == STALLS);
    return __real_spw_cache_put(cache, batch, request);
}

int __wrap_spw_cache_get(spw_cache *cache, const struct spw_batch *batch, spw_request *request)
{
    static char elsewhere[64][SPW_SECTOR_BYTES];
    struct spw_buffer buffers[SPW_COUNT(elsewhere)];
    struct spw_batch changed = *batch;

    for (size_t i = 0; i < SPW_COUNT(buffers); i++)
        buffers[i] = (struct spw_buffer){elsewhere[i], sizeof *elsewhere};
    if (mishap == LEAVES_BUFFERS)
        changed.buffers = buffers;
    if (mishap == FLIPS_LAST_BIT)
        spoiled = batch->buffers[0];
    return __real_spw_cache_get(cache, &changed, request);
}

int __wrap_spw_cache_wait(spw_cache *cache, spw_request request, uint64_t timeout_ns, int *statuses,
                          uint64_t *sizes_bytes)
{
    int status = __real_spw_cache_wait(cache, request, timeout_ns, statuses, sizes_bytes);

    if (spoiled.data)
        ((char *)spoiled.data)[spoiled.size_bytes - 1] ^= 1;
    spoiled.data = NULL;
    return status;
}

static void run_here(void)
{
    char *argv[32];
    int argc = 0;

    for (char *word = strtok(arguments, " "); word; word = strtok(NULL, " "))
        argv[argc++] = word;
    interrupt_set_up();
    int exit_status = command_bench(argc - 1, argv + 1);
    fflush(stdout);
    _exit(exit_status);
}

static const struct process *run_with(enum mishap chosen_mishap, const char *line)
{
    mishap = chosen_mishap;
    arguments = strdupa(line);
    return run_command((struct launch){.prepare = run_here}, "-");
}

static void wrong_bytes_fail_each_benchmark(void **state)
{
    put_file("log", SMALL_LOG);
    const struct process *process = run_with(FLIPS_LAST_BIT, REPLAY "--blocks 9 --block-size 999");
    assert_int_equal(number(json_report(process, 1), "mismatches"), 2);
    assert_contains(process->errors, "wrong bytes, first for the request on line 2");

    process = run_with(LEAVES_BUFFERS, REPLAY "--blocks 9");
    assert_int_equal(number(json_report(process, 1), "mismatches"), 5);

    for (enum mishap each = FLIPS_LAST_BIT; each <= LEAVES_BUFFERS; each++) {
        assert_refused(run_with(each, SPEED "--block-size 4K --cache-disk-size 1M --in-flight 32 "
                                            "--batch 32"),
                       1, "wrong bytes");
        assert_refused(run_with(each, "bench cache --fill 9"), 1, "wrong bytes");
    }
}

static void a_bad_drive_costs_hits_or_ends_the_run(void **state)
{
    put_file("log", SMALL_LOG);
    json_t *report = clean_report(run_with(GARBLES_READS, REPLAY "--blocks 9 --host-size 0"));
    assert_int_equal(number(report, "hits"), 0);
    assert_true(number(report, "corrupt_blocks") > 0);

    assert_refused(run_with(FAILS_WRITES, REPLAY "--host-size 0"), 1, "Input/output error");
    assert_refused(run_with(STALLS, REPLAY "--host-size 0 --stall-timeout 100ms"), 1,
                   "has left a write unanswered for more than 100 ms");
    assert_refused(run_with(STALLS, REPLAY "--cache-path store --stall-timeout 100ms"), 1,
                   "store' has left a write unanswered");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(only_a_leading_run_hits),
        WORKPLACE_TEST(lru_hits_as_a_model_does_in_any_tiers),
        WORKPLACE_TEST(a_device_tier_takes_the_blocks_that_hit),
        WORKPLACE_TEST(a_store_starts_warm_for_its_own_block_size),
        WORKPLACE_TEST(a_spent_write_budget_does_not_fail_a_replay_into_a_store),
        WORKPLACE_TEST(sizes_that_are_too_small_are_kept_with_a_notice),
        WORKPLACE_TEST(sizes_that_go_unused_get_a_notice),
        WORKPLACE_TEST(a_request_may_be_larger_than_the_buffers),
        WORKPLACE_TEST(speed_is_that_of_the_disk_in_a_full_cache),
        WORKPLACE_TEST(a_store_is_filled_and_reopened_without_its_blocks),
        WORKPLACE_TEST(bad_input_is_refused),
        WORKPLACE_TEST(a_terminal_shows_progress_until_ctrl_c),
        WORKPLACE_TEST(wrong_bytes_fail_each_benchmark),
        WORKPLACE_TEST(a_bad_drive_costs_hits_or_ends_the_run),
    };

    alarm(5 * PATIENCE_NS / SPW_NS_PER_S);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
