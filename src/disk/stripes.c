#include "disk/stripes.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

/* A stripe's former place. */
struct remnant {
    struct remnant *later;
    struct spw_drive *drive;
    uint64_t offset;
    bool is_superseded[]; /* by sector */
};

struct spw_stripe {
    struct spw_drive *drive;
    uint64_t offset;
    struct remnant *remnants; /* the earliest first */
};

void spw_stripes_free(struct spw_stripes *stripes)
{
    for (size_t i = 0; i < stripes->list.count; i++)
        for (struct remnant *later, *next = stripes->list.items[i].remnants; next; next = later) {
            later = next->later;
            free(next);
        }
    free(stripes->list.items);
}

static uint64_t stripe_length(const struct spw_stripes *stripes, size_t index)
{
    return spw_min(stripes->stripe_bytes, stripes->size_bytes - index * stripes->stripe_bytes);
}

/* How large each drive's file could become. 0 for a drive that should get no more. */
static void survey(const struct spw_stripes *stripes, uint64_t *capacities)
{
    for (size_t i = 0; i < stripes->drive_count; i++) {
        const struct spw_drive *drive = &stripes->drives[i];

        capacities[i] = drive->state == SPW_DRIVE_RETIRED
                            ? 0
                            : spw_min(drive->most_bytes, spw_spill_file_capacity(&drive->file));
    }
}

/* Smooth weighted round robin, among the drives with room. `drive_count` if none has. */
static size_t choose_drive(const struct spw_stripes *stripes, const uint64_t *capacities,
                           uint64_t size_bytes, struct spw_deal *deal)
{
    size_t best = stripes->drive_count;
    int64_t total = 0;

    for (size_t i = 0; i < stripes->drive_count; i++) {
        if (deal->used_bytes[i] + size_bytes > capacities[i])
            continue;
        total += (int64_t)stripes->drives[i].share;
        deal->credits[i] += (int64_t)stripes->drives[i].share;
        if (best == stripes->drive_count || deal->credits[i] > deal->credits[best])
            best = i;
    }
    if (best < stripes->drive_count)
        deal->credits[best] -= total;
    return best;
}

static size_t first_working_drive(const struct spw_stripes *stripes)
{
    size_t index = 0;

    while (stripes->drives[index].state == SPW_DRIVE_RETIRED)
        index++;
    return index;
}

/* What fits nowhere goes to some drive all the same: it may have room now, or else it says why. */
static struct spw_deal deal_out(const struct spw_stripes *stripes, const uint64_t *capacities,
                                size_t first, size_t count, struct spw_stripe *dealt)
{
    struct spw_deal deal = stripes->deal;

    for (size_t i = 0; i < count; i++) {
        uint64_t size_bytes = stripe_length(stripes, first + i);
        size_t drive = choose_drive(stripes, capacities, size_bytes, &deal);

        if (drive == stripes->drive_count)
            drive = first_working_drive(stripes);
        dealt[i] = (struct spw_stripe){&stripes->drives[drive], deal.used_bytes[drive], NULL};
        deal.used_bytes[drive] += size_bytes;
    }
    return deal;
}

/* Finds room for `count` stripes from `first` on. A drive that fails to grow is left out. */
static int provide(struct spw_stripes *stripes, size_t first, size_t count,
                   struct spw_stripe *dealt)
{
    uint64_t capacities[SPW_MAX_LIST_ITEMS];
    int status = 0;

    survey(stripes, capacities);
    for (size_t round = 0; round <= stripes->drive_count; round++) {
        struct spw_deal deal = deal_out(stripes, capacities, first, count, dealt);
        size_t drive = 0;

        while (
            drive < stripes->drive_count &&
            !(status = spw_spill_file_grow(&stripes->drives[drive].file, deal.used_bytes[drive])))
            drive++;
        if (!status) {
            stripes->deal = deal;
            return 0;
        }
        for (size_t i = 0; i < drive; i++)
            spw_spill_file_shrink(&stripes->drives[i].file, stripes->deal.used_bytes[i]);
        /* Drives that share a file system each counted all of its room. */
        if (deal.used_bytes[drive] > capacities[drive])
            break;
        capacities[drive] = 0;
    }
    return status;
}

