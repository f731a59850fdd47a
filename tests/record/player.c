#include "record/player.h"

#include "run/pattern.h"

enum spw_tensor_kind kind_of_key(char key)
{
    if (key <= 'f')
        return SPW_TENSOR_CONST;
    if (key >= 's' && key <= 'u')
        return SPW_TENSOR_STATE;
    if (key == 'i' || key == 'j')
        return SPW_TENSOR_INPUT;
    return key >= 'x' ? SPW_TENSOR_OUTPUT : SPW_TENSOR_TEMP;
}

void player_enter(struct player *player, const spw_options *options)
{
    assert_ok(spw_program_create(&player->program));
    assert_ok(spw_program_record(player->program, player->manager, options));
    assert_ok(spw_frame_open(player->program, player->worker.stream, &player->frame));
}

struct player player_open(const char *kind, const char *settings)
{
    if (!SPW_WITH_CUDA && !strcmp(kind, "cuda"))
        skip();

    struct player player = {
        open_manager("device.kind=%s disk.path=. disk.chunk_size=64K disk.queue_depth=2 "
                     "program.plan_time=0 %s",
                     kind, settings),
        .worker = worker_open(!strcmp(kind, "cuda")), .timeout_ns = PATIENCE_NS};

    wrong_reads = 0;
    player_enter(&player, NULL);
    return player;
}

static void release_kinds(struct player *player, unsigned kinds)
{
    for (int i = 0; i < KEYS; i++)
        if (kinds & 1u << kind_of_key((char)('a' + i)))
            player->keys[i].bytes = NULL;
}

static void free_bodies(struct player *player)
{
    while (player->body_count)
        worker_give_memory(&player->worker, player->bodies[--player->body_count]);
}

void player_reopen(struct player *player)
{
    spw_frame_close(player->frame);
    release_kinds(player, ~(1u << SPW_TENSOR_CONST));
    assert_ok(spw_frame_open(player->program, player->worker.stream, &player->frame));
}

void player_leave(struct player *player)
{
    spw_frame_close(player->frame);
    spw_program_destroy(player->program);
    free_bodies(player);
    for (int i = 0; i < KEYS; i++)
        free(player->lasting[i]);
}

void player_close(struct player *player)
{
    player_leave(player);
    assert_int_equal(manager_number(player->manager, "disk.reserved_bytes"), 0);
    spw_manager_close(player->manager);
    worker_close(&player->worker);
    assert_int_equal(wrong_reads, 0);
}

void player_begin(struct player *player)
{
    assert_ok(spw_frame_begin(player->frame));
    release_kinds(player, 1u << SPW_TENSOR_OUTPUT);
    free_bodies(player);
}

static char *make_bytes(struct player *player, uint64_t size_bytes)
{
    char *bytes = worker_take_memory(&player->worker, size_bytes + 1);

    assert_true(player->body_count < MOST_BODIES);
    pattern_write(bytes, random_next(&player->seed), 0, size_bytes);
    return player->bodies[player->body_count++] = bytes;
}

static struct spw_operand describe(struct player *player, const struct move *move)
{
    static const char names[] =
        "a\0b\0c\0d\0e\0f\0g\0h\0i\0j\0k\0l\0m\0n\0o\0p\0q\0r\0s\0t\0u\0v\0w\0x\0y\0z";
    const struct live_key *key = player_key(player, move->key);
    enum spw_tensor_kind kind = kind_of_key(move->key);
    uint64_t size_bytes = move->size_bytes || !key->bytes ? move->size_bytes : key->size_bytes;
    bool has_contents =
        !key->bytes && (kind == SPW_TENSOR_CONST || kind == SPW_TENSOR_INPUT || move->key == 's');

