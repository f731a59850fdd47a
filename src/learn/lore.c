#include "learn/lore.h"

#include <stdlib.h>
#include <string.h>

#include "learn/timeline.h"

/* A size that grows this often, each time within a few iterations, is given room to go on. */
enum { CREEPING_GROWTHS = 4, CREEPING_GAP = 16 };

void spw_lore_free(struct spw_lore *lore)
{
    free(lore->lives.items);
    free(lore->keys.items);
    free(lore->recording.births.items);
    free(lore->recording.mentions.items);
    free(lore->recorded_lives.items);
    free(lore->episode_lives.items);
}

int spw_lore_cover(struct spw_lore *lore, size_t key_count)
{
    if (!SPW_ARRAY_RESERVE(&lore->keys, spw_excess(key_count, lore->keys.count) + 1))
        return -ENOMEM;
    while (lore->keys.count < key_count)
        lore->keys.items[lore->keys.count++] = (struct spw_key_lore){SPW_NONE, SPW_NONE, 0};
    return 0;
}

/* The key's next life in this episode. There is room for a new one. */
static uint32_t next_life(struct spw_lore *lore, uint32_t tensor)
{
    struct spw_key_lore *key = &lore->keys.items[tensor];
    uint32_t *link =
        key->cursor == SPW_NONE ? &key->first_life : &lore->lives.items[key->cursor].next;

    if (*link == SPW_NONE) {
        *link = (uint32_t)lore->lives.count++;
        lore->lives.items[*link] = (struct spw_life){
            .tensor = tensor, .next = SPW_NONE, .first = SPW_NONE, .last = SPW_NONE};
    }
    return key->cursor = *link;
}

static int identify_lives(struct spw_lore *lore, const struct spw_episode *episode)
{
    const struct spw_birth *births = episode->births.items;
    size_t count = episode->births.count;

    if (!SPW_ARRAY_RESERVE(&lore->episode_lives, count + 1) ||
        !SPW_ARRAY_RESERVE(&lore->lives, count + 1))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        lore->episode_lives.items[i] =
            births[i].is_unmanaged ? SPW_NONE : next_life(lore, births[i].tensor);
    for (size_t i = 0; i < count; i++)
        lore->keys.items[births[i].tensor].cursor = SPW_NONE;
    return 0;
}

static void grow(struct spw_lore *lore, struct spw_life *life, uint64_t size_bytes,
                 uint64_t iteration)
{
    bool needs_room = size_bytes > spw_align_up(life->size_bytes, SPW_MIN_ALIGNMENT);

    if (needs_room) {
        bool is_soon = life->size_bytes && iteration <= life->grew_at + CREEPING_GAP;

        life->growths = is_soon ? (uint8_t)spw_min(life->growths + 1u, CREEPING_GROWTHS) : 0;
        life->grew_at = iteration;
        lore->version++;
        if (life->growths == CREEPING_GROWTHS)
            size_bytes += size_bytes / 8;
    }
    life->size_bytes = size_bytes;
}

static void catch_up(struct spw_life *life, uint64_t filled_at)
{
    if (filled_at <= life->filled_at)
        return;
    life->filled_at = filled_at;
    life->peak_bytes = 0;
}

static void study_birth(struct spw_lore *lore, const struct spw_lesson *lesson,
                        const struct spw_birth *birth, bool is_review, struct spw_life *life)
{
    bool outlasts = birth->outlasts || (life->outlasts && !is_review);

    catch_up(life, lesson->all_filled_at);
    if (birth->size_bytes > spw_filling_bytes(life->size_bytes))
        catch_up(life, lesson->iteration);
    else
        life->peak_bytes = spw_max(life->peak_bytes, birth->size_bytes);
    if (birth->size_bytes > life->size_bytes)
        grow(lore, life, birth->size_bytes, lesson->iteration);

    if (birth->alignment_bits > life->alignment_bits || outlasts != life->outlasts)
        lore->version++;
    life->alignment_bits = (uint8_t)spw_max(life->alignment_bits, birth->alignment_bits);
    life->outlasts = outlasts;
    if (outlasts)
        life->first = life->last = SPW_NONE;
}

