/* doubles: support/faulty_disk */
/* What lending refuses, what it costs, and how it fails. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lender.h"
#include "support/counted_heap.h"
#include "support/faulty_disk.h"
#include "support/text_file.h"

#if SPW_WITH_CUDA
#include "fake_cuda/fake_cuda.h"
#endif

enum { A, B, S, T };

static const char model[] =
    "tensor a 300001 const\ntensor b 300001 const\ntensor s 300001 state\ntensor t 300001 state\n"
    "tensor u 100 temp\nstep one 0 r=a w=u\nstep two 0 r=b\nstep three 0 r=s w=s\n"
    "step four 0 r=t w=t\n";

/* One of the model's tensors fits at a time, and nothing is cached. */
static const char tight[] = "device.kind=emulated device.size=320K host.size=0 disk.chunk_size=64K";

static struct lender lender;
static spw_program *program;
static spw_manager *manager;
static char logged[1024];

static int set_up(void **state)
{
    disk_faults = (struct disk_faults){0};
    lender = lender_open();
    program = make_program(model);
    manager = NULL;
    return 0;
}

static int tear_down(void **state)
{
    spw_program_destroy(program);
    spw_manager_close(manager);
    lender_close(&lender);
    return 0;
}

static void keep_message(void *context, const char *message)
{
    snprintf(logged, sizeof logged, "%s", message);
}

static int plan(const char *settings)
{
    spw_options *options = make_options("%s", settings);

    spw_manager_close(manager);
    spw_options_set_log(options, keep_message, NULL);
    assert_ok(spw_manager_open(options, &manager));
    spw_options_destroy(options);
    return spw_program_plan(program, manager, NULL);
}

static int place(const char *name, struct spw_placement placement)
{
    placement.struct_size = sizeof placement;
    return spw_program_place(program, tensor_named(program, name), &placement);
}

static int place_in(const char *name, const char *path, uint64_t offset)
{
    return place(name, (struct spw_placement){.path = path, .file_offset_bytes = offset});
}

/* They lie end to end from byte 7 on, so neighbours share sectors. */
static void lend_all(enum lent_store store)
{
    for (size_t i = A; i <= T; i++)
        lender_lend(&lender, program, i, store, i == A ? 7 : 0, SPW_RESIDENCE_AUTO);
}

/* The walker takes the program over. */
static struct walker start(const char *settings)
{
    assert_ok(plan(settings));

    struct walker walker = walker_open(program, strstr(settings, "cuda"));
    program = NULL;
    lender_assert_taken(&lender, &walker);
    return walker;
}

/* Runs an iteration that must fail before its end, and gives the status. */
static int run_until_failure(struct walker *walker)
{
    int status;

    for (walker_begin(walker); !(status = spw_step_begin(walker->frame, PATIENCE_NS));
         walker->steps_run++) {
        walker_compute(walker);
        assert_ok(spw_step_end(walker->frame));
    }
    return status;
}

static void wrong_placements_are_refused(void **state)
{
    struct spw_tensor_info view = {sizeof view, "v", 10, .view_of = tensor_named(program, "a")};
    struct spw_placement in_memory = {.memory = lender.memory};
    spw_tensor tensor;

    assert_ok(spw_program_add_tensor(program, &view, &tensor));
    assert_fails(place("v", in_memory), -EINVAL, "'v' is a view; place its source 'a'");
    assert_fails(place("u", in_memory), -EINVAL, "'u' is of kind temp");
    assert_fails(place("a", (struct spw_placement){.residence = 3}), -EINVAL, "residence 3");
    assert_fails(place("a", (struct spw_placement){.memory = logged, .path = "f"}), -EINVAL,
                 "both");
    assert_fails(place_in("a", NULL, 5), -EINVAL, "no path");
    assert_fails(spw_program_place(program, tensor, NULL), -EINVAL, "NULL");

    assert_ok(place("s", in_memory));
    assert_fails(plan("device.kind=none host.size=4M program.max_frames=2"), -EINVAL,
                 "set program.max_frames to 1");
    assert_ok(place("a", in_memory));
    assert_fails(plan(tight), -EINVAL, "share 300001 bytes of the caller's memory");
    assert_ok(place("s", (struct spw_placement){0}));
    assert_ok(place("b", in_memory));
    assert_ok(plan("device.kind=none host.size=4M program.max_frames=2"));
    assert_fails(place("a", in_memory), -EINVAL, "already planned");
    assert_fails(spw_program_load(program, tensor_named(program, "a"), 0, NULL, 300001, 0), -EINVAL,
                 "'a' is lent");
}

