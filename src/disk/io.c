#include "disk/io.h"

#include <string.h>

#include "base/numbers.h"
#include "disk/checksum.h"
#include "disk/landing.h"
#include "spillway.h"

/* How often in a row an attempt may be told to try again. */
enum { MAX_RETRIES = 1000 };

static bool has_landing(const struct spw_disk_io *io)
{
    return io->lent.bounce && !io->writes;
}

static struct spw_landing landing_of(const struct spw_disk_io *io)
{
    return spw_landing_of(io->memory, io->lent.bounce, io->offset, io->size_bytes);
}

/* Where the engine finds or leaves the byte at `offset`, unless there is a landing. */
static char *first_byte(const struct spw_disk_io *io)
{
    return io->lent.bounce ? io->lent.bounce + io->offset % SPW_SECTOR_BYTES : io->memory;
}

static int blame_block(struct spw_disk_io *io, uint64_t within)
{
    uint64_t offset = io->offset + within;

    io->fault =
        (struct spw_disk_fault){-EBADMSG, -EBADMSG, .lent = io->lent.file, .offset = offset};
    for (uint64_t end = spw_min(offset + SPW_IO_UNIT_BYTES, io->end);
         !io->lent.file && offset < end;) {
        struct spw_strip strip = spw_stripes_to_read(&io->disk->stripes, offset, end - offset);

        if (!io->fault.drive) {
            io->fault.drive = strip.drive;
            io->fault.offset = strip.drive->file.start_offset + strip.offset;
            strip.drive->errors++;
        } else if (strip.drive != io->fault.drive) {
            io->fault.neighbour = strip.drive;
        }
        offset += strip.size_bytes;
    }
    return -EBADMSG;
}

/* Whatever a read gave, that counts for nothing if the file has changed. */
static bool is_stale(struct spw_disk_io *io)
{
    const struct spw_lent_file *file = io->lent.file;

    if (!file || !spw_identity_check(&file->identity, file->fd))
        return false;
    io->fault = (struct spw_disk_fault){-ESTALE, -ESTALE, .lent = file, .offset = io->offset};
    return true;
}

/* Each block is hashed while moving it still has it in the CPU's cache. */
static int settle_landing(struct spw_disk_io *io)
{
    struct spw_landing landing = landing_of(io);

    for (uint64_t at = 0; at < io->size_bytes; at += SPW_IO_UNIT_BYTES) {
        uint64_t block_bytes = spw_min(SPW_IO_UNIT_BYTES, io->size_bytes - at);

        spw_landing_settle(&landing, at, block_bytes);
        if (io->checksums &&
            spw_checksums_learn(io->memory + at, block_bytes,
                                io->checksums + at / SPW_IO_UNIT_BYTES) < block_bytes)
            return blame_block(io, at);
    }
    return 0;
}

/* Both directions hash here, when the I/O has ended, so that submitting costs its caller little. */
static int settle(struct spw_disk_io *io)
{
    const char *data = first_byte(io);
    uint64_t good_bytes = io->size_bytes;

    if (is_stale(io))
        return -ESTALE;
    if (has_landing(io))
        return settle_landing(io);
    if (io->checksums && io->writes)
        spw_checksums_record(data, io->size_bytes, io->checksums);
    else if (io->checksums)
        good_bytes = io->lent.file ? spw_checksums_learn(data, io->size_bytes, io->checksums)
                                   : spw_checksums_compare(data, io->size_bytes, io->checksums);
    return good_bytes < io->size_bytes ? blame_block(io, good_bytes) : 0;
}

static void attempt_rest(struct spw_disk_io *io);

static void retire(struct spw_disk_io *io, struct spw_drive *drive)
{
    const struct spw_fallbacks *fallbacks = io->disk->fallbacks;

    if (!spw_stripes_retire(&io->disk->stripes, drive) || !fallbacks->log)
        return;
    spw_disk_explain(&io->fault, "data");
    spw_set_error("a drive is retired, and the others take its writes: %s", spw_last_error());
    fallbacks->log(fallbacks->log_context, spw_last_error());
}

