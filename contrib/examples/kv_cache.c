/* Keeps the KV blocks of prompts in a store, and finds their prefixes again after a restart. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <spillway.h>

enum { TOKENS_PER_BLOCK = 8, MOST_BLOCKS = 16, BLOCK_BYTES = 65536 };

static void require(int holds, const char *failure)
{
    if (!holds) {
        fprintf(stderr, "kv_cache: %s\n", failure);
        exit(1);
    }
}

static void check(int status)
{
    require(!status, spw_last_error());
}

/* Stands for attention: the bytes depend on every token up to the block's end. */
static void compute(const struct spw_key *prefix, unsigned char *block)
{
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        block[i] = (unsigned char)(((const char *)prefix->data)[i % prefix->size_bytes] + (int)i);
}

/* A server would have the descriptor in its event loop, and many requests under way. */
static void await(spw_cache *cache)
{
    struct pollfd ended = {.events = POLLIN};
    spw_request request;

    check(spw_cache_descriptor(cache, &ended.fd));
    require(poll(&ended, 1, -1) == 1, "poll() failed");
    check(spw_cache_next(cache, 0, &request));
    check(spw_cache_wait(cache, request, 0, NULL, NULL));
}

/* Gives the number of blocks that did not have to be computed. Here a token is a character. */
static size_t prefill(spw_cache *cache, const char *prompt)
{
    static _Alignas(4096) unsigned char blocks[MOST_BLOCKS][BLOCK_BYTES], expected[BLOCK_BYTES];
    struct spw_key keys[MOST_BLOCKS];
    struct spw_buffer buffers[MOST_BLOCKS];
    size_t count = strlen(prompt) / TOKENS_PER_BLOCK, hits;
    spw_request request;

    /* A key stands for the whole prefix. With long prompts it would be a hash of that. */
    memset(blocks, 0, sizeof blocks);
    for (size_t i = 0; i < count; i++) {
        keys[i] = (struct spw_key){prompt, (i + 1) * TOKENS_PER_BLOCK};
        buffers[i] = (struct spw_buffer){blocks[i], BLOCK_BYTES};
    }
    check(spw_cache_match(cache, keys, count, &hits));

    struct spw_batch batch = {.struct_size = sizeof batch, .flags = SPW_BATCH_CHAIN};
    if (hits) {
        batch.keys = keys;
        batch.buffers = buffers;
        batch.key_count = hits;
        check(spw_cache_get(cache, &batch, &request));
        await(cache); /* beside other threads a get may still miss: see the statuses of the wait */
        batch.after = keys[hits - 1];
    }
    for (size_t i = 0; i < count; i++) {
        compute(&keys[i], i < hits ? expected : blocks[i]);
        require(i >= hits || !memcmp(blocks[i], expected, BLOCK_BYTES), "a block is wrong");
    }
    if (hits < count) {
        batch.keys = keys + hits;
        batch.buffers = buffers + hits;
        batch.key_count = count - hits;
        check(spw_cache_put(cache, &batch, &request));
        await(cache);
    }
    printf("%zu of %zu blocks hit: %s\n", hits, count, prompt);
    return hits;
}

static spw_cache *open_cache(spw_manager *manager, const char *revision)
{
    struct spw_namespace space = {
        .struct_size = sizeof space, .model = "example", .revision = revision, .dtype = "u8"};
    spw_cache *cache;

    check(spw_cache_open(manager, &space, NULL, &cache));
    return cache;
}

int main(void)
{
    const char *question = "You are a helpful guide. What is a spillway for?";
    const char *folder = getenv("TMPDIR");
    char path[4096];
    spw_options *options;
    spw_manager *manager;

    snprintf(path, sizeof path, "%s/kv_cache-%d.store", folder ? folder : "/var/tmp", getpid());
    check(spw_options_create(&options));
    check(spw_options_set(options, "device.kind", "none"));
    check(spw_options_set(options, "host.size", "8M"));
    check(spw_options_set(options, "cache.path", path));
    check(spw_options_set(options, "cache.disk_size", "32M"));
    check(spw_manager_open(options, &manager));

    spw_cache *cache = open_cache(manager, "v1");
    require(prefill(cache, question) == 0, "a new store has blocks");
    require(prefill(cache, "You are a helpful guide. Where is the dam?") == 3, "a prefix missed");
    check(spw_cache_close(cache));

    cache = open_cache(manager, "v1");
    require(prefill(cache, question) == 6, "the restart lost blocks");
    check(spw_cache_close(cache));

    cache = open_cache(manager, "v2");
    require(prefill(cache, question) == 0, "other weights hit");
    check(spw_cache_close(cache));

    spw_manager_close(manager);
    spw_options_destroy(options);
    return unlink(path) ? 1 : 0;
}
