#include "store/ledger.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "support/text_file.h"

enum { PLACES = 2 * LEDGER_KEYS, PLACE_SECTORS = 4 };

char store_path[PATH_MAX];
struct spw_fallbacks store_fallbacks;

int store_folder_make(void **state)
{
    char folder[PATH_MAX - 16];

    store_fallbacks = (struct spw_fallbacks){0};
    snprintf(folder, sizeof folder, "%s/spillway-test-XXXXXX", test_directory());
    if (!mkdtemp(folder))
        return 1;
    snprintf(store_path, sizeof store_path, "%s/store", folder);
    return 0;
}

int store_folder_remove(void **state)
{
    remove(store_path);
    return rmdir(dirname(store_path));
}

static struct text_file memory_file;

int store_memory_make(void **state)
{
    store_fallbacks = (struct spw_fallbacks){0};
    memory_file = text_file_from("");
    snprintf(store_path, sizeof store_path, "%s", memory_file.path);
    return 0;
}

int store_memory_remove(void **state)
{
    text_file_close(&memory_file);
    return 0;
}

int try_store(const char *model, uint64_t size_bytes, struct spw_store **store)
{
    struct spw_space_name name;

    if (model)
        assert_ok(spw_name_space(&(struct spw_namespace){.model = model}, &name));
    return spw_store_open(&(struct spw_store_request){store_path, size_bytes, model ? &name : NULL},
                          &store_fallbacks, store);
}

static int open_at(uint64_t offset, int flags)
{
    int fd = open(store_path, flags, 0600);

    assert_int_equal(lseek(fd, offset, SEEK_SET), offset);
    return fd;
}

void store_peek(void *data, uint64_t size_bytes, uint64_t offset)
{
    int fd = open_at(offset, O_RDONLY);

    assert_int_equal(read(fd, data, size_bytes), size_bytes);
    close(fd);
}

void store_poke(const void *data, uint64_t size_bytes, uint64_t offset)
{
    int fd = open_at(offset, O_WRONLY | O_CREAT);

    assert_int_equal(write(fd, data, size_bytes), size_bytes);
    close(fd);
}

void store_flip(uint64_t offset)
{
    uint8_t byte;

    store_peek(&byte, 1, offset);
    byte ^= 1 << offset % 8;
    store_poke(&byte, 1, offset);
}

uint64_t store_digest(void)
{
    static char piece[1 << 16];
    int fd = open_at(0, O_RDONLY);
    uint64_t digest = 0;

    for (ssize_t size_bytes; (size_bytes = read(fd, piece, sizeof piece)) > 0;)
        digest = XXH3_64bits_withSeed(piece, size_bytes, digest);
    close(fd);
    return digest;
}

struct made_record {
    struct spw_record record;
    uint8_t key[SPW_MAX_KEY_BYTES];
    struct spw_extent extents[2];
};

static uint64_t first_offset(uint32_t place)
{
    return (place * PLACE_SECTORS + 2) * SPW_SECTOR_BYTES;
}

/* Keys are long, so that few records fill many pages. */
static void make_record(struct made_record *made, unsigned key, uint32_t version, uint32_t place,
                        uint32_t space)
{
    bool is_split = version % 2;

    memset(made->key, (int)key, sizeof made->key);
    made->extents[0] = (struct spw_extent){first_offset(place), SPW_SECTOR_BYTES};
    made->extents[1] =
        (struct spw_extent){first_offset(place) - 2 * SPW_SECTOR_BYTES, 2 * SPW_SECTOR_BYTES};
    made->record = (struct spw_record){
        .key = made->key,
        .key_bytes = 1 + key * (SPW_MAX_KEY_BYTES - 1) / (LEDGER_KEYS - 1),
        .space = space,
        .size_bytes = is_split ? 3 * SPW_SECTOR_BYTES - version % 5 : version % 3 * 2048,
        .checksum = spw_mix(version),
        .last_use = version,
        .extents = made->extents,
        .extent_count = 1 + is_split,
    };
}

static bool holds_place(const struct holdings *holdings, uint32_t place)
{
    for (unsigned key = 0; key < LEDGER_KEYS; key++)
        if (holdings->versions[key] && holdings->places[key] == place)
            return true;
    return false;
}

