#include "learn/actor.h"

#include "run/pattern.h"

/* State starts with a head of other bytes than zero, so its size at birth does not matter. */
enum { STATE_HEAD_BYTES = 64, MAX_LASTING_BYTES = 1 << 18, CONTENTS_BYTES = 1 << 20 };

/* A step as the model sees it, until Spillway has accepted it. */
struct draft {
    struct cast cast;
    struct spw_operand operands[MAX_MOVES + 1];
    bool is_birth[MAX_MOVES];
    size_t count;
};

static const char *name_of(char key)
{
    static const char names[] = "a\0b\0c\0d\0e\0f\0g\0h\0i\0j\0k\0l\0m\0n\0o\0p\0q\0r\0s\0t\0u\0v\0"
                                "w\0x\0y\0z";

    return &names[2 * (key - 'a')];
}

enum spw_tensor_kind kind_of(char key)
{
    return strchr("ij", key)    ? SPW_TENSOR_INPUT
           : strchr("st", key)  ? SPW_TENSOR_STATE
           : strchr("vw", key)  ? SPW_TENSOR_CONST
           : strchr("xyz", key) ? SPW_TENSOR_OUTPUT
                                : SPW_TENSOR_TEMP;
}

static bool lasts(char key)
{
    return kind_of(key) == SPW_TENSOR_STATE || kind_of(key) == SPW_TENSOR_CONST;
}

/* Not from calloc(), which a test may be making fail. */
static char *zeros(uint64_t size_bytes)
{
    char *bytes = malloc(size_bytes + 1);

    explicit_bzero(bytes, size_bytes);
    return bytes;
}

struct actor *actor_create(struct stage *stage, uint64_t seed)
{
    struct actor *actor = malloc(sizeof *actor);

    *actor = (struct actor){stage, worker_open(stage->site == ON_GPU), .seed = seed};
    actor->contents = worker_take_memory(&actor->worker, CONTENTS_BYTES);
    return actor;
}

struct actor *actor_open(struct stage *stage, uint64_t seed)
{
    struct actor *actor = actor_create(stage, seed);

    assert_ok(spw_frame_open(stage->program, actor->worker.stream, &actor->frame));
    return actor;
}

static void forget_roles(struct actor *actor, bool spares_outputs)
{
    for (char key = 'a'; key != 'z' + 1; key++)
        if (!lasts(key) && !(spares_outputs && kind_of(key) == SPW_TENSOR_OUTPUT))
            *role_of(actor, key) = (struct role){0};
    while (!spares_outputs && actor->body_count)
        free(actor->bodies[--actor->body_count].bytes);
}

void actor_close(struct actor *actor)
{
    spw_frame_close(actor->frame);
    forget_roles(actor, false);
    for (int i = 0; i < KEYS; i++)
        free(actor->lasting[i].bytes);
    worker_give_memory(&actor->worker, actor->contents);
    worker_close(&actor->worker);
    free(actor);
}

int actor_begin(struct actor *actor)
{
    forget_roles(actor, false);
    return spw_frame_begin(actor->frame);
}

static const void *lend_contents(struct actor *actor, const char *bytes, uint64_t size_bytes)
{
    char *lent = actor->contents + actor->contents_bytes;

    actor->contents_bytes += size_bytes;
    assert_true(actor->contents_bytes <= CONTENTS_BYTES);
    return memcpy(lent, bytes, size_bytes);
}

static void take_back_contents(struct actor *actor)
{
    memset(actor->contents, '!', actor->contents_bytes);
    actor->contents_bytes = 0;
}

static bool can_be_view(const struct actor *actor, const struct cast *cast, const struct move *move)
{
    const struct body *body = move->source ? cast->roles[move->source - 'a'].body : NULL;

    if (!body || kind_of(move->key) != SPW_TENSOR_OUTPUT)
        return body && kind_of(move->key) == SPW_TENSOR_TEMP;
    return kind_of(body->key) != SPW_TENSOR_STATE && !body->is_unmanaged &&
           (!actor->owns_outputs || kind_of(body->key) == SPW_TENSOR_OUTPUT);
}

static void draft_view(struct cast *cast, const struct move *move, struct spw_operand *operand)
{
    const struct role *source = &cast->roles[move->source - 'a'];
    uint64_t offset = spw_min(move->offset_bytes, source->size_bytes);

    operand->view_of = name_of(move->source);
    operand->view_offset_bytes = offset;
    cast->roles[move->key - 'a'] =
        (struct role){source->body, source->offset_bytes + offset,
                      spw_min(move->size_bytes, source->size_bytes - offset), .is_view = true};
}