    return (struct spw_operand){
        sizeof(struct spw_operand),
        names + 2 * (ptrdiff_t)(move->key - 'a'),
        size_bytes,
        kind,
        move->access,
        .alignment_bytes = move->key == 'k' && !move->view_of && !key->bytes ? 4096 : 0,
        .contents = has_contents ? make_bytes(player, size_bytes) : NULL,
        .view_of = move->view_of ? names + 2 * (ptrdiff_t)(move->view_of - 'a') : NULL,
        .view_offset_bytes = move->view_offset_bytes};
}

static void bear(struct player *player, const struct move *move, const struct spw_operand *operand)
{
    struct live_key *key = player_key(player, move->key);
    char **lasting = &player->lasting[move->key - 'a'];

    *key = (struct live_key){.is_const = operand->kind == SPW_TENSOR_CONST,
                             .is_state = operand->kind == SPW_TENSOR_STATE};
    if (move->view_of) {
        *key = *player_key(player, move->view_of);
        key->bytes += move->view_offset_bytes;
    } else if (key->is_const || key->is_state) {
        free(*lasting);
        key->bytes = *lasting = calloc(1, MOST_KEY_BYTES);
    } else {
        key->bytes = make_bytes(player, operand->size_bytes);
    }
    key->size_bytes = operand->size_bytes;
    key->handle = operand->tensor;
    if (operand->contents)
        memcpy(key->bytes, operand->contents, operand->size_bytes);
}

static void compute(struct player *player, const struct move *move,
                    const struct spw_operand *operand)
{
    struct live_key *key = player_key(player, move->key);

    if (!key->bytes)
        bear(player, move, operand);
    key->size_bytes = spw_max(key->size_bytes, operand->size_bytes);
    assert_ptr_equal(spw_tensor_data(player->frame, operand->tensor), operand->data);
    assert_int_equal((uintptr_t)operand->data % spw_max(operand->alignment_bytes, 1), 0);
    if (move->access & SPW_ACCESS_READ)
        assert_ok(worker_check(&player->worker, operand->data, key->bytes, key->size_bytes));
    if (move->access & SPW_ACCESS_WRITE) {
        pattern_write(key->bytes, random_next(&player->seed), 0, key->size_bytes);
        assert_ok(worker_write(&player->worker, operand->data, key->bytes, key->size_bytes));
    }
}

int player_step(struct player *player, const struct move *moves)
{
    struct spw_operand operands[MOST_MOVES];
    size_t count = 0;
    int status;

    for (; moves[count].key; count++)
        operands[count] = describe(player, &moves[count]);
    do
        status = spw_step_use(player->frame, operands, count, player->timeout_ns);
    while (status == -ETIMEDOUT && !player->gives_up);
    if (status)
        return status;

    for (size_t i = 0; i < count; i++)
        compute(player, &moves[i], &operands[i]);
    for (size_t i = 0; i < count; i++)
        if (moves[i].access & SPW_ACCESS_RELEASE)
            player_key(player, moves[i].key)->bytes = NULL;
    assert_ok(spw_step_end(player->frame));
    return 0;
}

static void finish(struct player *player, int (*call)(spw_frame *, uint64_t), unsigned kinds)
{
    int status;

    while ((status = call(player->frame, player->timeout_ns)) == -ETIMEDOUT)
        continue;
    assert_ok(status);
    release_kinds(player, 1u << SPW_TENSOR_TEMP | 1u << SPW_TENSOR_INPUT | kinds);
}

void player_end(struct player *player)
{
    finish(player, spw_frame_end, 0);
}

void player_abandon(struct player *player)
{
    finish(player, spw_frame_abandon, 1u << SPW_TENSOR_OUTPUT);
}

int player_read_back(struct player *player, char key)
{
    const struct live_key *live = player_key(player, key);
    char *found = malloc(live->size_bytes + 1);
    int status =
        spw_frame_read(player->frame, live->handle, 0, found, live->size_bytes, PATIENCE_NS);
    bool is_wrong = !status && memcmp(found, live->bytes, live->size_bytes) != 0;

    free(found);
    if (is_wrong)
        fail_now("'%c' was read back wrong", key);
    return status;
}
