/* The range allocator and the tree under it, against plain arrays. */
#include "base/ranges.h"
#include "support/test.h"

enum { UNITS = 300 };

static void tree_agrees_with_an_array(void **state)
{
    struct spw_node nodes[UNITS];
    bool present[UNITS] = {false};
    struct spw_tree tree = {0};
    uint64_t seed = 1;

    for (int round = 0; round < 50000; round++) {
        uint64_t index = random_below(&seed, UNITS), key = random_below(&seed, UNITS / 3 + 2);
        struct spw_node *ceiling = NULL, *floor = NULL, *next = NULL;

        if (present[index])
            spw_tree_remove(&tree, &nodes[index]);
        else
            spw_tree_insert(&tree, &nodes[index], index / 3, index % 3);
        present[index] = !present[index];
        for (size_t i = 0; i < UNITS; i++) {
            if (present[i] && i / 3 >= key && !ceiling)
                ceiling = &nodes[i];
            if (present[i] && i / 3 <= key)
                floor = &nodes[i];
            if (present[i] && i > index && !next)
                next = &nodes[i];
        }
        assert_ptr_equal(spw_tree_ceiling(&tree, key), ceiling);
        assert_ptr_equal(spw_tree_floor(&tree, key), floor);
        if (present[index])
            assert_ptr_equal(spw_tree_next(&tree, &nodes[index]), next);
    }
}

enum { MOST_PIECES = 600, MOST_TAKEN = 200, SPANS = 4, ALIGNED_TRIES = 32 };

struct piece {
    uint64_t offset, size;
    unsigned span;
    bool is_taken;
};

/* Every range, by offset. */
static struct piece pieces[MOST_PIECES];
static size_t piece_count;
static struct spw_ranges ranges;

static void insert_piece(size_t index, struct piece piece)
{
    memmove(&pieces[index + 1], &pieces[index], (piece_count++ - index) * sizeof piece);
    pieces[index] = piece;
}

static void merge_with_next(size_t index)
{
    struct piece *piece = &pieces[index];

    if (index + 1 >= piece_count || piece->is_taken || piece[1].is_taken ||
        piece->span != piece[1].span)
        return;
    piece->size += piece[1].size;
    memmove(piece + 1, piece + 2, (--piece_count - index - 1) * sizeof *piece);
}

static bool holds(const struct piece *piece, uint64_t size, uint64_t alignment)
{
    return piece->size >= size && -piece->offset % alignment <= piece->size - size;
}

/* The lowest of the smallest free pieces that hold it, or NULL. */
static struct piece *best_fit(uint64_t size, uint64_t alignment)
{
    struct piece *best = NULL;

    for (struct piece *piece = pieces; piece < pieces + piece_count; piece++)
        if (!piece->is_taken && holds(piece, size, alignment) &&
            (!best || piece->size < best->size))
            best = piece;
    return best;
}

/* What spw_ranges_fit() settles for once that many have missed the alignment. */
static struct piece *expected_fit(uint64_t size, uint64_t alignment)
{
    struct piece *best = best_fit(size, alignment), *roomy = best_fit(size + alignment - 1, 1);
    unsigned miss_count = 0;

    for (struct piece *piece = pieces; best && piece < pieces + piece_count; piece++)
        miss_count += !piece->is_taken && piece->size >= size &&
                      (piece->size < best->size || (piece->size == best->size && piece < best));
    return miss_count >= ALIGNED_TRIES && roomy ? roomy : best;
}

static void take(uint64_t size, uint64_t alignment, uint64_t *seed)
{
    struct piece *piece = expected_fit(size, alignment);
    struct spw_range *range = spw_ranges_fit(&ranges, size, alignment);

    assert_int_equal(range != NULL, piece != NULL);
    if (!piece || !range)
        return;
    assert_int_equal(spw_range_offset(range), piece->offset);

    struct piece whole = *piece;
    uint64_t offset = spw_align_up(whole.offset, alignment), end = whole.offset + whole.size;
    if (alignment == 1 && random_below(seed, 2)) {
        assert_ok(spw_ranges_take(&ranges, size, &offset));
        assert_int_equal(offset, whole.offset);
    } else {
        offset += random_below(seed, 4) ? 0 : random_below(seed, end - size - offset + 1);
        range = spw_ranges_carve(&ranges, range, offset, size);
        assert_ptr_equal(spw_ranges_find(&ranges, offset), range);
    }

    size_t index = piece - pieces;
    *piece = (struct piece){offset, size, whole.span, true};
    if (offset + size < end)
        insert_piece(index + 1,
                     (struct piece){offset + size, end - offset - size, whole.span, false});
    if (offset > whole.offset)
        insert_piece(index, (struct piece){whole.offset, offset - whole.offset, whole.span, false});
}

static void give(size_t index)
{
    struct spw_range *range = spw_ranges_find(&ranges, pieces[index].offset);

    assert_int_equal(range != NULL, pieces[index].is_taken);
    if (!range)
        return;
    spw_ranges_give(&ranges, range);
    pieces[index].is_taken = false;
    merge_with_next(index);
    if (index)
        merge_with_next(index - 1);
}

static void compare_spans(struct spw_range *const *spans)
{
    const struct piece *piece = pieces;

    for (unsigned span = 0; span < SPANS; span++) {
        for (const struct spw_range *range = spans[span]; range; range = range->after, piece++) {
            assert_true(piece->span == span && piece->is_taken == range->is_taken);
            assert_int_equal(spw_range_offset(range), piece->offset);
            assert_int_equal(spw_range_bytes(range), piece->size);
        }
    }
    assert_int_equal(piece - pieces, piece_count);
}

