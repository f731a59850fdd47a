/* doubles: support/faulty_disk */
/* Managers that share a directory: as threads, as processes, and one after another's crash. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "manager/manager.h"
#include "runtime/replaying.h"
#include "support/faulty_disk.h"

enum { TENANTS = 4, NEEDED_BYTES = 524288, ROOM_BYTES = NEEDED_BYTES * 5 / 2 };

static const char model[] = "tensor a 262144 state\ntensor b 262144 state\n"
                            "step one 0 r=a w=a\nstep two 0 r=b w=b\n";

/* A file system with room for two of the tenants, which forked children share. */
static struct shared {
    _Atomic int64_t used_bytes;
    atomic_int arrivals;
    struct tenant {
        int status;
        char message[1024];
    } tenants[TENANTS];
} * shared;

static char folder[256], settings[512];
static spw_program *programs[TENANTS];

__typeof__(fstatfs) __real_fstatfs;
__typeof__(fallocate) __real_fallocate;

int __wrap_fstatfs(int fd, struct statfs *system)
{
    int result = __real_fstatfs(fd, system);

    system->f_bavail = (ROOM_BYTES - shared->used_bytes) / system->f_frsize;
    return result;
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t size)
{
    int64_t used_bytes = shared->used_bytes;

    do {
        errno = ENOSPC;
        if (used_bytes + size > ROOM_BYTES)
            return -1;
    } while (!atomic_compare_exchange_weak(&shared->used_bytes, &used_bytes, used_bytes + size));
    return __real_fallocate(fd, mode, offset, size);
}

static int make_folder(void **state)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    snprintf(folder, sizeof folder, "%s/spillway-test-XXXXXX", test_directory());
    assert_non_null(mkdtemp(folder));
    snprintf(settings, sizeof settings,
             "device.kind=emulated device.size=256K host.size=128K disk.threads=1 disk.path=%s",
             folder);
    return 0;
}

/* Which fails if anything was left in it. */
static int remove_folder(void **state)
{
    munmap(shared, sizeof *shared);
    return rmdir(folder);
}

static int iterate(struct replay *replay, int count)
{
    int status = 0;

    while (!status && count--)
        status = replay_iteration(replay);
    return status ? status : replay->mismatches ? -EBADMSG : replay_check_results(replay);
}

/* All open before any plans, so each believes that the room is its own. */
static void run_tenant(size_t index, spw_manager *manager)
{
    struct tenant *tenant = &shared->tenants[index];
    struct replay replay = {.program = programs[index], .compute = compute_on_cpu()};

    for (shared->arrivals++; shared->arrivals < TENANTS;)
        usleep(100);
    tenant->status = spw_program_plan(replay.program, manager, NULL);
    if (!tenant->status)
        tenant->status = replay_open(&replay);
    /* Each is at another version of its tensors, so that none could pass with another's bytes. */
    if (!tenant->status)
        tenant->status = iterate(&replay, 3 + (int)index);
    snprintf(tenant->message, sizeof tenant->message, "%s", spw_last_error());
    end_replay(&replay);
    spw_manager_close(manager);
}

static void assert_two_ran_and_two_were_refused(void)
{
    int refused_count = 0;

    for (const struct tenant *tenant = shared->tenants; tenant < shared->tenants + TENANTS;
         tenant++) {
        if (!tenant->status)
            continue;
        assert_contains(tenant->message, "No space left on device");
        assert_contains(tenant->message, folder);
        assert_int_equal(tenant->status, -ENOSPC);
        refused_count++;
    }
    assert_int_equal(refused_count, TENANTS - 2);
}

static spw_manager *managers[TENANTS];

static void *run_in_thread(void *manager)
{
    run_tenant((spw_manager **)manager - managers, *(spw_manager **)manager);
    return NULL;
}