/* The most that the working drives could still take. Those on one file system share its room. */
static uint64_t most_room(const struct spw_stripes *stripes)
{
    uint64_t apart_bytes = 0, shared_bytes = 0;

    for (size_t i = 0; i < stripes->drive_count; i++) {
        const struct spw_drive *drive = &stripes->drives[i];
        const struct spw_spill_file *file = &drive->file;
        uint64_t used_bytes = stripes->deal.used_bytes[i];
        bool is_counted = false;

        if (drive->state == SPW_DRIVE_RETIRED)
            continue;
        for (const struct spw_drive *other = stripes->drives; other < drive; other++)
            is_counted |= other->device == drive->device && other->state != SPW_DRIVE_RETIRED;
        apart_bytes += spw_excess(spw_spill_file_capacity(file), used_bytes);
        shared_bytes +=
            (file->raw_bytes ? file->raw_bytes
                             : file->size_bytes + (is_counted ? 0 : spw_spill_file_room(file))) -
            used_bytes;
    }
    return spw_min(apart_bytes, shared_bytes);
}

/*
 * Dealing out what cannot fit would take memory for every stripe, and fill the drives until it
 * failed. So one drive is asked for all of it: that says why not, unless room has just been made.
 */
static int check_room(struct spw_stripes *stripes, size_t count)
{
    uint64_t dealt_bytes = stripes->list.count * stripes->stripe_bytes;
    uint64_t size_bytes = spw_min(count * stripes->stripe_bytes, stripes->size_bytes - dealt_bytes);

    if (size_bytes <= most_room(stripes))
        return 0;
    size_t index = first_working_drive(stripes);
    struct spw_spill_file *file = &stripes->drives[index].file;
    int status = spw_spill_file_grow(file, stripes->deal.used_bytes[index] + size_bytes);
    spw_spill_file_shrink(file, stripes->deal.used_bytes[index]);
    return status;
}

static int append(struct spw_stripes *stripes, size_t count)
{
    int status = check_room(stripes, count);
    if (status)
        return status;

    pthread_mutex_lock(&stripes->lock);
    bool has_room = SPW_ARRAY_RESERVE(&stripes->list, count);
    pthread_mutex_unlock(&stripes->lock);
    if (!has_room)
        return -ENOMEM;

    size_t first = stripes->list.count;
    status = provide(stripes, first, count, &stripes->list.items[first]);
    pthread_mutex_lock(&stripes->lock);
    stripes->list.count += status ? 0 : count;
    pthread_mutex_unlock(&stripes->lock);
    return status;
}

int spw_stripes_grow(struct spw_stripes *stripes, uint64_t size_bytes)
{
    if (stripes->drive_count == 1)
        return spw_spill_file_grow(&stripes->drives->file, size_bytes);

    pthread_mutex_lock(&stripes->deal_lock);
    size_t count =
        spw_excess(spw_divide_up(size_bytes, stripes->stripe_bytes), stripes->list.count);
    int status = count ? append(stripes, count) : 0;
    pthread_mutex_unlock(&stripes->deal_lock);
    return status;
}

static const struct remnant *holder_of(const struct spw_stripe *stripe, uint64_t offset)
{
    const struct remnant *remnant = stripe->remnants;

    while (remnant && remnant->is_superseded[offset / SPW_SECTOR_BYTES])
        remnant = remnant->later;
    return remnant;
}

/* Cuts a strip that starts at `within` of its stripe down to the sectors in one place. */
static void find_in_remnants(const struct spw_stripe *stripe, uint64_t within,
                             struct spw_strip *strip)
{
    const struct remnant *holder = holder_of(stripe, within);
    uint64_t size_bytes = SPW_SECTOR_BYTES;