static void draft_birth(struct actor *actor, struct role *role, const struct move *move,
                        struct spw_operand *operand)
{
    struct body *body = &actor->bodies[actor->body_count++];

    assert_true(actor->body_count <= MAX_BODIES);
    *body = (struct body){move->key,
                          move->access & SPW_ACCESS_UNMANAGED && operand->kind != SPW_TENSOR_OUTPUT,
                          .bytes = zeros(move->size_bytes)};
    *role = (struct role){body, .size_bytes = move->size_bytes};
    operand->access = (move->access & SPW_ACCESS_RELEASE) |
                      (body->is_unmanaged ? SPW_ACCESS_UNMANAGED : 0) |
                      (operand->kind == SPW_TENSOR_INPUT ? SPW_ACCESS_READ : SPW_ACCESS_WRITE);
    operand->alignment_bytes = move->alignment_bytes;
    if (operand->kind == SPW_TENSOR_INPUT) {
        pattern_write(body->bytes, random_next(&actor->seed), 0, move->size_bytes);
        operand->contents = lend_contents(actor, body->bytes, move->size_bytes);
    }
}

static void draft_lasting(struct actor *actor, struct role *role, const struct move *move,
                          struct spw_operand *operand)
{
    struct body *body = &actor->lasting[move->key - 'a'];
    uint64_t size_bytes = spw_max(move->size_bytes, STATE_HEAD_BYTES);

    if (!body->bytes) {
        *body = (struct body){move->key, .bytes = zeros(MAX_LASTING_BYTES)};
        if (move->key != 't')
            pattern_write(body->bytes, move->key, 0,
                          operand->kind == SPW_TENSOR_CONST ? size_bytes : STATE_HEAD_BYTES);
    }
    *role = (struct role){body, .size_bytes = size_bytes};
    operand->contents = move->key == 't' ? NULL : lend_contents(actor, body->bytes, size_bytes);
}

static bool can_grow(const struct actor *actor, const struct draft *draft, const struct role *state)
{
    for (int i = 0; i < KEYS; i++)
        if (draft->cast.roles[i].is_view && draft->cast.roles[i].body == state->body)
            return false;
    for (size_t i = 0; i < draft->count; i++)
        if (draft->operands[i].key[0] == state->body->key)
            return false;
    return !actor->keeps_state_size;
}

static void draft_move(struct actor *actor, struct draft *draft, const struct move *move)
{
    struct spw_operand *operand = &draft->operands[draft->count];
    struct role *role = &draft->cast.roles[move->key - 'a'];

    *operand = (struct spw_operand){sizeof *operand, name_of(move->key), .kind = kind_of(move->key),
                                    .access = move->access & ~SPW_ACCESS_UNMANAGED};
    draft->is_birth[draft->count] = false;
    if (role->body) {
        if (operand->kind == SPW_TENSOR_STATE && can_grow(actor, draft, role))
            role->size_bytes = spw_max(role->size_bytes, move->size_bytes);
    } else if (lasts(move->key)) {
        draft_lasting(actor, role, move, operand);
    } else if (can_be_view(actor, &draft->cast, move)) {
        draft_view(&draft->cast, move, operand);
    } else {
        draft_birth(actor, role, move, operand);
        draft->is_birth[draft->count] = true;
    }
    if (lasts(move->key))
        operand->access &= ~SPW_ACCESS_RELEASE;
    if (kind_of(role->body->key) == SPW_TENSOR_CONST)
        operand->access &= ~SPW_ACCESS_WRITE;
    operand->size_bytes = role->size_bytes;
    draft->count++;
}

static void draft_step(struct actor *actor, const struct move *moves, size_t count,
                       struct draft *draft)
{
    draft->cast = actor->cast;
    draft->count = 0;
    for (size_t i = 0; i < count; i++)
        draft_move(actor, draft, &moves[i]);
    for (size_t i = 0; i < count; i++) {
        draft->operands[i].tensor = handle_of(actor, moves[i].key);
        if (moves[i].goes_by_handle && draft->operands[i].tensor)
            draft->operands[i].key = NULL;
    }
}

static bool is_in_place(const struct role *role, const struct spw_operand *operand)
{
    if (!role->size_bytes)
        return !operand->data;
    return operand->data == role->body->data + role->offset_bytes &&
           (uintptr_t)role->body->data % spw_max(operand->alignment_bytes, 256) == 0;
}

