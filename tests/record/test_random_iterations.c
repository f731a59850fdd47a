/* doubles: runtime/fickle_planner support/faulty_disk */
/* Seeded iterations that repeat, shrink, grow, branch, end early and are abandoned. */
#include <stdio.h>

#include "record/take.h"
#include "runtime/fickle_planner.h"
#include "support/faulty_disk.h"

static void play_many(struct player *player, uint64_t seed)
{
    struct take usual = usual_take(seed);

    for (int i = 0; i < 16; i++) {
        struct take take = vary_take(&usual, &seed);

        player->timeout_ns = random_below(&seed, 4) ? PATIENCE_NS : 20000;
        play_take(player, &take);
        for (int key = 0; i % 3 == 0 && key < KEYS; key++)
            if (player->keys[key].bytes)
                assert_ok(player_read_back(player, (char)('a' + key)));
        if (random_below(&seed, 5))
            assert_ok(spw_program_await_plan(player->program, PATIENCE_NS));
        if (!random_below(&seed, 20))
            player_reopen(player);
    }
}

static void every_byte_is_right(void **state)
{
    static const char *const below[] = {"host.size=128K", "host.size=600K",
                                        "host.size=1M disk.size=6M", "host.size=8M disk.size=0",
                                        "host.size=600K disk.checksums=false"};
    const char *kind = *state, *count = getenv("SPILLWAY_TEST_SEEDS");
    bool has_device = strcmp(kind, "none") != 0;
    uint64_t planned = 0, departures = 0, replans = 0;

    for (uint64_t i = 0; i < (count ? strtoull(count, NULL, 10) : SANITIZED ? 5 : 20); i++) {
        uint64_t seed = i + 10000 * strlen(kind) + (uint64_t)kind[0] * 100000;
        char settings[128];

        snprintf(settings, sizeof settings, "program.drift=%d %s %s", i % 2 ? 25 : 0,
                 has_device ? "device.size=880K" : "",
                 has_device ? below[i % 5] : "host.size=900K");
        fickleness = (struct fickleness){.is_on = i % 2, .seed = seed};
        disk_faults = (struct disk_faults){.seed = seed, .max_delay_us = i % 4 ? 0 : 100};

        struct player player = player_open(kind, settings);
        play_many(&player, seed);
        planned += player_number(&player, "program.iterations") -
                   player_number(&player, "plan.demand_iterations");
        departures += player_number(&player, "plan.departures");
        replans += player_number(&player, "plan.replans");
        player_close(&player);
    }
    assert_true(planned >= 10 && departures >= 3 && replans >= 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(every_byte_is_right, "emulated"),
        cmocka_unit_test_prestate(every_byte_is_right, "none"),
        cmocka_unit_test_prestate(every_byte_is_right, "cuda"),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
