/* Every single inference of the search, against a layout that is known to exist. */
#include "layout/cases.h"
#include "layout/conflict.h"

static struct layout_case problem;

static uint64_t known_offset(const struct spw_trail *trail, uint32_t item)
{
    return problem.offsets[trail->problem->items[item].buffer];
}

static bool known_layout_meets(const struct spw_conflict *conflict, const struct spw_trail *trail)
{
    for (uint32_t i = 0; i < conflict->premises.count; i++) {
        const struct spw_premise *premise = &conflict->premises.list[i];
        uint64_t offset = known_offset(trail, premise->item);

        if (offset < premise->from || offset >= premise->to)
            return false;
    }
    return true;
}

static uint32_t any_lowest(const struct spw_trail *trail, uint64_t *seed)
{
    uint32_t chosen = SPW_NO_ITEM, ties = 0;

    for (uint32_t i = 0; i < trail->pending_count; i++) {
        uint32_t item = trail->pending[i].item;

        if (trail->pending[i].is_fixed || (ties && trail->lowest[item] > trail->lowest[chosen]))
            continue;
        ties = ties && trail->lowest[item] == trail->lowest[chosen] ? ties + 1 : 1;
        if (!random_below(seed, ties))
            chosen = item;
    }
    return chosen;
}

/* Chooses at random, which makes for many conflicts. Returns how many refutations it could check.
 */
static size_t blunder_about(struct spw_trail *trail, struct spw_conflict *conflict, uint64_t *seed)
{
    size_t checked = 0;

    for (int step = 0; step < 1000; step++) {
        if (!spw_conflict_find(conflict, trail)) {
            uint32_t item = any_lowest(trail, seed);

            if (item == SPW_NO_ITEM)
                break;
            spw_trail_forget_risen(trail);
            spw_trail_place(trail, item);
            continue;
        }
        for (uint32_t i = 0; i < conflict->premises.count; i++)
            assert_in_range(trail->lowest[conflict->premises.list[i].item],
                            conflict->premises.list[i].from, conflict->premises.list[i].to - 1);
        assert_false(known_layout_meets(conflict, trail));
        assert_true(spw_conflict_resolve(conflict, trail));

        uint32_t refuted = trail->events.items[trail->risen.first_event].item;
        if (known_layout_meets(conflict, trail)) {
            assert_true(known_offset(trail, refuted) >= trail->lowest[refuted]);
            checked++;
        }
    }
    return checked;
}

static void no_conflict_rules_out_a_known_layout(void **state)
{
    size_t checked = 0;

    for (uint64_t round = 0, seed = 1; round < 20 * WITH_ANY; round++) {
        struct spw_buffers buffers = {0};
        struct spw_conflict conflict = {0};
        struct spw_trail trail = {0};
        struct spw_meter meter = {0};
        struct spw_problem whole;

        case_tile(&problem, &seed, 10 + round % 31, 100, round % 3 ? round % WITH_ANY : 0);
        for (size_t i = 0; i < problem.count; i++)
            assert_ok(spw_buffers_add(&buffers, &problem.buffers[i]));
        assert_ok(spw_problem_init(&whole, &buffers));
        assert_ok(spw_trail_init(&trail, &whole, model_height(&problem), &meter));
        assert_ok(spw_conflict_init(&conflict, &trail));
        checked += blunder_about(&trail, &conflict, &seed);
        spw_conflict_free(&conflict);
        spw_trail_free(&trail);
        spw_problem_free(&whole);
        spw_buffers_free(&buffers);
    }
    assert_true(checked > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_conflict_rules_out_a_known_layout)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
