#include "record/take.h"

enum { STEPS = 14, MOVES = 3, LARGEST_BYTES = 200000 };

static void choose_view(struct player *player, struct move *move, uint64_t *seed)
{
    char source = (char)('a' + random_below(seed, KEYS));
    const struct live_key *live = player_key(player, source);

    if (!live->bytes || (live->is_state && kind_of_key(move->key) == SPW_TENSOR_OUTPUT))
        return;
    move->view_of = source;
    move->view_offset_bytes = live->size_bytes / 3;
    move->size_bytes = live->size_bytes / 2;
    move->access = live->is_const ? SPW_ACCESS_READ : SPW_ACCESS_READ | SPW_ACCESS_WRITE;
}

/* What it chooses depends on which keys are live, and not on their sizes. */
static struct move choose_move(struct player *player, const struct take *take, char key,
                               uint64_t seed)
{
    static const uint32_t accesses[] = {SPW_ACCESS_READ, SPW_ACCESS_READ, SPW_ACCESS_WRITE,
                                        SPW_ACCESS_READ | SPW_ACCESS_WRITE};
    const struct live_key *live = player_key(player, key);
    enum spw_tensor_kind kind = kind_of_key(key);
    struct move move = {key, .access = accesses[random_below(&seed, 4)]};
    uint64_t own_bytes = spw_mix(take->seed + (uint64_t)key) % LARGEST_BYTES;

    if (kind == SPW_TENSOR_CONST)
        return (struct move){key, .access = SPW_ACCESS_READ, .size_bytes = own_bytes};
    if (kind == SPW_TENSOR_STATE) {
        move.size_bytes =
            spw_max(own_bytes / 2 + take->state_bytes, live->bytes ? live->size_bytes : 0);
        return move;
    }
    if (live->bytes) {
        move.access = (live->is_const ? SPW_ACCESS_READ : move.access) |
                      (random_below(&seed, 3) ? 0 : SPW_ACCESS_RELEASE);
        return move;
    }
    move.access = kind == SPW_TENSOR_INPUT ? SPW_ACCESS_READ : SPW_ACCESS_WRITE;
    move.size_bytes = random_below(&seed, 12) ? own_bytes * take->percent / 100 : 0;
    if (kind != SPW_TENSOR_INPUT && !random_below(&seed, 3))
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

void play_take(struct player *player, const struct take *take)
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

struct take vary_take(struct take *usual, uint64_t *seed)
{
    struct take take = *usual;

    switch (random_below(seed, 12)) {
    case 0:
        take.percent = random_below(seed, 100);
        break;
    case 1:
        take.percent = 100 + random_below(seed, 20);
        break;
    case 2:
    case 3:
        take.branch_at = (int)random_below(seed, STEPS);
        break;
    case 4:
        take.stop_at = (int)random_below(seed, STEPS + 3);
        take.abandons = random_below(seed, 2);
        break;
    case 5:
        take.state_bytes = usual->state_bytes += random_below(seed, 6000);
        break;
    default:
        break;
    }
    return take;
}

struct take usual_take(uint64_t seed)
{
    return (struct take){seed, 100, .branch_at = -1, .stop_at = STEPS};
}
