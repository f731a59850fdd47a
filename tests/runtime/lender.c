#include "runtime/lender.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "run/pattern.h"

#define STORE_BYTES (16 * SPW_MIB)

struct lender lender_open(void)
{
    struct lender lender = {open(test_directory(), O_TMPFILE | O_RDWR, 0600),
                            .memory = aligned_alloc(SPW_SECTOR_BYTES, STORE_BYTES),
                            .images = {malloc(STORE_BYTES), malloc(STORE_BYTES)}};

    assert_true(lender.fd >= 0);
    snprintf(lender.path, sizeof lender.path, "/proc/self/fd/%d", lender.fd);
    return lender;
}

void lender_close(struct lender *lender)
{
    close(lender->fd);
    free(lender->memory);
    for (int store = 0; store < LENT_STORES; store++)
        free(lender->images[store]);
}

static void publish(struct lender *lender, enum lent_store store, uint64_t offset,
                    uint64_t size_bytes)
{
    const char *bytes = lender->images[store] + offset;

    if (store == IN_FILE)
        assert_int_equal(pwrite(lender->fd, bytes, size_bytes, (off_t)offset), size_bytes);
    else
        memcpy(lender->memory + offset, bytes, size_bytes);
}

void lender_lend(struct lender *lender, spw_program *program, size_t index, enum lent_store store,
                 uint64_t gap_bytes, enum spw_residence residence)
{
    struct spw_tensor_info info = {.struct_size = sizeof info};
    uint64_t start = lender->used_bytes[store], offset = start + gap_bytes;
    struct spw_placement placement = {sizeof placement, .residence = residence};
    spw_tensor tensor;

    assert_ok(spw_program_describe_tensor(program, index, &info, &tensor));
    lender->used_bytes[store] = offset + info.size_bytes;
    assert_true(lender->used_bytes[store] <= STORE_BYTES);
    pattern_write(lender->images[store] + start, spw_mix(index + 1), 0,
                  gap_bytes + info.size_bytes);
    publish(lender, store, start, gap_bytes + info.size_bytes);

    placement.memory = store == IN_MEMORY ? lender->memory + offset : NULL;
    placement.path = store == IN_FILE ? lender->path : NULL;
    placement.file_offset_bytes = store == IN_FILE ? offset : 0;
    assert_ok(spw_program_place(program, tensor, &placement));
    lender->ranges[lender->range_count++] = (struct lent_range){index, store, offset};
}

void lender_place_at_random(struct lender *lender, spw_program *program, uint64_t *seed)
{
    struct spw_tensor_info info = {.struct_size = sizeof info};
    spw_tensor tensor;

    for (size_t i = 0; !spw_program_describe_tensor(program, i, &info, &tensor); i++) {
        struct spw_placement placement = {sizeof placement, .residence = random_below(seed, 2) *
                                                                         random_below(seed, 3)};
        enum lent_store store = random_below(seed, 3) ? IN_FILE : IN_MEMORY;
        uint64_t gaps[] = {0, random_below(seed, 5000),
                           -lender->used_bytes[store] % SPW_SECTOR_BYTES};

        if ((info.kind == SPW_TENSOR_CONST || info.kind == SPW_TENSOR_STATE) &&
            random_below(seed, 6))
            lender_lend(lender, program, i, store, gaps[random_below(seed, SPW_COUNT(gaps))],
                        placement.residence);
        else
            assert_ok(spw_program_place(program, tensor, &placement));
    }
}

void lender_flip(struct lender *lender, enum lent_store store, uint64_t offset)
{
    lender->images[store][offset] ^= 0x10;
    publish(lender, store, offset, 1);
}

void lender_assert_taken(const struct lender *lender, struct walker *walker)
{
    for (size_t i = 0; i < lender->range_count; i++) {
        struct lent_range range = lender->ranges[i];
        const struct walked_tensor *tensor = &walker->tensors[range.tensor];

        assert_int_equal(walker_read_back(walker, tensor), 0);
        if (memcmp(tensor->bytes, lender->images[range.store] + range.offset,
                   tensor->info.size_bytes) != 0)
            fail_now("'%s' is not what was lent", tensor->info.name);
    }
}

void lender_assert_returned(struct lender *lender, const struct walker *walker)
{
    uint64_t file_bytes = lender->used_bytes[IN_FILE];
    char *found = malloc(file_bytes + 1);

    for (size_t i = 0; i < lender->range_count; i++) {
        struct lent_range range = lender->ranges[i];
        const struct walked_tensor *tensor = &walker->tensors[range.tensor];

        memcpy(lender->images[range.store] + range.offset, tensor->bytes, tensor->info.size_bytes);
    }
    assert_int_equal(pread(lender->fd, found, file_bytes + 1, 0), file_bytes);
    assert_int_equal(memcmp(found, lender->images[IN_FILE], file_bytes), 0);
    assert_int_equal(
        memcmp(lender->memory, lender->images[IN_MEMORY], lender->used_bytes[IN_MEMORY]), 0);
    free(found);
}
