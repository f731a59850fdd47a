#include "rank/traffic.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"

enum { MAX_TALKS = 512, MAX_TALK_BLOCKS = 1024, MAX_DOCUMENTS = 4096 };

void traffic_add_key(struct traffic *traffic, uint32_t key)
{
    if (SPW_ARRAY_PUSH(&traffic->keys, key))
        abort();
    if (key >= traffic->key_count)
        traffic->key_count = key + 1;
}

void traffic_end_request(struct traffic *traffic)
{
    if (SPW_ARRAY_PUSH(&traffic->ends, traffic->keys.count))
        abort();
}

void traffic_free(struct traffic *traffic)
{
    free(traffic->keys.items);
    free(traffic->ends.items);
}

struct maker {
    struct traffic traffic;
    struct spw_random random;
    size_t length; /* at which this phase ends */
};

static bool wants_more(const struct maker *maker)
{
    return maker->traffic.keys.count < maker->length;
}

static bool chance(struct maker *maker, double share)
{
    return spw_random_share(&maker->random) < share;
}

/* Both included, and every doubling as likely as another. */
static uint32_t between(struct maker *maker, uint32_t least, uint32_t most)
{
    return (uint32_t)(least * pow((most + 1.0) / least, spw_random_share(&maker->random)));
}

/* Below `count`, by a power law. The skew is not 1. */
static uint32_t zipf(struct maker *maker, uint32_t count, double skew)
{
    double area = spw_random_share(&maker->random) * (pow(count + 1.0, 1 - skew) - 1);

    return (uint32_t)spw_min((uint64_t)pow(area + 1, 1 / (1 - skew)) - 1, count - 1);
}

static double any_skew(struct maker *maker)
{
    return 0.55 + 0.1 * spw_random_below(&maker->random, 8);
}

/* The first of `count` keys that nothing has used. */
static uint32_t new_keys(struct maker *maker, uint32_t count)
{
    maker->traffic.key_count += count;
    return maker->traffic.key_count - count;
}

static void add_run(struct maker *maker, uint32_t first, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        traffic_add_key(&maker->traffic, first + i);
}

static void request_run(struct maker *maker, uint32_t first, uint32_t count)
{
    add_run(maker, first, count);
    traffic_end_request(&maker->traffic);
}

/* Conversations that grow turn by turn. One that ends makes way for another. */
struct manner {
    uint32_t talks; /* at a time */
    uint32_t least_turns, most_turns;
    uint32_t opening, growth; /* the most blocks of the first turn, and of each other */
    double pause_spread;      /* of the logarithm of the time to the next turn; 0 takes turns */
    double retry_share;       /* of turns that go back to an earlier point */
    bool has_partial_block;   /* at each request's end, which never returns */
};

struct talk {
    uint32_t keys[MAX_TALK_BLOCKS];
    uint32_t count, turns_left;
    double due;
};

static void grow(struct talk *talk, uint32_t first, uint32_t count)
{
    for (uint32_t i = 0; i < count && talk->count < MAX_TALK_BLOCKS; i++)
        talk->keys[talk->count++] = first + i;
}

static void converse(struct maker *maker, struct manner manner)
{
    struct talk *talks = calloc(manner.talks, sizeof *talks);
    uint32_t prompt_blocks = between(maker, 1, 16) - 1, prompt_count = between(maker, 1, 8);
    uint32_t prompts = new_keys(maker, prompt_count * prompt_blocks);

    if (!talks)
        abort();
    while (wants_more(maker)) {
        struct talk *talk = talks;
        uint32_t added = between(maker, 1, manner.growth);

        for (uint32_t i = 1; i < manner.talks; i++)
            talk = talks[i].due < talk->due ? &talks[i] : talk;
        if (!talk->turns_left--) {
            talk->count = 0;
            talk->turns_left = between(maker, manner.least_turns, manner.most_turns) - 1;
            grow(talk, prompts + zipf(maker, prompt_count, 0.9) * prompt_blocks, prompt_blocks);
            added = between(maker, 1 + manner.opening / 8, manner.opening);
        } else if (chance(maker, manner.retry_share)) {
            talk->count -= between(maker, 1, talk->count);
        }
        grow(talk, new_keys(maker, added), added);
        for (uint32_t i = 0; i < talk->count; i++)
            traffic_add_key(&maker->traffic, talk->keys[i]);
        request_run(maker, new_keys(maker, 1), manner.has_partial_block);
        talk->due += exp(manner.pause_spread *
                         (spw_random_share(&maker->random) - spw_random_share(&maker->random)));
    }
    free(talks);
}

