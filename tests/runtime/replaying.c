#include "runtime/replaying.h"

#include <inttypes.h>

#include "support/random_program.h"

struct replay start_replay(spw_program *program, spw_manager *manager)
{
    struct replay replay = {.program = program, .compute = compute_on_cpu()};

    assert_ok(spw_program_plan(program, manager, NULL));
    assert_ok(replay_open(&replay));
    return replay;
}

void end_replay(struct replay *replay)
{
    replay_close(replay);
    spw_program_destroy(replay->program);
}

void replay_cleanly(struct replay *replay, int iterations)
{
    while (iterations--)
        assert_ok(replay_iteration(replay));
    assert_ok(replay_check_results(replay));
    if (replay->mismatches)
        fail_now("%s", replay->first_mismatch);
}

static int plan_within(spw_program *program, spw_manager *manager, const char *settings,
                       const char *key, uint64_t bytes)
{
    spw_options *options = make_options("%s %s=%" PRIu64, settings, key, bytes);
    int status = spw_program_plan(program, manager, options);

    spw_options_destroy(options);
    return status;
}

void plan_tightly(spw_program *program, spw_manager *manager, const char *settings, const char *key,
                  uint64_t slack_bytes)
{
    if (plan_within(program, manager, settings, key, 0)) {
        assert_contains(spw_last_error(), key);
        assert_ok(plan_within(program, manager, settings, key,
                              smallest_size_in(spw_last_error()) + slack_bytes));
    }
}

void replay_random_program(uint64_t seed, const char *kind, const char *engine,
                           struct compute *compute)
{
    static const char *const lower_tiers[] = {"host.size=128K disk.path=.",
                                              "host.size=1M disk.path=.", "host.size=8M"};
    struct replay replay = {.program = random_program(seed, 300000), .compute = compute};
    bool has_device = strcmp(kind, "none") != 0;
    spw_manager *manager =
        open_manager("device.kind=%s disk.engine=%s disk.chunk_size=64K disk.queue_depth=2 %s",
                     kind, engine, has_device ? lower_tiers[seed % 3] : "host.size=6M disk.path=.");

    plan_tightly(replay.program, manager, "",
                 has_device ? "program.device_size" : "program.host_size",
                 seed % 2 * random_below(&seed, 1000000));
    assert_ok(replay_open(&replay));
    replay_cleanly(&replay, 3);
    end_replay(&replay);
    spw_manager_close(manager);
}