/* Has the engine's thread do what may block, since the submitter's may hold locks. */
static void hand_over(struct spw_disk_io *io, struct spw_engine *engine, int fd,
                      void (*work)(struct spw_attempt *attempt, int64_t result))
{
    io->attempt = (struct spw_attempt){fd, .memory = first_byte(io), .ended = work};
    engine->submit(engine, &io->attempt);
}

/*
 * False if `work` will be called again instead. A file that grows waits for its own I/O, so a
 * thread that has to poll for that I/O must not wait for whoever grows it.
 */
static bool evacuate(struct spw_disk_io *io,
                     void (*work)(struct spw_attempt *attempt, int64_t result))
{
    struct spw_drive *drive = io->drive;

    if (spw_stripes_evacuate(&io->disk->stripes, io->position, !drive->engine->traits.iopoll))
        return true;
    hand_over(io, drive->engine, drive->file.fd, work);
    return false;
}

static void leave_failed_drive(struct spw_attempt *attempt, int64_t result)
{
    struct spw_disk_io *io = SPW_CONTAINER(attempt, struct spw_disk_io, attempt);

    (void)result;
    if (!evacuate(io, leave_failed_drive))
        return;
    if (spw_stripes_drive_at(&io->disk->stripes, io->position) != io->drive)
        attempt_rest(io);
    else
        io->done(io, io->fault.status);
}

static void attempt_failed(struct spw_disk_io *io, int result)
{
    struct spw_drive *drive = io->drive;

    io->fault = spw_fault_of(&io->attempt, drive, result);
    io->fault.lent = io->lent.file;
    io->retries = 0;
    if (drive)
        drive->errors++;
    if (drive && io->writes && spw_fault_is_the_drives(&io->fault)) {
        retire(io, drive);
        leave_failed_drive(&io->attempt, 0);
    } else {
        io->done(io, is_stale(io) ? -ESTALE : io->fault.status);
    }
}

static void credit(struct spw_drive *drive, bool writes, uint64_t size_bytes)
{
    int failing = SPW_DRIVE_FAILING;

    *(writes ? &drive->written_bytes : &drive->read_bytes) += size_bytes;
    if (writes && drive->state == failing)
        atomic_compare_exchange_strong(&drive->state, &failing, SPW_DRIVE_OK);
}

static void go_on(struct spw_disk_io *io);

static void attempt_ended(struct spw_attempt *attempt, int64_t result)
{
    struct spw_disk_io *io = SPW_CONTAINER(attempt, struct spw_disk_io, attempt);

    if ((result == -EAGAIN || result == -EINTR) && io->retries++ < MAX_RETRIES) {
        attempt_rest(io);
        return;
    }
    /* Where all goes by whole sectors, one that was cut short is started over. */
    if (result > 0 && !spw_is_ragged(io->lent.file))
        result = result < (int64_t)SPW_SECTOR_BYTES ? -EIO : result & -(int64_t)SPW_SECTOR_BYTES;
    if (result <= 0) {
        attempt_failed(io, (int)result);
        return;
    }
    if (io->drive)
        credit(io->drive, io->writes, (uint64_t)result);
    io->position += (uint64_t)result;
    io->retries = 0;
    if (io->position < io->end)
        go_on(io);
    else
        io->done(io, settle(io));
}

static bool is_hashed_read(const struct spw_disk_io *io)
{
    return !io->writes && (io->checksums || io->is_hashed_after);
}

static void aim_at_landing(const struct spw_disk_io *io, struct spw_attempt *attempt)
{
    struct spw_landing landing = landing_of(io);
    uint64_t done_bytes = io->position - (io->offset - landing.lead_bytes);

    if (done_bytes >= landing.middle_bytes) {
        attempt->memory = landing.slot + (done_bytes - landing.middle_bytes);
        return;
    }
    uint64_t left_bytes = landing.middle_bytes - done_bytes;
    attempt->memory = landing.middle + done_bytes;
    attempt->sequel = (struct iovec){landing.slot, attempt->size_bytes - left_bytes};
    attempt->size_bytes = left_bytes;
}

/* A write to a lent file is up to three: part of a sector, whole ones, and part of another. */
static struct spw_engine *aim_at_lent_file(struct spw_disk_io *io, struct spw_attempt *attempt)
{
    const struct spw_lent_file *file = io->lent.file;
    uint64_t head_bytes = -io->position % SPW_SECTOR_BYTES, left_bytes = io->end - io->position;
    bool is_edge = io->writes && (head_bytes || left_bytes < SPW_SECTOR_BYTES);

