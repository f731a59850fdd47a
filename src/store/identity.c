#include "store/identity.h"

#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/numbers.h"

/* Picks the widest vectors that the CPU has. Only shared x86 builds of libxxhash provide it. */
extern XXH_errorcode XXH3_64bits_update_dispatch(XXH3_state_t *state, const void *data, size_t size)
    __attribute__((weak));

int spw_name_space(const struct spw_namespace *space, struct spw_space_name *name)
{
    const char *parts[] = {space->model, space->revision, space->dtype, space->layout};
    size_t used_bytes = 0;

    if (!space->model || !*space->model)
        return spw_fail(-EINVAL, "a cache's namespace needs the name of its model");
    *name = (struct spw_space_name){.rank = space->rank};
    for (size_t i = 0; i < SPW_COUNT(parts); i++) {
        size_t part_bytes = parts[i] ? strnlen(parts[i], sizeof name->text) : 0;

        if (used_bytes + part_bytes >= sizeof name->text)
            return spw_fail(-EINVAL,
                            "the strings of a namespace take over %zu bytes together; give a "
                            "digest in place of the longest",
                            sizeof name->text - SPW_COUNT(parts));
        if (part_bytes)
            memcpy(name->text + used_bytes, parts[i], part_bytes);
        used_bytes += part_bytes + 1;
    }
    return 0;
}

uint64_t spw_space_seed(const struct spw_space_name *name)
{
    return XXH3_64bits_withSeed(name->text, sizeof name->text, name->rank);
}

uint64_t spw_key_seed(uint64_t space_seed, const void *key, size_t key_bytes)
{
    return XXH3_64bits_withSeed(key, key_bytes, space_seed);
}

struct spw_digest *spw_digest_create(void)
{
    XXH3_state_t *state = XXH3_createState();

    if (!state)
        spw_set_error("out of heap memory");
    return (struct spw_digest *)state;
}

void spw_digest_destroy(struct spw_digest *digest)
{
    XXH3_freeState((XXH3_state_t *)digest);
}

void spw_digest_begin(struct spw_digest *digest, uint64_t key_seed)
{
    XXH3_64bits_reset_withSeed((XXH3_state_t *)digest, key_seed);
}

void spw_digest_add(struct spw_digest *digest, const void *data, uint64_t size_bytes)
{
    (XXH3_64bits_update_dispatch ? XXH3_64bits_update_dispatch
                                 : XXH3_64bits_update)((XXH3_state_t *)digest, data, size_bytes);
}

uint64_t spw_digest_end(const struct spw_digest *digest)
{
    return XXH3_64bits_digest((const XXH3_state_t *)digest);
}