    while (size_bytes < strip->size_bytes && holder_of(stripe, within + size_bytes) == holder)
        size_bytes += SPW_SECTOR_BYTES;
    strip->size_bytes = size_bytes;
    if (holder)
        *strip = (struct spw_strip){holder->drive, holder->offset + within, size_bytes};
}

static struct spw_strip locate(struct spw_stripes *stripes, uint64_t offset, uint64_t size_bytes,
                               bool supersedes)
{
    if (stripes->drive_count == 1)
        return (struct spw_strip){stripes->drives, offset, size_bytes};

    uint64_t within = offset % stripes->stripe_bytes;
    pthread_mutex_lock(&stripes->lock);
    const struct spw_stripe *stripe = &stripes->list.items[offset / stripes->stripe_bytes];
    struct spw_strip strip = {stripe->drive, stripe->offset + within,
                              spw_min(size_bytes, stripes->stripe_bytes - within)};

    for (struct remnant *remnant = stripe->remnants; supersedes && remnant;
         remnant = remnant->later)
        memset(&remnant->is_superseded[within / SPW_SECTOR_BYTES], true,
               strip.size_bytes / SPW_SECTOR_BYTES);
    if (!supersedes && stripe->remnants)
        find_in_remnants(stripe, within, &strip);
    pthread_mutex_unlock(&stripes->lock);
    return strip;
}

struct spw_strip spw_stripes_to_read(struct spw_stripes *stripes, uint64_t offset,
                                     uint64_t size_bytes)
{
    return locate(stripes, offset, size_bytes, false);
}

struct spw_strip spw_stripes_to_write(struct spw_stripes *stripes, uint64_t offset,
                                      uint64_t size_bytes)
{
    return locate(stripes, offset, size_bytes, true);
}

struct spw_drive *spw_stripes_drive_at(struct spw_stripes *stripes, uint64_t offset)
{
    return locate(stripes, offset, 0, true).drive;
}

static void move(struct spw_stripes *stripes, size_t index)
{
    struct spw_stripe *stripe = &stripes->list.items[index], moved;
    struct remnant **last = &stripe->remnants;
    struct remnant *remnant =
        spw_allocate(1, sizeof *remnant + stripes->stripe_bytes / SPW_SECTOR_BYTES * sizeof(bool));

    if (!remnant || provide(stripes, index, 1, &moved)) {
        free(remnant);
        return;
    }
    remnant->drive = stripe->drive;
    remnant->offset = stripe->offset;
    pthread_mutex_lock(&stripes->lock);
    while (*last)
        last = &(*last)->later;
    *last = remnant;
    stripe->drive = moved.drive;
    stripe->offset = moved.offset;
    pthread_mutex_unlock(&stripes->lock);
}

bool spw_stripes_evacuate(struct spw_stripes *stripes, uint64_t offset, bool waits)
{
    if (spw_stripes_drive_at(stripes, offset)->state != SPW_DRIVE_RETIRED)
        return true;
    if ((waits ? pthread_mutex_lock : pthread_mutex_trylock)(&stripes->deal_lock))
        return false;
    if (spw_stripes_drive_at(stripes, offset)->state == SPW_DRIVE_RETIRED)
        move(stripes, offset / stripes->stripe_bytes);
    pthread_mutex_unlock(&stripes->deal_lock);
    return true;
}

bool spw_stripes_retire(struct spw_stripes *stripes, struct spw_drive *drive)
{
    bool has_heir = false;

    pthread_mutex_lock(&stripes->lock);
    for (size_t i = 0; i < stripes->drive_count; i++)
        has_heir |= &stripes->drives[i] != drive && stripes->drives[i].state != SPW_DRIVE_RETIRED;
    bool is_news = drive->state != SPW_DRIVE_RETIRED;
    if (is_news)
        drive->state = has_heir ? SPW_DRIVE_RETIRED : SPW_DRIVE_FAILING;
    pthread_mutex_unlock(&stripes->lock);
    return is_news && has_heir;
}