static void threads_that_want_too_much_get_it_or_an_error(void **state)
{
    pthread_t threads[TENANTS];

    for (int i = 0; i < TENANTS; i++) {
        programs[i] = make_program(model);
        managers[i] = open_manager("%s", settings);
    }
    for (int i = 0; i < TENANTS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_in_thread, &managers[i]), 0);
    for (int i = 0; i < TENANTS; i++)
        pthread_join(threads[i], NULL);
    assert_two_ran_and_two_were_refused();
}

static pid_t fork_test(void)
{
    fflush(NULL);
    pid_t child = fork();

    assert_true(child >= 0);
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        alarm(PATIENCE_NS / SPW_NS_PER_S);
    }
    return child;
}

static void await_child(int expected_status)
{
    int status;

    assert_true(wait(&status) > 0);
    assert_int_equal(status, expected_status);
}

static void processes_that_want_too_much_get_it_or_an_error(void **state)
{
    for (int i = 0; i < TENANTS; i++)
        if (!fork_test()) {
            programs[i] = make_program(model);
            run_tenant(i, open_manager("%s", settings));
            _exit(0);
        }
    for (int i = 0; i < TENANTS; i++)
        await_child(0);
    assert_two_ran_and_two_were_refused();
}

static void fifty_crashes_leave_nothing_and_spare_a_live_neighbour(void **state)
{
    int crashes = SANITIZED ? 5 : 50;

    if (!fork_test()) {
        struct replay replay = start_replay(make_program(model), open_manager("%s", settings));

        for (shared->arrivals++; shared->arrivals == 1; usleep(20000))
            replay_cleanly(&replay, 1);
        replay_cleanly(&replay, 1);
        _exit(0);
    }
    while (!shared->arrivals)
        usleep(100);
    while (crashes--) {
        shared->used_bytes = NEEDED_BYTES;
        if (!fork_test()) {
            struct replay replay = start_replay(make_program(model), open_manager("%s", settings));

            assert_ok(spw_frame_begin(replay.frame)); /* which starts a read */
            raise(SIGKILL);
        }
        await_child(SIGKILL);
    }
    shared->arrivals++;
    await_child(0);
}

static void a_fork_during_io_harms_neither_side(void **state)
{
    spw_manager *manager = open_manager("%s", settings);
    struct replay replay = start_replay(make_program(model), manager);

    disk_stall(true);
    assert_ok(spw_frame_begin(replay.frame));
    assert_int_equal(spw_step_begin(replay.frame, 0), -ETIMEDOUT);
    if (!fork_test()) {
        assert_int_equal(spw_step_begin(replay.frame, PATIENCE_NS), -ECHILD);
        assert_int_equal(spw_manager_drain(manager, PATIENCE_NS), -ECHILD);
        spw_frame_close(replay.frame);
        spw_manager_close(manager);
        _exit(0);
    }
    disk_stall(false);
    await_child(0);
    assert_ok(spw_frame_abandon(replay.frame, PATIENCE_NS));
    replay_cleanly(&replay, 2);
    end_replay(&replay);
    spw_manager_close(manager);
}

static void writing_ten_times_the_tier_takes_no_more_room(void **state)
{
    spw_manager *manager = open_manager("%s disk.size=512K", settings);
    struct replay replay = start_replay(make_program(model), manager);
    struct stat file;

    replay_cleanly(&replay, 10);
    assert_true(manager_number(manager, "disk_write.bytes") >= 10 * (uint64_t)NEEDED_BYTES);
    assert_int_equal(fstat(manager->disk.stripes.drives->file.fd, &file), 0);
    assert_int_equal(file.st_size, NEEDED_BYTES);
    assert_int_equal(shared->used_bytes, NEEDED_BYTES);
    end_replay(&replay);
    spw_manager_close(manager);
}

#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(processes_that_want_too_much_get_it_or_an_error),
        FOLDER_TEST(fifty_crashes_leave_nothing_and_spare_a_live_neighbour),
        FOLDER_TEST(threads_that_want_too_much_get_it_or_an_error),
        FOLDER_TEST(a_fork_during_io_harms_neither_side),
        FOLDER_TEST(writing_ten_times_the_tier_takes_no_more_room),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