static void compare_free_order(void)
{
    uint64_t size = 0, offset = 0, count = 0;

    for (struct spw_range *range = spw_ranges_fit(&ranges, 1, 1); range;
         range = spw_ranges_next_free(&ranges, range), count++) {
        assert_false(range->is_taken);
        assert_true(spw_range_bytes(range) > size ||
                    (spw_range_bytes(range) == size && spw_range_offset(range) > offset));
        size = spw_range_bytes(range);
        offset = spw_range_offset(range);
    }
    assert_int_equal(count, piece_count - ranges.taken_count);
    assert_int_equal(spw_ranges_largest(&ranges), size);
}

/* The spans touch, yet must not merge. Sizes and alignments are up to 2^bits. */
static void run_model(uint64_t span_size, unsigned bits)
{
    struct spw_range *spans[SPANS];
    uint64_t seed = bits;

    assert_ok(spw_ranges_init(&ranges, 0));
    for (piece_count = 0; piece_count < SPANS; piece_count++) {
        pieces[piece_count] =
            (struct piece){3 + piece_count * span_size, span_size, piece_count, false};
        spans[piece_count] = spw_ranges_add_span(&ranges, pieces[piece_count].offset, span_size);
    }
    for (int round = 0; round < 12000; round++) {
        uint64_t size = 1 + random_below(&seed, UINT64_C(2) << random_below(&seed, bits));
        uint64_t alignment = random_below(&seed, 2) ? 1 : UINT64_C(2) << random_below(&seed, bits);

        if (ranges.taken_count < MOST_TAKEN && random_below(&seed, 8) < (round / 2000 % 2 ? 2 : 5))
            take(size, alignment, &seed);
        else
            give(random_below(&seed, piece_count));
        if (round % 16 == 0) {
            compare_spans(spans);
            compare_free_order();
        }
    }
    while (ranges.taken_count)
        give(random_below(&seed, piece_count));
    compare_spans(spans);
    for (unsigned span = 0; span < SPANS; span++) {
        assert_int_equal(spw_ranges_largest(&ranges), span_size);
        spw_ranges_remove_span(&ranges, spans[span]);
    }
    assert_int_equal(spw_ranges_largest(&ranges), 0);
    assert_null(spw_ranges_fit(&ranges, 1, 1));
    spw_ranges_free(&ranges);
}

static void ranges_agree_with_a_list(void **state)
{
    run_model(UNITS, 5);
    run_model(20000, 12);
    run_model(SPW_GIB + 1, 30);
    run_model((UINT64_C(1) << 62) - 1, 62);
}

static void a_search_for_alignment_is_bounded_but_misses_nothing(void **state)
{
    const uint64_t near_misses = 2 * ALIGNED_TRIES, exact = 1000 * 64, roomy = 2000 * 64 + 1;

    assert_ok(spw_ranges_init(&ranges, 0));
    for (uint64_t i = 0; i < near_misses; i++)
        assert_non_null(spw_ranges_add_span(&ranges, i * 64 + 1, 10));
    assert_null(spw_ranges_fit(&ranges, 10, 64));
    assert_non_null(spw_ranges_add_span(&ranges, exact, 10));
    assert_int_equal(spw_range_offset(spw_ranges_fit(&ranges, 10, 64)), exact);
    assert_non_null(spw_ranges_add_span(&ranges, roomy, 73));
    assert_int_equal(spw_range_offset(spw_ranges_fit(&ranges, 10, 64)), roomy);
    spw_ranges_free(&ranges);
}

static void a_range_may_be_as_large_as_a_number(void **state)
{
    uint64_t offset;

    assert_ok(spw_ranges_init(&ranges, UINT64_MAX));
    assert_ok(spw_ranges_take(&ranges, UINT64_MAX, &offset));
    assert_int_equal(spw_ranges_largest(&ranges), 0);
    spw_ranges_give(&ranges, spw_ranges_find(&ranges, offset));
    assert_ok(spw_ranges_take(&ranges, 1, &offset));
    assert_int_equal(spw_ranges_largest(&ranges), UINT64_MAX - 1);
    assert_null(spw_ranges_fit(&ranges, UINT64_MAX, 1));
    assert_null(spw_ranges_fit(&ranges, UINT64_C(1) << 63, UINT64_C(1) << 63));
    assert_non_null(spw_ranges_fit(&ranges, INT64_MAX, UINT64_C(1) << 63));
    spw_ranges_free(&ranges);
}

/* Far more than a bin's list may hold, entering in no order, and some after it was sorted. */
static void many_holes_of_one_size_are_filled_from_the_lowest(void **state)
{
    enum { HOLES = 101 };
    uint64_t offset;

    assert_ok(spw_ranges_init(&ranges, 2 * HOLES));
    for (uint64_t i = 0; i < 2 * HOLES; i++)
        assert_ok(spw_ranges_take(&ranges, 1, &offset));
    for (uint64_t i = 0; i < HOLES; i++)
        spw_ranges_give(&ranges, spw_ranges_find(&ranges, i * 37 % HOLES * 2));
    for (uint64_t i = 0; i < 2 * HOLES; i++) {
        assert_ok(spw_ranges_take(&ranges, 1, &offset));
        assert_int_equal(offset, i / 2 * 2);
        if (i % 2 == 0)
            spw_ranges_give(&ranges, spw_ranges_find(&ranges, offset));
    }
    assert_int_equal(spw_ranges_largest(&ranges), 0);
    spw_ranges_free(&ranges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tree_agrees_with_an_array),
        cmocka_unit_test(ranges_agree_with_a_list),
        cmocka_unit_test(a_search_for_alignment_is_bounded_but_misses_nothing),
        cmocka_unit_test(a_range_may_be_as_large_as_a_number),
        cmocka_unit_test(many_holes_of_one_size_are_filled_from_the_lowest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
