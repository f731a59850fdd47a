#include "support/faulty_disk.h"

#include <unistd.h>

#include "base/array.h"
#include "disk/engine.h"
#include "support/delay_line.h"
#include "support/test.h"

struct faulty_engine {
    struct spw_engine engine;
    struct spw_engine *real;
    struct delay_line *line;
    uint64_t seed;
    int fd;
    unsigned number;
};

struct disk_faults disk_faults;
static struct faulty_engine *latest, *running[32];

static bool is_spared(const struct faulty_engine *faulty)
{
    return disk_faults.spared >> faulty->number & 1;
}

static void read_garbled(struct spw_attempt *attempt)
{
    ssize_t moved =
        pread(attempt->fd, attempt->memory, attempt->size_bytes, (off_t)attempt->offset);

    if (moved > 0)
        attempt->memory[moved / 2] ^= 0x10;
    attempt->ended(attempt, moved < 0 ? -errno : moved);
}

static void deliver(void *context, void *item)
{
    struct faulty_engine *faulty = context;
    struct spw_attempt *attempt = item;
    int error = attempt->writes ? disk_faults.write_error : disk_faults.read_error;
    uint64_t sectors = attempt->size_bytes / SPW_SECTOR_BYTES;

    if (is_spared(faulty)) {
        faulty->real->submit(faulty->real, attempt);
        return;
    }
    if (disk_faults.stutters && !random_below(&faulty->seed, 4))
        error = random_below(&faulty->seed, 2) ? EAGAIN : EINTR;
    if (error || disk_faults.vanished) {
        attempt->ended(attempt, -error);
        return;
    }
    if (disk_faults.garbles && !attempt->writes) {
        read_garbled(attempt);
        return;
    }
    if (disk_faults.stutters && sectors && random_below(&faulty->seed, 2)) {
        attempt->size_bytes = (1 + random_below(&faulty->seed, sectors)) * SPW_SECTOR_BYTES;
        if (attempt->size_bytes < sectors * SPW_SECTOR_BYTES)
            attempt->sequel.iov_len = 0;
        disk_faults.stutter_count += attempt->size_bytes < sectors * SPW_SECTOR_BYTES;
    }
    faulty->real->submit(faulty->real, attempt);
}

static void submit(struct spw_engine *engine, struct spw_attempt *attempt)
{
    struct faulty_engine *faulty = SPW_CONTAINER(engine, struct faulty_engine, engine);

    delay_line_put(faulty->line, faulty, attempt);
}

static void stop(struct spw_engine *engine)
{
    struct faulty_engine *faulty = SPW_CONTAINER(engine, struct faulty_engine, engine);

    running[faulty->number] = NULL;
    delay_line_stop(faulty->line);
    faulty->real->stop(faulty->real);
    free(faulty);
}

static int stack_on(int status, const struct spw_engine_request *request,
                    struct spw_engine **engine)
{
    if (status)
        return status;
    latest = malloc(sizeof *latest);
    if (!latest)
        abort();
    *latest = (struct faulty_engine){
        .engine = {submit, stop, (*engine)->traits},
        .real = *engine,
        .line = delay_line_start(disk_faults.seed, disk_faults.max_delay_us, deliver),
        .seed = disk_faults.seed,
        .fd = request->fd,
    };
    while (running[latest->number])
        latest->number++;
    running[latest->number] = latest;
    *engine = &latest->engine;
    return 0;
}

__typeof__(spw_uring_start) __real_spw_uring_start;
__typeof__(spw_threads_start) __real_spw_threads_start;

int __wrap_spw_uring_start(const struct spw_engine_request *request,
                           struct spw_fallbacks *fallbacks, struct spw_engine **engine)
{
    return stack_on(__real_spw_uring_start(request, fallbacks, engine), request, engine);
}

int __wrap_spw_threads_start(const struct spw_engine_request *request, struct spw_engine **engine)
{
    return stack_on(__real_spw_threads_start(request, engine), request, engine);
}

void disk_stall(bool stalled)
{
    for (size_t i = 0; i < SPW_COUNT(running); i++)
        if (running[i])
            delay_line_hold(running[i]->line, stalled && !is_spared(running[i]));
}

void disk_flip_bit(uint64_t offset)
{
    _Alignas(SPW_SECTOR_BYTES) char sector[SPW_SECTOR_BYTES];
    off_t start = (off_t)spw_round_down(offset, SPW_SECTOR_BYTES);

    assert_int_equal(pread(latest->fd, sector, sizeof sector, start), sizeof sector);
    sector[offset % SPW_SECTOR_BYTES] ^= 0x10;
    assert_int_equal(pwrite(latest->fd, sector, sizeof sector, start), sizeof sector);
}
