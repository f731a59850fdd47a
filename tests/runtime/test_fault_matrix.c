/* doubles: runtime/fickle_planner support/faulty_disk */
/* Every call that takes a timeout meets every fault of a drive, with one drive and with three. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/player.h"
#include "runtime/fickle_planner.h"
#include "runtime/lender.h"
#include "runtime/program.h"
#include "support/faulty_disk.h"

enum fault_kind { STALL, READ_ERROR, WRITE_ERROR, FLIPPED_BIT, FULL, SIZE_LIMIT, REMOVED };

#define READING_CALLS "spw_frame_read spw_output_read"
#define WRITING_CALLS "spw_program_load spw_frame_write spw_frame_flush spw_frame_abandon"

static const struct fault {
    enum fault_kind kind;
    int status;
    const char *cause;
    const char *calls; /* that are sure to meet it, besides steps and holding */
} faults[] = {
    {STALL, -ETIMEDOUT, "unanswered for",
     READING_CALLS " " WRITING_CALLS " spw_program_await_plan spw_program_freeze"},
    {READ_ERROR, -EIO, "Input/output error", READING_CALLS},
    {WRITE_ERROR, -EIO, "Input/output error", WRITING_CALLS},
    {FLIPPED_BIT, -EBADMSG, "the checksum differs", READING_CALLS},
    {FULL, -ENOSPC, "No space left on device", WRITING_CALLS},
    {SIZE_LIMIT, -EFBIG, "the file size limit is 4 KiB", WRITING_CALLS},
    {REMOVED, -EIO, "so it was removed", READING_CALLS " " WRITING_CALLS},
};

enum { DRIVES = 3, BAD_DRIVE = 1, WEIGHT_BYTES = 400000, OUTPUT_BYTES = 300000 };

/* Those in its second line are lent, where any are. */
static const char model[] =
    "tensor a 400000 const\ntensor b 400000 const\ntensor s 400000 state\ntensor y 300000 output\n"
    "tensor c 400000 const\ntensor t 300000 state\ntensor u 70000 state\n"
    "step one 0 r=a,s w=s\nstep two 0 r=b w=y\nstep three 0 r=c\nstep four 0 r=t,u w=t,u\n";

static char folders[DRIVES][256];
static struct rlimit usual_limit;
static const struct fault *fault;
static bool has_several;
static spw_manager *manager;
static char failed_calls[4096]; /* of this test */

static void inflict(bool is_on)
{
    struct rlimit limit = {4 * SPW_KIB, usual_limit.rlim_max};

    disk_faults.spared = has_several ? ~(1u << BAD_DRIVE) : 0;
    disk_faults.read_error = is_on && fault->kind == READ_ERROR ? EIO : 0;
    disk_faults.write_error =
        is_on && (fault->kind == WRITE_ERROR || fault->kind == FULL) ? -fault->status : 0;
    disk_faults.garbles = is_on && fault->kind == FLIPPED_BIT;
    disk_faults.vanished = is_on && fault->kind == REMOVED;
    disk_stall(is_on && fault->kind == STALL);
    setrlimit(RLIMIT_FSIZE, is_on && fault->kind == SIZE_LIMIT ? &limit : &usual_limit);
}

static void check_failure(const char *call, int status)
{
    const char *message = spw_last_error();

    if (status != fault->status || (has_several && disk_faults.write_error))
        fail_now("%s gave %d: %s", call, status, message);
    /* A write in the background may have failed just as the limit was being lifted. */
    if (fault->kind == SIZE_LIMIT && strstr(message, "File too large"))
        return;
    assert_contains(message, fault->cause);
    if (has_several && fault->kind != SIZE_LIMIT)
        assert_contains(message, folders[BAD_DRIVE]);
    else if (!strstr(message, "'/proc/self/fd/"))
        assert_contains(message, "/faults-");
    if (!strstr(failed_calls, call))
        snprintf(strchr(failed_calls, '\0'), sizeof failed_calls - strlen(failed_calls), "%s ",
                 call);
}

static bool blames_stall(const char *message)
{
    char blame[512];

    snprintf(blame, sizeof blame, "%s' has left a", has_several ? folders[BAD_DRIVE] : "");
    return strstr(message, blame) && !strstr(message, "file system");
}

struct trial {
    const char *call;
    uint64_t timeout_ns;
    unsigned failure_count;
};

static struct trial begin_trial(const char *call)
{
    inflict(true);
    return (struct trial){call, .timeout_ns = fault->kind == STALL ? 0 : PATIENCE_NS};
}

