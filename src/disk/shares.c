#include "disk/shares.h"

#include <semaphore.h>
#include <sys/mman.h>

#include "base/direct_buffer.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "disk/io.h"
#include "spillway.h"

enum { REQUEST_COUNT = 32, READ_ROUNDS = 3, FULL_SHARE = 16 };
#define SAMPLE_BYTES (REQUEST_COUNT * SPW_MIB)

/* Equal drives differ by this much in so short a race, and unequal shares would only slow them. */
#define NOISE 0.2

struct request {
    struct spw_disk_io io;
    sem_t *done;
    int status;
};

struct runner {
    struct spw_disk alone; /* a tier of this drive only */
    uint64_t request_bytes;
    double bytes_per_s;
};

uint64_t spw_share_for(double bytes_per_s, double fastest_bytes_per_s)
{
    if (bytes_per_s >= (1 - NOISE) * fastest_bytes_per_s)
        return FULL_SHARE;
    return spw_max((uint64_t)(FULL_SHARE * bytes_per_s / fastest_bytes_per_s + 0.5), 1);
}

static void request_done(struct spw_disk_io *io, int status)
{
    struct request *request = SPW_CONTAINER(io, struct request, io);

    request->status = status;
    sem_post(request->done);
}

static int run_lap(struct runner *runner, bool writes, char *sample)
{
    struct request requests[REQUEST_COUNT];
    uint64_t start_ns = spw_now_ns(), size_bytes = runner->request_bytes;
    sem_t done;

    sem_init(&done, 0, 0);
    for (size_t i = 0; i < REQUEST_COUNT; i++) {
        requests[i] = (struct request){
            {writes, sample + i * size_bytes, i * size_bytes, size_bytes, .done = request_done},
            .done = &done};
        spw_disk_submit(&runner->alone, &requests[i].io);
    }
    for (size_t left = REQUEST_COUNT; left;)
        left -= !sem_wait(&done);
    sem_destroy(&done);

    double bytes_per_s =
        (double)(REQUEST_COUNT * size_bytes) * 1e9 / (double)(spw_now_ns() - start_ns + 1);
    if (!writes && bytes_per_s > runner->bytes_per_s)
        runner->bytes_per_s = bytes_per_s;
    for (size_t i = 0; i < REQUEST_COUNT; i++)
        if (requests[i].status)
            return spw_disk_explain(&requests[i].io.fault, "a sample for disk.shares");
    return 0;
}

/* Reads decide, since weights are written once. What was never written is read without a drive. */
static int race(struct runner *runners, size_t count, char *sample)
{
    int status = 0;

    for (size_t i = 0; !status && i < count; i++) {
        status = spw_disk_grow(&runners[i].alone, REQUEST_COUNT * runners[i].request_bytes);
        if (!status)
            status = run_lap(&runners[i], true, sample);
    }
    for (size_t lap = 0; !status && lap < READ_ROUNDS * count; lap++)
        status = run_lap(&runners[lap % count], false, sample);
    return status;
}

/* The same for every drive, or 0 if there is no call or no room for a race. */
static uint64_t choose_request_bytes(const struct spw_stripes *stripes)
{
    uint64_t sample_bytes = spw_min(SAMPLE_BYTES, stripes->size_bytes / stripes->drive_count);
    bool are_alike = true;

    for (size_t i = 0; i < stripes->drive_count; i++) {
        are_alike &= stripes->drives[i].device == stripes->drives[0].device;
        sample_bytes = spw_min(sample_bytes, spw_spill_file_capacity(&stripes->drives[i].file) / 2);
    }
    return are_alike ? 0 : spw_round_down(sample_bytes / REQUEST_COUNT, SPW_SECTOR_BYTES);
}

static uint64_t *map_sample(void)
{
    uint64_t *sample = spw_direct_buffer_map(SAMPLE_BYTES);
    if (!sample)
        return NULL;

    madvise(sample, SAMPLE_BYTES, MADV_HUGEPAGE);
    for (size_t i = 0; i < SAMPLE_BYTES / sizeof *sample; i++)
        sample[i] = spw_mix(i); /* some drives compress */
    return sample;
}

int spw_measure_shares(struct spw_disk *disk)
{
    struct spw_drive *drives = disk->stripes.drives;
    size_t count = disk->stripes.drive_count;
    uint64_t request_bytes = choose_request_bytes(&disk->stripes);
    struct runner runners[SPW_MAX_LIST_ITEMS];
    double fastest_bytes_per_s = 0;

    if (!request_bytes)
        return 0;
    void *sample = map_sample();
    if (!sample)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        runners[i] = (struct runner){
            {{&drives[i], 1, .deal_lock = PTHREAD_MUTEX_INITIALIZER}, disk->fallbacks},
            .request_bytes = request_bytes};
    int status = race(runners, count, sample);
    spw_direct_buffer_unmap(sample, SAMPLE_BYTES);

    for (size_t i = 0; i < count; i++)
        if (runners[i].bytes_per_s > fastest_bytes_per_s)
            fastest_bytes_per_s = runners[i].bytes_per_s;
    for (size_t i = 0; i < count; i++) {
        drives[i].share = spw_share_for(runners[i].bytes_per_s, fastest_bytes_per_s);
        drives[i].read_bytes = drives[i].written_bytes = 0;
        spw_spill_file_shrink(&drives[i].file, 0);
    }
    return status;
}
