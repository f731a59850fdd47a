#include "support/test.h"
#include "transfer/staging.h"

enum { DEPTH = 3, HOLDERS = 40 };
#define CHUNK_BYTES (192 * SPW_KIB)

/* The model is the holder of each sector. */
static void no_two_chunks_share_a_sector_and_all_room_returns(void **state)
{
    static char memory[DEPTH * CHUNK_BYTES];
    unsigned holders[sizeof memory / SPW_SECTOR_BYTES] = {0};
    struct {
        char *room;
        uint64_t size_bytes;
    } held[HOLDERS + 1] = {0};
    struct spw_staging staging;
    uint64_t seed = 1, grant_count = 0;

    assert_ok(spw_staging_init(&staging, memory, (struct spw_chunking){CHUNK_BYTES, DEPTH}));
    for (int round = 0; round < 20000; round++) {
        unsigned who = 1 + (unsigned)random_below(&seed, HOLDERS);
        bool takes = !held[who].room;

        if (takes) {
            held[who].size_bytes = 1 + random_below(&seed, CHUNK_BYTES >> random_below(&seed, 5));
            held[who].room = spw_staging_take(&staging, held[who].size_bytes);
        }
        for (uint64_t at = 0; held[who].room && at < held[who].size_bytes; at += SPW_SECTOR_BYTES) {
            uint64_t offset = (uint64_t)(held[who].room - memory) + at;

            assert_true(offset % SPW_SECTOR_BYTES == 0 && offset < sizeof memory);
            assert_int_equal(holders[offset / SPW_SECTOR_BYTES], takes ? 0 : who);
            holders[offset / SPW_SECTOR_BYTES] = takes ? who : 0;
        }
        if (!takes) {
            spw_staging_give(&staging, held[who].room, held[who].size_bytes);
            held[who].room = NULL;
            grant_count++;
        }
    }
    assert_true(grant_count > 1000);
    for (unsigned who = 1; who <= HOLDERS; who++)
        if (held[who].room)
            spw_staging_give(&staging, held[who].room, held[who].size_bytes);
    for (int i = 0; i <= DEPTH; i++)
        assert_int_equal(spw_staging_take(&staging, CHUNK_BYTES) != NULL, i < DEPTH);
    spw_staging_free(&staging);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_two_chunks_share_a_sector_and_all_room_returns),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
