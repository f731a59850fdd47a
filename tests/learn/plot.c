#include "learn/plot.h"

static bool one_in(uint64_t *seed, uint64_t odds)
{
    return !random_below(seed, odds);
}

static char random_key(uint64_t *seed)
{
    static const char keys[] = "aaabbbcccddeeffghijstvwxyz";

    return keys[random_below(seed, sizeof keys - 1)];
}

static uint64_t random_size(uint64_t *seed)
{
    return one_in(seed, 12) ? 0 : random_below(seed, one_in(seed, 12) ? 40000 : 3000);
}

static struct move random_move(uint64_t *seed)
{
    struct move move = {.key = random_key(seed)};

    if (one_in(seed, 3))
        move.source = random_key(seed);
    move.access = one_in(seed, 8)   ? SPW_ACCESS_WRITE
                  : one_in(seed, 3) ? SPW_ACCESS_READ | SPW_ACCESS_WRITE
                                    : SPW_ACCESS_READ;
    move.access |=
        one_in(seed, kind_of(move.key) == SPW_TENSOR_OUTPUT ? 6 : 2) ? SPW_ACCESS_RELEASE : 0;
    move.access |= one_in(seed, 15) ? SPW_ACCESS_UNMANAGED : 0;
    move.size_bytes = kind_of(move.key) == SPW_TENSOR_CONST ? CONST_BYTES : random_size(seed);
    move.offset_bytes = one_in(seed, 2) ? 0 : random_below(seed, 500);
    move.alignment_bytes = one_in(seed, 12) ? UINT64_C(1) << random_below(seed, 15) : 0;
    move.goes_by_handle = one_in(seed, 3);
    return move;
}

struct plot random_plot(uint64_t seed)
{
    struct plot plot = {.scene_count = 1 + random_below(&seed, MAX_SCENES)};

    for (struct scene *scene = plot.scenes; scene < plot.scenes + plot.scene_count; scene++) {
        if (one_in(&seed, 4))
            scene->released_before = random_key(&seed);
        scene->move_count = random_below(&seed, 6);
        for (size_t i = 0; i < scene->move_count; i++)
            scene->moves[i] = random_move(&seed);
    }
    return plot;
}

static void vary_move(struct move *move, uint64_t *seed)
{
    switch (random_below(seed, 5)) {
    case 0:
        move->access ^= SPW_ACCESS_RELEASE;
        break;
    case 1:
        *move = random_move(seed);
        break;
    default:
        if (kind_of(move->key) != SPW_TENSOR_CONST)
            move->size_bytes = random_size(seed);
    }
}

struct plot vary_plot(const struct plot *plot, uint64_t seed)
{
    struct plot varied = *plot;

    for (uint64_t left = random_below(&seed, 8); left; left--) {
        struct scene *scene = &varied.scenes[random_below(&seed, plot->scene_count)];
        struct scene *other = &varied.scenes[random_below(&seed, plot->scene_count)];
        struct scene kept = *scene;

        if (one_in(&seed, 5)) {
            *scene = *other;
            *other = kept;
        } else if (one_in(&seed, 5)) {
            *scene = (struct scene){0};
        } else if (scene->move_count) {
            vary_move(&scene->moves[random_below(&seed, scene->move_count)], &seed);
        }
    }
    return varied;
}

static int begin_scene(struct actor *actor, const struct scene *scene)
{
    int status = scene->released_before ? actor_release(actor, scene->released_before) : 0;

    return status ? status : actor_begin_step(actor, scene->moves, scene->move_count, PATIENCE_NS);
}

static int run_scenes(struct actor *actor, const struct plot *plot, size_t count, bool stumbles)
{
    int status = actor_begin(actor);

    for (size_t i = 0; !status && i < count; i++) {
        const struct scene *botched = &plot->scenes[random_below(&actor->seed, count)];

        if (stumbles && one_in(&actor->seed, 4))
            status = actor_botch_step(actor, botched->moves, botched->move_count);
        if (!status)
            status = begin_scene(actor, &plot->scenes[i]);
        if (!status)
            status = actor_end_step(actor);
    }
    return status;
}

int plot_run(struct actor *actor, const struct plot *plot)
{
    int status = run_scenes(actor, plot, plot->scene_count, false);

    return status ? status : actor_end(actor);
}

static int read_back(struct actor *actor, char key)
{
    const struct role *role = role_of(actor, key);

    if (!role->size_bytes)
        return 0;
    char *found = malloc(role->size_bytes);
    int status = spw_frame_read(actor->frame, handle_of(actor, key), 0, found, role->size_bytes,
                                PATIENCE_NS);
    wrong_reads +=
        !status && memcmp(found, role->body->bytes + role->offset_bytes, role->size_bytes) != 0;
    free(found);
    return status;
}

static int swap_keepsakes(struct actor *actor, struct keepsake *keepsakes, struct worker *bystander)
{
    int status = 0;

    for (const char *key = "xyz"; !status && *key; key++) {
        struct keepsake *keepsake = &keepsakes[random_below(&actor->seed, KEEPSAKES)];

        if (one_in(&actor->seed, 3))
            status = keepsake_release(keepsake, bystander);
        if (!status && !keepsake->output && role_of(actor, *key)->body && one_in(&actor->seed, 2))
            status = keepsake_hold(actor, *key, keepsake);
        if (!status && one_in(&actor->seed, 8))
            status = actor_release(actor, *key);
    }
    return status;
}

int plot_improvise(struct actor *actor, const struct plot *plot,
                   struct keepsake keepsakes[KEEPSAKES], struct worker *bystander)
{
    uint64_t *seed = &actor->seed;
    struct plot varied = one_in(seed, 2) ? *plot : vary_plot(plot, random_next(seed));
    bool gives_up = one_in(seed, 8);
    size_t count = gives_up ? random_below(seed, varied.scene_count) : varied.scene_count;

    int status = run_scenes(actor, &varied, count, one_in(seed, 4));
    if (!status && gives_up && one_in(seed, 2))
        status = begin_scene(actor, &varied.scenes[count]);
    if (!status)
        status = gives_up ? actor_abandon(actor) : actor_end(actor);
    if (!status && one_in(seed, 3))
        status = read_back(actor, "stvxyz"[random_below(seed, 6)]);
    return status ? status : swap_keepsakes(actor, keepsakes, bystander);
}