static struct manner agents(struct maker *maker, uint32_t least_talks, uint32_t most_talks)
{
    struct manner manner = {.talks = between(maker, least_talks, most_talks)};

    manner.least_turns = between(maker, 5, 40);
    manner.most_turns = manner.least_turns * between(maker, 1, 4);
    manner.opening = between(maker, 2, 40);
    manner.growth = between(maker, 1, 12);
    manner.pause_spread = between(maker, 1, 8) / 2.0;
    manner.has_partial_block = chance(maker, 0.5);
    return manner;
}

static void few_agents(struct maker *maker)
{
    converse(maker, agents(maker, 1, 12));
}

static void many_agents(struct maker *maker)
{
    converse(maker, agents(maker, 16, 200));
}

static void agents_in_turn(struct maker *maker)
{
    struct manner manner = agents(maker, 2, 100);

    manner.pause_spread = 0;
    converse(maker, manner);
}

static void retrying_agents(struct maker *maker)
{
    struct manner manner = agents(maker, 2, 100);

    manner.retry_share = 0.25;
    converse(maker, manner);
}

static void chat(struct maker *maker)
{
    struct manner manner = agents(maker, 30, MAX_TALKS);

    manner.least_turns = 1;
    manner.most_turns = between(maker, 3, 20);
    converse(maker, manner);
}

/* A shared prompt, a document by popularity, and a question. */
static void documents(struct maker *maker)
{
    uint32_t count = between(maker, 50, MAX_DOCUMENTS), most_blocks = between(maker, 2, 80);
    uint32_t prompt_blocks = between(maker, 1, 8) - 1, prompt = new_keys(maker, prompt_blocks);
    uint32_t firsts[MAX_DOCUMENTS + 1] = {new_keys(maker, 0)};
    double skew = any_skew(maker);

    for (uint32_t i = 0; i < count; i++)
        firsts[i + 1] = firsts[i] + between(maker, 1, most_blocks);
    new_keys(maker, firsts[count] - firsts[0]);
    while (wants_more(maker)) {
        uint32_t chosen = zipf(maker, count, skew), question = between(maker, 1, 3);

        add_run(maker, prompt, prompt_blocks);
        add_run(maker, firsts[chosen], firsts[chosen + 1] - firsts[chosen]);
        request_run(maker, new_keys(maker, question), question);
    }
}

/* Half of all seeds have keys that stand alone. */
static uint32_t any_run_blocks(struct maker *maker)
{
    return chance(maker, 0.5) ? 1 : between(maker, 2, 40);
}

/* Draws by depth in LRU's own stack, each less likely than the one above: nothing can beat LRU. */
static void recency(struct maker *maker)
{
    uint32_t blocks = any_run_blocks(maker), mean_depth = between(maker, 5, 500);
    uint32_t stack[MAX_DOCUMENTS], count = 0;

    while (wants_more(maker)) {
        uint32_t depth = (uint32_t)(-log(1 - spw_random_share(&maker->random)) * mean_depth);
        bool is_new = depth >= count || chance(maker, 0.2);
        uint32_t first = is_new ? new_keys(maker, blocks) : stack[depth];

        if (is_new)
            depth = count < MAX_DOCUMENTS ? count++ : count - 1;
        for (; depth; depth--)
            stack[depth] = stack[depth - 1];
        request_run(maker, stack[0] = first, blocks);
    }
}