static void a_program_that_learns_takes_no_placement(void **state)
{
    spw_pool *pool;

    manager = open_manager("device.kind=none host.size=4M");
    assert_ok(spw_pool_open(manager, SPW_TIER_HOST, NULL, &pool));
    assert_ok(place("u", (struct spw_placement){.residence = SPW_RESIDENCE_ALWAYS}));
    assert_fails(spw_program_learn(program, pool, NULL), -EINVAL, "'u' has a placement");
    assert_ok(spw_pool_close(pool));
}

static void unfit_files_are_named(void **state)
{
    lend_all(IN_FILE);
    assert_ok(place_in("a", "/no/such/weights", 0));
    assert_fails(plan(tight), -ENOENT, "cannot open '/no/such/weights', the home of 'a'");
    assert_ok(place_in("a", test_directory(), 0));
    assert_fails(plan(tight), -EINVAL, "is not a regular file");
    for (int is_huge = 0; is_huge < 2; is_huge++) {
        assert_ok(place_in("a", lender.path, is_huge ? UINT64_MAX : 900011));
        assert_fails(plan(tight), -EINVAL,
                     "has 1200011 bytes, too few for the 300001 bytes of 'a'");
    }
    assert_ok(place_in("a", lender.path, 300009));
    assert_fails(plan(tight), -EINVAL, "'a' and 's' share 1 bytes of '/proc/self/fd/");

    assert_ok(place_in("a", lender.path, 7));
    assert_ok(fchmod(lender.fd, 0444));
    setfsuid(65534); /* root could write anyway */
    int status = plan(tight);
    setfsuid(geteuid());
    assert_fails(status, -EACCES, "for writing, which state needs");
}

static size_t descriptors_of_the_file(void)
{
    DIR *directory = opendir("/proc/self/fd");
    struct stat own, other;
    size_t count = 0;

    assert_ok(fstat(lender.fd, &own));
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        count += !fstatat(dirfd(directory), entry->d_name, &other, 0) &&
                 other.st_ino == own.st_ino && other.st_dev == own.st_dev;
    assert_true(directory && !closedir(directory));
    return count - 1;
}

static void a_file_is_the_only_copy_and_stays_out_of_the_page_cache(void **state)
{
    unsigned char resident[300] = {0};
    size_t resident_count = 0;

    lend_all(IN_FILE);
    struct walker walker = start("device.kind=none host.size=320K disk.path=.");
    if (!*manager_text(manager, "fallback.file.direct")) {
        void *view = mmap(NULL, lender.used_bytes[IN_FILE], PROT_READ, MAP_SHARED, lender.fd, 0);

        assert_ok(fdatasync(lender.fd) || posix_fadvise(lender.fd, 0, 0, POSIX_FADV_DONTNEED));
        walker_iterate(&walker);
        assert_ok(spw_frame_flush(walker.frame, PATIENCE_NS));
        assert_ok(mincore(view, lender.used_bytes[IN_FILE], resident));
        munmap(view, lender.used_bytes[IN_FILE]);
    }
    for (size_t i = 0; i < SPW_COUNT(resident); i++)
        resident_count += resident[i] & 1;
    assert_in_range(resident_count, 0, 12); /* the ends of the parts of state */
    assert_int_equal(program_number(walker.program, "disk.reserved_bytes"), 0);
    assert_in_range(descriptors_of_the_file(), 1, 2);
    walker_close(&walker);
    assert_int_equal(descriptors_of_the_file(), 0);
}

static void without_a_device_steps_use_lent_memory_in_place(void **state)
{
    for (size_t i = A; i <= T; i++)
        lender_lend(&lender, program, i, IN_MEMORY, -lender.used_bytes[IN_MEMORY] % 256, 0);
    struct walker walker = start("device.kind=none host.size=4K");

    walker_iterate(&walker);
    assert_int_equal(program_number(walker.program, "iteration.copies"), 0);
    lender_assert_returned(&lender, &walker);
    walker_close(&walker);
}

