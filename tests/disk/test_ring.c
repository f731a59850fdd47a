/* A ring's end, and what rings take. */
#include <fcntl.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/thread.h"
#include "disk/ring.h"
#include "host/node.h"
#include "support/rig.h"

static struct spw_ring *ring;
static sem_t ended;
static _Thread_local bool is_slow;
static atomic_bool was_slow, found_it_closed;

__typeof__(eventfd_write) __real_eventfd_write;

/* As if something else woke the ring, and this thread lost its CPU just before it would have. */
int __wrap_eventfd_write(int fd, eventfd_t value)
{
    if (is_slow) {
        was_slow = true;
        __real_eventfd_write(fd, value);
        usleep(50000);
        found_it_closed = fcntl(fd, F_GETFD) < 0;
    }
    return __real_eventfd_write(fd, value);
}

static bool lacks_memory;

__typeof__(spw_ring_set_up) __real_spw_ring_set_up;

struct spw_ring_grant __wrap_spw_ring_set_up(const struct spw_engine_request *request,
                                             struct io_uring *uring)
{
    return lacks_memory ? (struct spw_ring_grant){.refused.ring = -ENOMEM}
                        : __real_spw_ring_set_up(request, uring);
}

static void post(struct spw_attempt *attempt, int64_t result)
{
    sem_post(&ended);
}

static void *submit_slowly(void *attempt)
{
    is_slow = true;
    spw_ring_submit(ring, attempt);
    return NULL;
}

/* One drive's thread hands a request to the next drive's ring, which may be closed first. */
static void a_ring_outlasts_a_thread_that_is_about_to_wake_it(void **state)
{
    struct spw_engine_request request = {.fd = -1, .depth = 4, .node = SPW_NO_NODE};
    struct spw_attempt attempt = {.ended = post};
    struct spw_ring_grant grant;
    pthread_t thread;

    require_engine("io_uring");
    sem_init(&ended, 0, 0);
    while (!was_slow) {
        assert_ok(spw_ring_start(&request, &grant, &ring));
        usleep(1000); /* a ring that is not asleep yet needs no waking */
        assert_ok(spw_thread_start(&thread, "submitter", submit_slowly, &attempt));
        sem_wait(&ended);
        spw_ring_stop(ring);
        pthread_join(thread, NULL);
    }
    assert_false(found_it_closed);
}

static void running_out_of_descriptors_names_the_limit(void **state)
{
    struct rlimit usual;
    spw_manager *manager;

    require_engine("io_uring");
    int lowest_fd = eventfd(0, 0);
    close(lowest_fd);
    assert_ok(getrlimit(RLIMIT_NOFILE, &usual));
    for (int spare = 0; spare < 4; spare++) {
        spw_options *options = make_options("device.kind=none host.size=1M host.pages=4k "
                                            "disk.path=. disk.engine=io_uring disk.threads=256");

        assert_ok(setrlimit(RLIMIT_NOFILE,
                            &(struct rlimit){(rlim_t)(lowest_fd + spare), usual.rlim_max}));
        int status = spw_manager_open(options, &manager);
        assert_ok(setrlimit(RLIMIT_NOFILE, &usual));
        assert_true(status);
        assert_contains(spw_last_error(), "ulimit -n");
        spw_options_destroy(options);
    }
}

static void a_ring_that_gets_no_memory_names_the_memlock_limit(void **state)
{
    spw_manager *manager;

    lacks_memory = true;

    int status =
        try_open_manager("device.kind=none host.size=0 disk.path=. disk.engine=io_uring", &manager);
    lacks_memory = false;
    assert_fails(status, -ENOSYS, "ulimit -l");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_ring_outlasts_a_thread_that_is_about_to_wake_it),
        cmocka_unit_test(running_out_of_descriptors_names_the_limit),
        cmocka_unit_test(a_ring_that_gets_no_memory_names_the_memlock_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