static void change(struct ledger *ledger, unsigned key)
{
    uint32_t place = random_below(&ledger->seed, PLACES);

    ledger->attempted.versions[key] = ledger->attempted.places[key] = 0;
    if (!random_below(&ledger->seed, 4))
        return;
    while (holds_place(&ledger->committed, place) || holds_place(&ledger->attempted, place))
        place = (place + 1) % PLACES;
    ledger->attempted.versions[key] = ++ledger->last_version;
    ledger->attempted.places[key] = place;
}

int ledger_commit(struct ledger *ledger, struct spw_store *store, unsigned change_count)
{
    const struct holdings *old = &ledger->committed, *new = &ledger->attempted;
    uint64_t added_bytes = 0, removal_count = 0;
    struct made_record made[LEDGER_KEYS];
    bool is_anew = false;

    if (!memcmp(old, new, sizeof *old))
        while (change_count--)
            change(ledger, random_below(&ledger->seed, LEDGER_KEYS));
    for (unsigned key = 0; key < LEDGER_KEYS; key++) {
        const struct spw_record *record = &made[key].record;

        make_record(&made[key], key, new->versions[key], new->places[key],
                    spw_store_facts(store)->space);
        if (new->versions[key] == old->versions[key])
            continue;
        removal_count += old->versions[key] != 0;
        if (new->versions[key])
            added_bytes += spw_record_bytes(record->key_bytes, record->extent_count);
    }

    int status = spw_store_begin(store, added_bytes, removal_count, &is_anew);
    ledger->snapshot_count += is_anew;
    for (unsigned key = 0; key < LEDGER_KEYS && !status; key++)
        if (new->versions[key] && (is_anew || new->versions[key] != old->versions[key]))
            status = spw_store_add(store, &made[key].record);
    for (unsigned key = 0; key < LEDGER_KEYS && !status && !is_anew; key++)
        if (old->versions[key] && new->versions[key] != old->versions[key])
            status = spw_store_remove(store, first_offset(old->places[key]));
    if (!status)
        status = spw_store_commit(store);
    if (!status)
        ledger->committed = ledger->attempted;
    return status;
}

struct loading {
    struct holdings holdings;
    uint64_t last_use;
};

static int note(void *context, const struct spw_record *record)
{
    struct loading *loading = context;
    unsigned key = *(const uint8_t *)record->key;
    uint32_t place = record->extents[0].offset / SPW_SECTOR_BYTES / PLACE_SECTORS;
    struct made_record made;

    assert_in_range(key, 0, LEDGER_KEYS - 1);
    assert_int_equal(loading->holdings.versions[key], 0);
    assert_false(holds_place(&loading->holdings, place));
    assert_true(record->last_use > loading->last_use);

    make_record(&made, key, record->last_use, place, record->space);
    assert_int_equal(record->key_bytes, made.record.key_bytes);
    assert_memory_equal(record->key, made.key, record->key_bytes);
    assert_int_equal(record->size_bytes, made.record.size_bytes);
    assert_int_equal(record->checksum, made.record.checksum);
    assert_int_equal(record->extent_count, made.record.extent_count);
    assert_memory_equal(record->extents, made.extents, record->extent_count * sizeof *made.extents);
    loading->holdings.versions[key] = loading->last_use = record->last_use;
    loading->holdings.places[key] = place;
    return 0;
}

struct holdings ledger_load(struct spw_store *store)
{
    struct loading loading = {0};

    assert_ok(spw_store_load(store, note, &loading));
    return loading.holdings;
}

struct holdings ledger_read(struct spw_store_facts *facts)
{
    struct spw_store *store;

    assert_ok(try_store(NULL, 0, &store));
    struct holdings found = ledger_load(store);
    if (facts)
        *facts = *spw_store_facts(store);
    spw_store_close(store, true);
    return found;
}

void assert_either(const struct holdings *found, const struct ledger *ledger)
{
    for (unsigned key = 0; key < LEDGER_KEYS; key++)
        if (found->versions[key] != ledger->committed.versions[key] &&
            found->versions[key] != ledger->attempted.versions[key])
            fail_now("key %u has version %u, not %u or %u", key, found->versions[key],
                     ledger->committed.versions[key], ledger->attempted.versions[key]);
}