static void the_fallback_from_direct_io_is_reported(void **state)
{
    struct text_file file = text_file_from("");

    assert_ok(ftruncate(file.fd, 400000));
    assert_ok(place_in("a", file.path, 1));
    assert_fails(plan("device.kind=emulated device.size=2M host.size=0 disk.engine=threads "
                      "strict=true"),
                 -ENOTSUP, "passes through the page cache");
    assert_ok(plan("device.kind=emulated device.size=2M host.size=0 disk.engine=threads"));
    assert_contains(manager_text(manager, "fallback.file.direct"), file.path);
    assert_contains(logged, "its file system is in memory");
    text_file_close(&file);
}

static void a_changed_file_is_an_error_until_it_is_put_right(void **state)
{
    lend_all(IN_FILE);
    struct walker walker = start(tight);

    walker_iterate(&walker);
    assert_ok(spw_frame_flush(walker.frame, PATIENCE_NS));
    lender_flip(&lender, IN_FILE, lender.ranges[B].offset + 70000);
    assert_fails(run_until_failure(&walker), -EBADMSG, "cannot read 'b' at byte 365544 of '/proc");
    assert_contains(spw_last_error(), "the file was changed while in use");
    lender_flip(&lender, IN_FILE, lender.ranges[B].offset + 70000);
    walker_run_steps(&walker, walker.step_count - walker.steps_run);
    walker_close(&walker);
}

static void a_file_that_is_cut_short_is_an_error_and_is_not_grown(void **state)
{
    lend_all(IN_FILE);
    struct walker walker = start(tight);

    walker_iterate(&walker);
    assert_ok(spw_frame_flush(walker.frame, PATIENCE_NS));
    assert_ok(ftruncate(lender.fd, 400000));
    assert_fails(run_until_failure(&walker), -EIO, "the file was cut short while in use");
    assert_contains(spw_last_error(), lender.path);
    assert_ok(spw_frame_abandon(walker.frame, PATIENCE_NS));
    assert_fails(
        spw_frame_write(walker.frame, walker.tensors[T].handle, 0, NULL, 300001, PATIENCE_NS), -EIO,
        "cannot write 't'");
    walker_close(&walker);
    assert_contains(logged, "a frame closed without writing all lent state back");
    assert_int_equal(lseek(lender.fd, 0, SEEK_END), 400000);
}

static void a_flush_that_fails_can_be_repeated(void **state)
{
    lend_all(IN_FILE);
    struct walker walker = start("device.kind=emulated device.size=2M host.size=0");

    walker_iterate(&walker);
    assert_ok(spw_frame_flush(walker.frame, PATIENCE_NS));
    disk_faults.write_error = ENOSPC;
    walker_begin(&walker);
    assert_fails(spw_frame_flush(walker.frame, 0), -EINVAL, "between the steps");
    walker_run_steps(&walker, walker.step_count);
    assert_ok(spw_frame_end(walker.frame, PATIENCE_NS));
    assert_fails(spw_frame_flush(walker.frame, PATIENCE_NS), -ENOSPC, lender.path);
    disk_faults.write_error = 0;
    assert_fails(spw_frame_flush(walker.frame, 0), -ETIMEDOUT, "timed out");
    lender_flip(&lender, IN_FILE, 6);
    assert_ok(spw_frame_flush(walker.frame, PATIENCE_NS));
    lender_assert_returned(&lender, &walker);
    walker_close(&walker);
}

static void a_frame_that_cannot_open_writes_nothing(void **state)
{
    lend_all(IN_FILE);
    struct walker walker = start("device.kind=emulated device.size=2M host.size=0");
    spw_frame *frame;

    assert_int_equal(spw_frame_open(walker.program, NULL, &frame), -EAGAIN);
    spw_frame_close(walker.frame);
    lender_flip(&lender, IN_FILE, lender.ranges[S].offset);
    walker.tensors[S].bytes[0] ^= 0x10;
    disk_faults.read_error = EIO;
    assert_fails(spw_frame_open(walker.program, NULL, &walker.frame), -EIO, "cannot read 's'");
    walker.frame = NULL;
    lender_assert_returned(&lender, &walker);
    walker_close(&walker);
}

