/* Each block that ends submits the next from its callback, so the caller's thread only sleeps. */
#include "swap/trial.h"

#include <stdlib.h>

#include "base/thread.h"

/* A check of part of the target looks at so many stretches of it. */
enum { CHECKED_STRETCHES = 4 };

/* Stands for the origin of a slot that a block is on its way to. */
#define ARRIVING UINT32_MAX

struct flight {
    struct spw_transfer transfer;
    struct stream *stream;
    uint32_t source_slot, target_slot;
    uint64_t submitted_ns;
};

/* The blocks of one direction. */
struct stream {
    struct race *race;
    enum swap_path path;
    struct spw_endpoint source, target;
    uint32_t source_slots, target_slots, next_source, next_target;
    uint32_t *origins; /* by slot of the target: the slot of the source that it got last */
    struct flight *flights;
    unsigned flight_count;
    uint64_t block_count; /* that were started */
    uint64_t ended_ns;
    struct latencies latencies;
};

struct race {
    struct swap_rig *rig;
    const struct trial *trial;
    struct stream streams[2];
    size_t stream_count;

    pthread_mutex_t lock;
    pthread_cond_t landed;
    uint64_t started_ns, deadline_ns, most_blocks;
    unsigned flying_count;
    bool is_over;
    const struct spw_transfer *failure;
};

static struct spw_endpoint slot_in(struct spw_endpoint area, uint64_t slot, uint64_t block_bytes)
{
    uint64_t *checksums = area.checksums;

    area = spw_endpoint_at(area, slot * rig_slot_bytes(block_bytes));
    if (checksums)
        area.checksums = checksums + slot * spw_divide_up(block_bytes, SPW_IO_UNIT_BYTES);
    return area;
}

static uint32_t advance(uint32_t *slot, uint32_t count)
{
    uint32_t taken = *slot;

    *slot = taken + 1 == count ? 0 : taken + 1;
    return taken;
}

/* Makes the flight the stream's next block. Needs the lock. */
static void load(struct flight *flight, uint64_t now_ns)
{
    struct stream *stream = flight->stream;
    struct race *race = stream->race;
    uint64_t block_bytes = race->trial->block_bytes;

    flight->source_slot = advance(&stream->next_source, stream->source_slots);
    do
        flight->target_slot = advance(&stream->next_target, stream->target_slots);
    while (stream->origins[flight->target_slot] == ARRIVING);
    stream->origins[flight->target_slot] = ARRIVING;
    flight->submitted_ns = now_ns;
    flight->transfer.from = slot_in(stream->source, flight->source_slot, block_bytes);
    flight->transfer.to = slot_in(stream->target, flight->target_slot, block_bytes);
    flight->transfer.turn = stream->block_count++;
    race->is_over |= stream->block_count == race->most_blocks;
}

static void land(struct spw_transfer *transfer)
{
    struct flight *flight = SPW_CONTAINER(transfer, struct flight, transfer);
    struct stream *stream = flight->stream;
    struct race *race = stream->race;

    pthread_mutex_lock(&race->lock);
    uint64_t now_ns = stream->ended_ns = spw_now_ns();
    latencies_add(&stream->latencies, now_ns - flight->submitted_ns);
    stream->origins[flight->target_slot] = flight->source_slot;
    if (transfer->status && !race->failure)
        race->failure = transfer;
    race->is_over |= transfer->status || now_ns >= race->deadline_ns;

    bool goes_on = !race->is_over;
    if (goes_on)
        load(flight, now_ns);
    else if (!--race->flying_count)
        pthread_cond_signal(&race->landed);
    pthread_mutex_unlock(&race->lock);
    if (goes_on)
        spw_mover_submit(race->rig->manager->mover, transfer);
}

/* Blocks of several chunks get one more, so that the queue stays full while one drains. */
uint64_t trial_in_flight(const struct trial *trial, struct spw_chunking chunking)
{
    if (trial->in_flight)
        return trial->in_flight;
    if (!path_touches(trial->path, SPW_TIER_DISK))
        chunking = spw_device_chunking;

    uint64_t chunk_count = spw_divide_up(trial->block_bytes, chunking.chunk_bytes);
    uint64_t weight_bytes = spw_max(trial->block_bytes, chunking.chunk_bytes / SPW_SMALL_CHUNKS);
    return spw_min(spw_divide_up(chunking.depth * chunking.chunk_bytes, weight_bytes),
                   spw_most_requests(chunking.depth)) +
           (chunk_count > 1);
}

static uint64_t wanted_in_flight(const struct race *race)
{
    return spw_min(trial_in_flight(race->trial, race->rig->manager->chunking), race->most_blocks);
}

static uint32_t slots_in(const struct race *race, enum spw_tier tier)
{
    return (uint32_t)spw_min(race->rig->area_bytes[tier] / rig_slot_bytes(race->trial->block_bytes),
                             ARRIVING);
}

static int open_stream(struct race *race, enum swap_path path, struct stream *stream)
{
    struct swap_rig *rig = race->rig;
    uint64_t block_bytes = race->trial->block_bytes;
    int status = rig_prepare(rig, path, block_bytes);
    if (status)
        return status;

    stream->race = race;
    stream->path = path;
    stream->source = rig->areas[path_source(path)][RIG_SOURCE].start;
    stream->target = rig->areas[path_target(path)][RIG_TARGET].start;
    stream->source_slots = slots_in(race, path_source(path));
    stream->target_slots = slots_in(race, path_target(path));
    /* So that what an earlier trial left in the target does not pass for this one's work. */
    stream->next_source = (uint32_t)(rig->trial_count % stream->source_slots);
    stream->flight_count = (unsigned)spw_min(wanted_in_flight(race), stream->target_slots);
    stream->origins = spw_allocate(stream->target_slots, sizeof *stream->origins);
    stream->flights = spw_allocate(stream->flight_count, sizeof *stream->flights);
    if (!stream->origins || !stream->flights)
        return -ENOMEM;
    if (stream->source.tier == SPW_TIER_DISK)
        stream->source.checksums = rig->source_checksums;
    if (stream->target.tier != SPW_TIER_DISK || !rig->manager->settings.disk_checksums)
        return 0;
    stream->target.checksums = spw_allocate(
        stream->target_slots * spw_divide_up(block_bytes, SPW_IO_UNIT_BYTES), sizeof(uint64_t));
    return stream->target.checksums ? 0 : -ENOMEM;
}