static int perform(struct actor *actor, char key, const struct spw_operand *operand, bool is_birth)
{
    struct role *role = role_of(actor, key);
    char *bytes = role->body->bytes + role->offset_bytes;
    int status = 0;

    if (is_birth || lasts(key))
        role->body->data = operand->data;
    wrong_reads += !is_in_place(role, operand) ||
                   spw_tensor_data(actor->frame, operand->tensor) != operand->data;
    actor->handles[key - 'a'] = operand->tensor;
    actor->addresses[key - 'a'] = operand->data;
    if (operand->access & SPW_ACCESS_RELEASE)
        actor->releases |= 1u << (key - 'a');

    if (operand->access & SPW_ACCESS_READ || (is_birth && actor->expects_zeros))
        status = worker_check(&actor->worker, operand->data, bytes, role->size_bytes);
    if (status || !(operand->access & SPW_ACCESS_WRITE))
        return status;
    pattern_write(bytes, random_next(&actor->seed), 0, role->size_bytes);
    return worker_write(&actor->worker, operand->data, bytes, role->size_bytes);
}

int actor_begin_step(struct actor *actor, const struct move *moves, size_t count,
                     uint64_t timeout_ns)
{
    struct draft draft;

    draft_step(actor, moves, count, &draft);
    int status = spw_step_use(actor->frame, draft.operands, count, timeout_ns);
    if (status)
        return status;

    actor->cast = draft.cast;
    actor->releases = 0;
    for (size_t i = 0; !status && i < count; i++)
        status = perform(actor, moves[i].key, &draft.operands[i], draft.is_birth[i]);
    return status;
}

int actor_botch_step(struct actor *actor, const struct move *moves, size_t count)
{
    struct draft draft;

    draft_step(actor, moves, count, &draft);
    draft.operands[count] =
        (struct spw_operand){sizeof *draft.operands, "unborn", 1, .access = SPW_ACCESS_READ};
    int status = spw_step_use(actor->frame, draft.operands, count + 1, PATIENCE_NS);
    if (status != -ENODATA || !strstr(spw_last_error(), "'unborn'"))
        return status ? status : -EPROTO;

    /* Only const and state tensors outlast the step. */
    for (size_t i = 0; i < count; i++) {
        char key = moves[i].key;

        if (!lasts(key))
            continue;
        *role_of(actor, key) = draft.cast.roles[key - 'a'];
        role_of(actor, key)->body->data = draft.operands[i].data;
        actor->handles[key - 'a'] = draft.operands[i].tensor;
    }
    return 0;
}

int actor_end_step(struct actor *actor)
{
    for (int i = 0; i < KEYS; i++)
        if (actor->releases >> i & 1)
            actor->cast.roles[i] = (struct role){0};
    return spw_step_end(actor->frame);
}

int actor_release(struct actor *actor, char key)
{
    if (lasts(key) || !role_of(actor, key)->body)
        return 0;
    *role_of(actor, key) = (struct role){0};
    return spw_tensor_release(actor->frame, handle_of(actor, key));
}

/* Checks each block that has become the caller's, and frees it. */
static int free_outputs(struct actor *actor)
{
    int status = 0;

    for (const char *key = "xyz"; *key; key++) {
        const struct role *role = role_of(actor, *key);

        if (role->size_bytes)
            status |= worker_check(&actor->worker, role->body->data + role->offset_bytes,
                                   role->body->bytes + role->offset_bytes, role->size_bytes);
    }
    for (const char *key = "xyz"; *key; key++) {
        struct body *body = role_of(actor, *key)->body;

        if (body && spw_pool_free_after(actor->stage->pool, body->data, actor->worker.stream)) {
            worker_await(&actor->worker);
            status |= spw_pool_free(actor->stage->pool, body->data);
        }
        if (body)
            body->data = NULL;
    }
    forget_roles(actor, false);
    return status;
}

int actor_end(struct actor *actor)
{
    int status = spw_frame_end(actor->frame, PATIENCE_NS);
    if (status)
        return status;

    take_back_contents(actor);
    forget_roles(actor, true);
    return actor->owns_outputs ? free_outputs(actor) : 0;
}

int actor_abandon(struct actor *actor)
{
    int status = spw_frame_abandon(actor->frame, PATIENCE_NS);

    if (!status)
        take_back_contents(actor);
    forget_roles(actor, false);
    return status;
}
