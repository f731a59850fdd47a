#include "base/heap.h"
#include "support/test.h"

enum { ROOM = 64 };

static void it_gives_the_least_of_what_a_plain_list_holds(void **state)
{
    struct spw_keyed entries[ROOM];
    struct spw_heap heap = {.entries = entries};
    uint64_t seed = 1, keys[ROOM];

    memset(keys, 0xff, sizeof keys);
    for (int turn = 0; turn < 20000; turn++) {
        uint32_t index = random_below(&seed, ROOM), least = 0;

        for (uint32_t i = 0; i < ROOM; i++)
            least = keys[i] < keys[least] ? i : least;
        assert_int_equal(spw_heap_least(&heap), keys[least]);
        if (keys[index] == UINT64_MAX) {
            spw_heap_push(&heap, keys[index] = random_below(&seed, 20), index);
        } else {
            assert_int_equal(spw_heap_pop(&heap).index, least);
            keys[least] = UINT64_MAX;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_gives_the_least_of_what_a_plain_list_holds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
