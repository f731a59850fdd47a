/* doubles: runtime/fickle_planner support/faulty_disk */
/* Seeded iterations that repeat, shrink, grow, branch, end early and are abandoned. */
#include <stdio.h>

#include "record/player.h"
#include "runtime/fickle_planner.h"
#include "support/faulty_disk.h"

enum { STEPS = 14, MOVES = 3, LARGEST_BYTES = 200000 };

struct take {
    uint64_t seed;
    uint64_t percent;     /* of the sizes of temps, inputs and outputs */
    uint64_t state_bytes; /* that state has at least */
    int branch_at, stop_at;
    bool abandons;
};

static void choose_view(struct player *player, struct move *move, uint64_t *seed)
{
    char source = (char)('a' + random_below(seed, KEYS));
    const struct live_key *live = player_key(player, source);

    if (!live->bytes || (live->is_state && kind_of_key(move->key) == SPW_OUTPUT))
        return;
    move->view_of = source;
    move->view_offset_bytes = live->size_bytes / 3;
    move->size_bytes = live->size_bytes / 2;
    move->access = live->is_const ? SPW_READ : SPW_READ | SPW_WRITE;
}

/* What it chooses depends on which keys are live, and not on their sizes. */
static struct move choose_move(struct player *player, const struct take *take, char key,
                               uint64_t seed)
{
    static const uint32_t accesses[] = {SPW_READ, SPW_READ, SPW_WRITE, SPW_READ | SPW_WRITE};
    const struct live_key *live = player_key(player, key);
    enum spw_tensor_kind kind = kind_of_key(key);
    struct move move = {key, .access = accesses[random_below(&seed, 4)]};
    uint64_t own_bytes = spw_mix(take->seed + (uint64_t)key) % LARGEST_BYTES;

    if (kind == SPW_CONST)
        return (struct move){key, .access = SPW_READ, .size_bytes = own_bytes};
    if (kind == SPW_STATE) {
        move.size_bytes =
            spw_max(own_bytes / 2 + take->state_bytes, live->bytes ? live->size_bytes : 0);
        return move;
    }
    if (live->bytes) {
        move.access =
            (live->is_const ? SPW_READ : move.access) | (random_below(&seed, 3) ? 0 : SPW_RELEASE);
        return move;
    }
    move.access = kind == SPW_INPUT ? SPW_READ : SPW_WRITE;
    move.size_bytes = random_below(&seed, 12) ? own_bytes * take->percent / 100 : 0;
    if (kind != SPW_INPUT && !random_below(&seed, 3))
        choose_view(player, &move, &seed);
    return move;
}

static int play_steps(struct player *player, const struct take *take)
{
    uint64_t seed = take->seed;
    int status = PLAY(player, choose_move(player, take, 'a', 0));

    for (int step = 0; !status && step < take->stop_at; step++) {
        struct move moves[MOVES + 1] = {0};

        seed += step == take->branch_at;
        uint64_t first = random_below(&seed, KEYS);
        for (uint64_t i = random_below(&seed, MOVES + 1); i--;)
            moves[i] =
                choose_move(player, take, (char)('a' + (first + 7 * i) % KEYS), random_next(&seed));
        status = player_step(player, moves);
    }
    return status;
}

static void play(struct player *player, const struct take *take)
{
    player_begin(player);
    int status = play_steps(player, take);
    if (status == -ENODATA) {
        assert_contains(spw_last_error(), "planned life");
        player_abandon(player);
        player_begin(player);
        status = play_steps(player, take);
    }
    assert_ok(status);
    (take->abandons ? player_abandon : player_end)(player);
}

static void vary(struct take *take, struct take *usual, uint64_t *seed)
{
    switch (random_below(seed, 12)) {
    case 0:
        take->percent = random_below(seed, 100);
        break;
    case 1:
        take->percent = 100 + random_below(seed, 20);
        break;
    case 2:
    case 3:
        take->branch_at = (int)random_below(seed, STEPS);
        break;
    case 4:
        take->stop_at = (int)random_below(seed, STEPS + 3);
        take->abandons = random_below(seed, 2);
        break;
    case 5:
        take->state_bytes = usual->state_bytes += random_below(seed, 6000);
        break;
    default:
        break;
    }
}

static void play_many(struct player *player, uint64_t seed)
{
    struct take usual = {seed, 100, .branch_at = -1, .stop_at = STEPS};

    for (int i = 0; i < 16; i++) {
        struct take take = usual;

        vary(&take, &usual, &seed);
        player->timeout_ns = random_below(&seed, 4) ? PATIENCE_NS : 20000;
        play(player, &take);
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