static void a_steady_iteration_allocates_nothing(void **state)
{
    for (size_t i = A; i <= T; i++)
        lender_lend(&lender, program, i, i % 2 ? IN_MEMORY : IN_FILE, 3, SPW_RESIDENCE_AUTO);
    struct walker walker = start(tight);
    for (int round = 0; round < 12; round++) {
        unsigned long before = heap_allocations;

        walker_iterate(&walker);
        assert_true(round < 3 || heap_allocations == before);
        assert_ok(spw_frame_flush(walker.frame, PATIENCE_NS)); /* its sync starts a thread */
    }
    walker_close(&walker);
}

static void a_gpu_gets_files_through_pinned_memory_or_says_why_not(void **state)
{
#if SPW_WITH_CUDA
    lend_all(IN_FILE);
    fake_cuda_reset(&(struct fake_cuda_machine){.cannot_register = true});
    assert_fails(plan("device.kind=cuda device.size=320K host.size=0 disk.engine=threads "
                      "strict=true"),
                 -ENOTSUP, "that files pass through");
    fake_cuda_reset(NULL);
    struct walker walker = start("device.kind=cuda device.size=320K host.size=0");

    uint64_t before = fake_cuda_counts().pageable_copies;
    walker_iterate(&walker);
    assert_ok(spw_frame_flush(walker.frame, PATIENCE_NS));
    assert_int_equal(fake_cuda_counts().pageable_copies, before);
    lender_assert_returned(&lender, &walker);
    walker_close(&walker);
    spw_manager_close(manager);
    manager = NULL;
    assert_int_equal(fake_cuda_leaks(), 0);
#else
    skip();
#endif
}

#define LENDING_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

/* The write-back takes milliseconds, so in a few tries some wait must time out. */
static void a_timeout_can_name_the_callers_memory(void **state)
{
    spw_manager *own = open_manager("device.kind=emulated device.size=32M host.size=32M");
    spw_program *swapper = make_program("tensor s 33554432 state\ntensor t 33554432 temp\n"
                                        "step a 0 r=s w=s\nstep b 0 w=t\n");
    struct spw_placement lent = {sizeof lent, .memory = calloc(32, SPW_MIB)};
    spw_frame *frame;
    int status = 0;

    assert_ok(spw_program_place(swapper, tensor_named(swapper, "s"), &lent));
    assert_ok(spw_program_plan(swapper, own, NULL));
    assert_ok(spw_frame_open(swapper, NULL, &frame));
    for (int i = 0; i < 1000 && !status; i++) {
        assert_ok(spw_frame_begin(frame));
        assert_ok(spw_step_begin(frame, PATIENCE_NS));
        assert_ok(spw_step_end(frame));
        status = spw_step_begin(frame, 0);
        if (!status)
            assert_ok(spw_frame_abandon(frame, PATIENCE_NS));
    }
    assert_fails(status, -ETIMEDOUT, "'s' to reach the caller tier");
    spw_frame_close(frame);
    spw_program_destroy(swapper);
    spw_manager_close(own);
    free(lent.memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_timeout_can_name_the_callers_memory),
        LENDING_TEST(wrong_placements_are_refused),
        LENDING_TEST(a_program_that_learns_takes_no_placement),
        LENDING_TEST(unfit_files_are_named),
        LENDING_TEST(a_file_is_the_only_copy_and_stays_out_of_the_page_cache),
        LENDING_TEST(without_a_device_steps_use_lent_memory_in_place),
        LENDING_TEST(the_fallback_from_direct_io_is_reported),
        LENDING_TEST(a_changed_file_is_an_error_until_it_is_put_right),
        LENDING_TEST(a_file_that_is_cut_short_is_an_error_and_is_not_grown),
        LENDING_TEST(a_flush_that_fails_can_be_repeated),
        LENDING_TEST(a_frame_that_cannot_open_writes_nothing),
        LENDING_TEST(a_gpu_gets_files_through_pinned_memory_or_says_why_not),
        LENDING_TEST(a_steady_iteration_allocates_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