static void close_stream(struct stream *stream)
{
    free(stream->origins);
    free(stream->flights);
    free(stream->target.checksums);
}

static int run_race(struct race *race)
{
    struct spw_mover *mover = race->rig->manager->mover;

    pthread_mutex_lock(&race->lock);
    race->started_ns = spw_now_ns();
    race->deadline_ns = race->trial->time_ns ? spw_deadline(race->trial->time_ns) : SPW_FOREVER;
    for (struct stream *stream = race->streams; stream < race->streams + race->stream_count;
         stream++)
        for (struct flight *flight = stream->flights;
             flight < stream->flights + stream->flight_count; flight++) {
            flight->stream = stream;
            flight->transfer.size_bytes = race->trial->block_bytes;
            flight->transfer.done = land;
            load(flight, spw_now_ns());
            race->flying_count++;
            spw_mover_submit(mover, &flight->transfer);
        }
    while (race->flying_count)
        pthread_cond_wait(&race->landed, &race->lock);
    pthread_mutex_unlock(&race->lock);
    return race->failure ? spw_mover_explain(mover, race->failure, "test data") : 0;
}

static int check_stream(const struct race *race, const struct stream *stream)
{
    const struct trial *trial = race->trial;
    uint64_t used = spw_min(stream->block_count, stream->target_slots);
    uint64_t length = spw_divide_up(trial->checked_bytes, CHECKED_STRETCHES * trial->block_bytes);
    int status = 0;

    if (!length || length * CHECKED_STRETCHES >= used)
        return rig_check(race->rig, stream->path, trial->block_bytes, 0, used, stream->origins);
    for (uint64_t i = 0; !status && i < CHECKED_STRETCHES; i++)
        status = rig_check(race->rig, stream->path, trial->block_bytes,
                           (used - length) * i / (CHECKED_STRETCHES - 1), length, stream->origins);
    return status;
}

/* The host's target goes first, as checking any other overwrites it. */
static int check_race(const struct race *race)
{
    size_t first = race->stream_count > 1 && race->streams[1].target.tier == SPW_TIER_HOST;
    int status = check_stream(race, &race->streams[first]);

    return status || race->stream_count == 1 ? status : check_stream(race, &race->streams[!first]);
}

static struct trial_figures figures_of(const struct race *race, const struct stream *stream)
{
    struct trial_figures figures = trial_figures_of(&stream->latencies, race->trial->block_bytes,
                                                    spw_excess(stream->ended_ns, race->started_ns));

    figures.in_flight = stream->flight_count;
    figures.is_cramped = stream->flight_count && stream->flight_count < wanted_in_flight(race);
    return figures;
}

static int measure(struct race *race, struct trial_result *result)
{
    uint64_t cpu_before_ns = trial_cpu_ns();
    int status = run_race(race);
    uint64_t cpu_ns = trial_cpu_ns() - cpu_before_ns;
    if (status)
        return status;

    result->forth = figures_of(race, &race->streams[0]);
    result->back = figures_of(race, &race->streams[1]);
    result->cpu_s_per_gb =
        (double)cpu_ns / (double)(result->forth.moved_bytes + result->back.moved_bytes);
    return check_race(race);
}

int trial_run(struct swap_rig *rig, const struct trial *trial, struct trial_result *result)
{
    if (!trial->block_bytes || (!trial->total_bytes && !trial->time_ns))
        return spw_fail(-EINVAL, "a trial needs a block size, and a total or a time");
    struct race *race = spw_allocate(1, sizeof *race);
    if (!race)
        return -ENOMEM;

    race->rig = rig;
    race->trial = trial;
    race->stream_count = trial->both_ways ? 2 : 1;
    race->most_blocks =
        trial->total_bytes ? spw_divide_up(trial->total_bytes, trial->block_bytes) : UINT64_MAX;
    pthread_mutex_init(&race->lock, NULL);
    pthread_cond_init(&race->landed, NULL);
    int status = open_stream(race, trial->path, &race->streams[0]);
    if (!status && trial->both_ways)
        status = open_stream(race, path_opposite(trial->path), &race->streams[1]);
    if (!status)
        status = measure(race, result);
    rig->trial_count++;
    for (size_t i = 0; i < race->stream_count; i++)
        close_stream(&race->streams[i]);
    pthread_cond_destroy(&race->landed);
    pthread_mutex_destroy(&race->lock);
    free(race);
    return status;
}

struct trial_figures trial_figures_of(const struct latencies *latencies, uint64_t block_bytes,
                                      uint64_t elapsed_ns)
{
    uint64_t moved_bytes = latencies->count * block_bytes;

    return (struct trial_figures){
        .moved_bytes = moved_bytes,
        .elapsed_ns = elapsed_ns,
        .bytes_per_s = (uint64_t)((double)moved_bytes * 1e9 / (double)spw_max(elapsed_ns, 1)),
        .p50_ns = latencies_percentile(latencies, 50),
        .p99_ns = latencies_percentile(latencies, 99),
    };
}

uint64_t trial_cpu_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * SPW_NS_PER_S + (uint64_t)time.tv_nsec;
}