/* Those that fall due close together shrink together, so that each does not cost a plan. */
static void shrink(struct spw_lore *lore, const struct spw_lesson *lesson)
{
    uint64_t next_due_at = lesson->iteration + lore->shrink_after, version = lore->version;

    for (size_t i = 0; i < lore->lives.count; i++) {
        struct spw_life *life = &lore->lives.items[i];

        catch_up(life, lesson->all_filled_at);
        if (life->size_bytes && lesson->iteration >= life->filled_at + lore->shrink_after) {
            life->size_bytes = life->peak_bytes;
            if (!life->size_bytes)
                life->first = life->last = SPW_NONE;
            catch_up(life, lesson->iteration);
            lore->version++;
        }
        if (life->size_bytes)
            next_due_at = spw_min(next_due_at, life->filled_at + lore->shrink_after);
    }
    uint64_t pause = lore->version == version ? 0 : lore->shrink_after / 8;
    lore->shrink_at = spw_max(next_due_at, lesson->iteration + pause);
}

static int record(struct spw_lore *lore, const struct spw_episode *episode)
{
    struct spw_episode *kept = &lore->recording;
    size_t birth_count = episode->births.count, mention_count = episode->mentions.count;

    if (!SPW_ARRAY_RESERVE(&kept->births, spw_excess(birth_count + 1, kept->births.count)) ||
        !SPW_ARRAY_RESERVE(&kept->mentions, spw_excess(mention_count + 1, kept->mentions.count)) ||
        !SPW_ARRAY_RESERVE(&lore->recorded_lives, birth_count + 1))
        return -ENOMEM;
    for (size_t i = 0; i < birth_count; i++) {
        kept->births.items[i] = episode->births.items[i];
        lore->recorded_lives.items[i] = lore->episode_lives.items[i];
    }
    for (size_t i = 0; i < mention_count; i++)
        kept->mentions.items[i] = episode->mentions.items[i];
    kept->births.count = birth_count;
    kept->mentions.count = mention_count;
    return 0;
}

/*
 * Merging only ever lengthens lives. So a run after each change there is a review, which takes one
 * episode at its word. If that proves too tight, the next review comes twice as late.
 */
static int study_order(struct spw_lore *lore, const struct spw_lesson *lesson, bool is_review)
{
    bool changed = false;
    int status = spw_timeline_merge(lore, lesson->episode, is_review, &changed);

    lore->version += changed;
    if (is_review) {
        lore->review_at = 0;
        lore->review_gap = changed ? spw_min(2 * lore->review_gap, UINT32_MAX) : 0;
    }
    return status;
}

int spw_lore_study(struct spw_lore *lore, const struct spw_lesson *lesson)
{
    const struct spw_episode *episode = lesson->episode;
    bool is_review = lore->review_at && lesson->iteration >= lore->review_at;
    size_t life_count = lore->lives.count;
    uint64_t version = lore->version;

    int status = identify_lives(lore, episode);
    if (status)
        return status;
    for (size_t i = 0; i < episode->births.count; i++)
        if (lore->episode_lives.items[i] != SPW_NONE && episode->births.items[i].size_bytes)
            study_birth(lore, lesson, &episode->births.items[i], is_review,
                        &lore->lives.items[lore->episode_lives.items[i]]);

    if (lesson->departed || is_review || lore->version != version ||
        !lore->recording.mentions.count) {
        status = study_order(lore, lesson, is_review);
        if (!status && (is_review || lore->lives.count > life_count ||
                        episode->mentions.count >= lore->recording.mentions.count))
            status = record(lore, episode);
    }
    if (lore->version != version && !is_review && !lore->review_at && lore->shrink_after) {
        lore->review_gap = spw_max(lore->review_gap, lore->shrink_after);
        lore->review_at = lesson->iteration + lore->review_gap;
    }
    if (lore->shrink_after && lesson->iteration >= lore->shrink_at)
        shrink(lore, lesson);
    return status;
}