    attempt->fd = is_edge ? file->edge_fd : file->fd;
    if (is_edge)
        attempt->size_bytes = spw_min(left_bytes, head_bytes ? head_bytes : left_bytes);
    else if (io->writes)
        attempt->size_bytes = spw_round_down(left_bytes, SPW_SECTOR_BYTES);
    else if (has_landing(io))
        aim_at_landing(io, attempt);
    if (is_hashed_read(io) || has_landing(io))
        attempt->reuse = file->reuse;
    return file->engine;
}

static struct spw_engine *aim_at_drive(struct spw_disk_io *io, struct spw_attempt *attempt)
{
    struct spw_strip strip = (io->writes ? spw_stripes_to_write : spw_stripes_to_read)(
        &io->disk->stripes, attempt->offset, attempt->size_bytes);

    atomic_store_explicit(&io->drive, strip.drive, memory_order_relaxed);
    attempt->fd = strip.drive->file.fd;
    attempt->offset = strip.drive->file.start_offset + strip.offset;
    attempt->size_bytes = strip.size_bytes;
    if (is_hashed_read(io) && strip.drive->reuse.horizon_bytes)
        attempt->reuse = &strip.drive->reuse;
    return strip.drive->engine;
}

static void attempt_rest(struct spw_disk_io *io)
{
    io->attempt = (struct spw_attempt){
        .writes = io->writes,
        .is_urgent = io->is_urgent,
        .memory = has_landing(io) ? NULL : first_byte(io) + (int64_t)(io->position - io->offset),
        .offset = io->position,
        .size_bytes = spw_round_up(io->end, SPW_SECTOR_BYTES) - io->position,
        .ended = attempt_ended,
    };
    struct spw_engine *engine = (io->lent.file ? aim_at_lent_file : aim_at_drive)(io, &io->attempt);
    engine->submit(engine, &io->attempt);
}

static void leave_retired_drive(struct spw_attempt *attempt, int64_t result)
{
    struct spw_disk_io *io = SPW_CONTAINER(attempt, struct spw_disk_io, attempt);

    (void)result;
    if (evacuate(io, leave_retired_drive))
        attempt_rest(io);
}

static void go_on(struct spw_disk_io *io)
{
    struct spw_drive *drive = io->writes && !io->lent.file
                                  ? spw_stripes_drive_at(&io->disk->stripes, io->position)
                                  : NULL;

    if (drive && drive->state == SPW_DRIVE_RETIRED) {
        io->drive = drive;
        hand_over(io, drive->engine, drive->file.fd, leave_retired_drive);
    } else {
        attempt_rest(io);
    }
}

/* Writing to a file that was cut short would grow it again, with zeros where tensors were. */
static void begin_lent_write(struct spw_attempt *attempt, int64_t result)
{
    struct spw_disk_io *io = SPW_CONTAINER(attempt, struct spw_disk_io, attempt);

    (void)result;
    if (spw_lent_file_is_cut(io->lent.file)) {
        io->fault = (struct spw_disk_fault){-EIO, 0, true, io->lent.file, .offset = io->offset};
        io->done(io, -EIO);
        return;
    }
    if (io->lent.bounce)
        memcpy(first_byte(io), io->memory, io->size_bytes + io->lent.extra_bytes);
    attempt_rest(io);
}

void spw_disk_submit(struct spw_disk *disk, struct spw_disk_io *io)
{
    const struct spw_lent_file *lent = io->lent.file;

    io->disk = disk;
    io->retries = 0;
    if (spw_is_ragged(lent) && io->writes) {
        io->position = io->offset + io->lent.ceded_bytes;
        io->end = io->offset + io->size_bytes + io->lent.extra_bytes;
        hand_over(io, lent->engine, lent->fd, begin_lent_write);
        return;
    }
    /* A lent file may end within its last sector. */
    io->position = spw_round_down(io->offset, SPW_SECTOR_BYTES);
    io->end = spw_round_up(io->offset + io->size_bytes, spw_is_ragged(lent) ? 1 : SPW_SECTOR_BYTES);
    go_on(io);
}