/* Everything returns once, after about the same time. */
static void echoes(struct maker *maker)
{
    uint32_t blocks = any_run_blocks(maker), delay = between(maker, 50, 5000) / blocks + 1;
    uint32_t start = new_keys(maker, 0);

    for (uint32_t i = 0; wants_more(maker); i++) {
        request_run(maker, new_keys(maker, blocks), blocks);
        if (i >= delay)
            request_run(maker, start + (i - delay) * blocks, blocks);
    }
}

static void loop(struct maker *maker)
{
    uint32_t blocks = any_run_blocks(maker), count = between(maker, 100, 10000) / blocks;
    uint32_t first = new_keys(maker, count * blocks);
    double noise_share = 0.1 * spw_random_below(&maker->random, 4);

    for (uint32_t i = 0; wants_more(maker); i++) {
        request_run(maker, first + i % count * blocks, blocks);
        if (chance(maker, noise_share))
            request_run(maker, new_keys(maker, blocks), blocks);
    }
}

/* Popular keys, between scans of keys that never return. */
static void scans(struct maker *maker)
{
    uint32_t blocks = any_run_blocks(maker), count = between(maker, 100, 10000) / blocks;
    uint32_t first = new_keys(maker, count * blocks), period = between(maker, 500, 10000) / blocks;
    double skew = any_skew(maker);

    for (uint32_t i = 0; wants_more(maker); i++)
        request_run(maker,
                    i / period % 3 == 2 ? new_keys(maker, blocks)
                                        : first + zipf(maker, count, skew) * blocks,
                    blocks);
}

static void popular_keys(struct maker *maker)
{
    uint32_t count = between(maker, 500, 50000), first = new_keys(maker, count);
    double skew = any_skew(maker);

    while (wants_more(maker))
        request_run(maker, first + zipf(maker, count, skew), 1);
}

/* A few very long prompts, each read to some point. */
static void long_chains(struct maker *maker)
{
    uint32_t blocks = between(maker, 200, 2000), count = between(maker, 1, 12);
    uint32_t first = new_keys(maker, count * blocks);

    while (wants_more(maker)) {
        uint32_t chosen = zipf(maker, count, 0.9);

        request_run(maker, first + chosen * blocks, between(maker, blocks / 2, blocks));
    }
}

static void in_phases(struct maker *maker, void (*make)(struct maker *maker))
{
    size_t length = maker->length, phases = between(maker, 2, 10);

    for (size_t i = 1; i <= phases; i++) {
        maker->length = length * i / phases;
        make(maker);
    }
}

/* What was popular is never wanted again. */
static void fashions(struct maker *maker)
{
    in_phases(maker, chance(maker, 0.5) ? documents : popular_keys);
}

static void phases(struct maker *maker);

static const struct {
    const char *name;
    void (*make)(struct maker *maker);
} kinds[] = {
    {"few agents", few_agents},
    {"many agents", many_agents},
    {"agents in turn", agents_in_turn},
    {"retrying agents", retrying_agents},
    {"chat", chat},
    {"documents", documents},
    {"recency", recency},
    {"echoes", echoes},
    {"loop", loop},
    {"scans", scans},
    {"popular keys", popular_keys},
    {"long chains", long_chains},
    {"fashions", fashions},
    {"phases", phases},
};

static void any_steady_kind(struct maker *maker)
{
    kinds[spw_random_below(&maker->random, SPW_COUNT(kinds) - 2)].make(maker);
}

static void phases(struct maker *maker)
{
    in_phases(maker, any_steady_kind);
}

const size_t traffic_kinds = SPW_COUNT(kinds);

const char *traffic_name(size_t kind)
{
    return kinds[kind].name;
}

struct traffic traffic_make(size_t kind, uint64_t seed, size_t length)
{
    struct maker maker = {.random = {spw_mix(seed) + kind}, .length = length};

    kinds[kind].make(&maker);
    return maker.traffic;
}