/* The call fails twice with the fault on. Then it may report each copy that failed behind it. */
static bool must_repeat(struct trial *trial, int status)
{
    if (!status) {
        inflict(false);
        return false;
    }
    /* A busy machine has timeouts of its own, and a stall takes a while to be one. */
    if (status == -ETIMEDOUT && trial->timeout_ns < PATIENCE_NS &&
        !blames_stall(spw_last_error())) {
        trial->timeout_ns += trial->timeout_ns / 4 + 3 * SPW_NS_PER_MS;
        return true;
    }
    setrlimit(RLIMIT_FSIZE, &usual_limit); /* the test's own output may be a file */
    check_failure(trial->call, status);
    assert_in_range(++trial->failure_count, 1, 10);
    inflict(trial->failure_count < 2);
    trial->timeout_ns = trial->failure_count < 2 && fault->kind == STALL ? 0 : PATIENCE_NS;
    return true;
}

/* Makes the call, which takes a timeout last, under the fault and then until it succeeds. */
#define ENDURE(call, ...)                                           \
    for (struct trial trial = begin_trial(#call);                   \
         must_repeat(&trial, call(__VA_ARGS__, trial.timeout_ns));) \
    continue

static int hold(spw_frame *frame, spw_tensor tensor, spw_output **output, uint64_t timeout_ns)
{
    return spw_output_hold(frame, tensor, timeout_ns, output);
}

static void endure_reading(spw_frame *frame, spw_tensor tensor, const char *bytes,
                           size_t size_bytes)
{
    static char found[WEIGHT_BYTES];

    memset(found, 0, size_bytes);
    ENDURE(spw_frame_read, frame, tensor, 0, found, size_bytes);
    assert_true(memcmp(found, bytes, size_bytes) == 0);
}

static void endure_holding(spw_frame *frame, spw_tensor tensor, const char *bytes)
{
    static char found[OUTPUT_BYTES];
    spw_output *output;

    memset(found, 0, sizeof found);
    ENDURE(hold, frame, tensor, &output);
    ENDURE(spw_output_read, output, 0, found, sizeof found);
    assert_true(memcmp(found, bytes, sizeof found) == 0);
    spw_output_release(output, NULL);
}

static void endure_steps(struct walker *walker, size_t count)
{
    for (walker_begin(walker); count--; walker->steps_run++) {
        ENDURE(spw_step_begin, walker->frame);
        walker_compute(walker);
        assert_ok(spw_step_end(walker->frame));
    }
}

static void endure_plan(struct walker *walker, bool freezes)
{
    const struct walked_tensor *weight = walker->tensors, *state = weight + 2, *output = state + 1;
    spw_frame *frame = walker->frame;

    ENDURE(spw_program_load, walker->program, weight->handle, 0, weight->bytes, WEIGHT_BYTES);
    endure_steps(walker, walker->step_count);
    ENDURE(spw_frame_end, frame);
    ENDURE(spw_frame_flush, frame);
    endure_holding(frame, output->handle, output->bytes);
    assert_ok(spw_replanner_await(walker->program->replanner, false, SPW_FOREVER));
    if (freezes)
        ENDURE(spw_program_freeze, walker->program);
    else
        ENDURE(spw_program_await_plan, walker->program);
    walker_iterate(walker);
    ENDURE(spw_frame_write, frame, state->handle, 0, state->bytes, WEIGHT_BYTES);
    endure_steps(walker, 1);
    ENDURE(spw_frame_abandon, frame);
    walker_iterate(walker);
    ENDURE(spw_manager_drain, manager);
    for (size_t i = 0; i < walker->tensor_count; i++)
        endure_reading(frame, walker->tensors[i].handle, walker->tensors[i].bytes,
                       walker->tensors[i].info.size_bytes);
}

static const char *disk_settings(void)
{
    static char settings[1000];

    if (has_several)
        snprintf(settings, sizeof settings, "disk.shares=1,1,1 disk.path=%s,%s,%s", folders[0],
                 folders[1], folders[2]);
    else
        snprintf(settings, sizeof settings, "disk.path=%s", folders[0]);
    return settings;
}

static void check_drives(void)
{
    bool retires = fault->kind == WRITE_ERROR || fault->kind == FULL || fault->kind == REMOVED;

    if (!has_several)
        return;
    assert_string_equal(manager_text(manager, "drive.1.state"), retires ? "retired" : "ok");
    assert_int_equal(manager_number(manager, "disk.degraded_drives"), retires);
}

static void run_declared(const char *tiers, bool lends)
{
    spw_program *program = make_program(model);
    struct lender lender = lender_open();

    manager = open_manager("%s %s disk.chunk_size=64K disk.queue_depth=1 program.plan_time=0 "
                           "program.drift=25",
                           tiers, disk_settings());
    for (size_t i = 4; lends && i < 7; i++)
        lender_lend(&lender, program, i, i < 6 ? IN_FILE : IN_MEMORY, 5,
                    i == 5 ? SPW_RESIDENCE_ALWAYS : SPW_RESIDENCE_AUTO);
    assert_ok(spw_program_plan(program, manager, NULL));

    struct walker walker = walker_open(program, false);
    endure_plan(&walker, !lends);
    ENDURE(spw_frame_flush, walker.frame);
    lender_assert_returned(&lender, &walker);
    check_drives();

    /* None of this may hang. */
    assert_ok(spw_manager_drain(manager, PATIENCE_NS));
    disk_stall(true);
    walker_close(&walker);
    spw_manager_close(manager);
    lender_close(&lender);
}

static int use(struct player *player, const struct move *moves, uint64_t timeout_ns)
{
    player->timeout_ns = timeout_ns;
    return player_step(player, moves);
}

static void endure_recorded_steps(struct player *player, size_t count)
{
    static const struct move steps[][3] = {
        {{'a', 0, SPW_ACCESS_READ, .size_bytes = WEIGHT_BYTES},
         {'s', 0, SPW_ACCESS_READ | SPW_ACCESS_WRITE, .size_bytes = WEIGHT_BYTES}},
        {{'b', 0, SPW_ACCESS_READ, .size_bytes = WEIGHT_BYTES},
         {'y', 0, SPW_ACCESS_WRITE, .size_bytes = OUTPUT_BYTES}},
        {{'c', 0, SPW_ACCESS_READ, .size_bytes = WEIGHT_BYTES},
         {'t', 0, SPW_ACCESS_READ | SPW_ACCESS_WRITE, .size_bytes = WEIGHT_BYTES}}};

    player_begin(player);
    for (size_t i = 0; i < count; i++)
        ENDURE(use, player, steps[i]);
    player->timeout_ns = PATIENCE_NS;
}

/* On demand, by its plan, departing from that, and abandoned. */
static void run_recorded(void)
{
    static const size_t step_counts[] = {3, 3, 2};
    char settings[1100];

    snprintf(settings, sizeof settings, "device.size=900K host.size=256K %s", disk_settings());
    struct player player = player_open("emulated", settings);
    manager = player.manager;
    player.gives_up = true;
    for (size_t i = 0; i < SPW_COUNT(step_counts); i++) {
        endure_recorded_steps(&player, step_counts[i]);
        ENDURE(spw_frame_end, player.frame);
        if (!i)
            endure_holding(player.frame, player_key(&player, 'y')->handle,
                           player_key(&player, 'y')->bytes);
        /* A plan for which the spill file could not grow is reported, and done without. */
        if (spw_program_await_plan(player.program, PATIENCE_NS))
            check_failure("planning", -EFBIG);
    }
    endure_recorded_steps(&player, 1);
    ENDURE(spw_frame_abandon, player.frame);
    for (const char *key = "ast"; *key; key++)
        endure_reading(player.frame, player_key(&player, *key)->handle,
                       player_key(&player, *key)->bytes, WEIGHT_BYTES);
    check_drives();
    assert_ok(spw_manager_drain(manager, PATIENCE_NS));
    disk_stall(true);
    player_close(&player);
}

static void assert_failed(const char *calls)
{
    char *rest = strdupa(calls);

    for (const char *call; (call = strsep(&rest, " "));)
        assert_contains(failed_calls, call);
}

static void calls_name_the_cause_and_then_give_the_right_bytes(void **state)
{
    fault = *state;
    failed_calls[0] = '\0';
    for (int several = 0; several < 2; several++) {
        has_several = several;
        fickleness = (struct fickleness){.is_on = true, .seed = 1};
        run_declared("device.kind=emulated device.size=1200K host.size=512K", true);
        if (!has_several)
            run_declared("device.kind=none host.size=1M disk.engine=threads", false);
        fickleness.is_on = false;
        run_recorded();
    }
    assert_failed(fault->calls);
    assert_failed("spw_step_begin use hold");
}

static int make_folders(void **state)
{
    alarm(10 * PATIENCE_NS / SPW_NS_PER_S);
    for (int i = 0; i < DRIVES; i++) {
        snprintf(folders[i], sizeof folders[i], "%s/faults-XXXXXX", test_directory());
        assert_non_null(mkdtemp(folders[i]));
    }
    return getrlimit(RLIMIT_FSIZE, &usual_limit);
}

static int remove_folders(void **state)
{
    int status = 0;

    for (int i = 0; i < DRIVES; i++)
        status |= rmdir(folders[i]);
    return status;
}

#define UNDER(kind)                                                \
    {                                                              \
#kind, calls_name_the_cause_and_then_give_the_right_bytes, \
            .initial_state = (void *)&faults[kind]                 \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {UNDER(STALL),       UNDER(READ_ERROR), UNDER(WRITE_ERROR),
                                       UNDER(FLIPPED_BIT), UNDER(FULL),       UNDER(SIZE_LIMIT),
                                       UNDER(REMOVED)};

    return cmocka_run_group_tests(tests, make_folders, remove_folders);
}
