/* Eight frames with changing sizes, while the plan is remade, watched, saved and frozen. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "learn/plot.h"
#include "learn/script.h"
#include "support/text_file.h"

enum { THREADS = 8 };

struct server {
    struct actor *actor;
    struct worker bystander;
    const struct plot *plot;
    int iterations, status;
    char message[256];
    struct keepsake keepsakes[KEEPSAKES];
};

static atomic_int iterations_run, servers_done;

static void *serve(void *argument)
{
    struct server *server = argument;

    for (int i = 0; !server->status && i < server->iterations; i++, iterations_run++) {
        server->status =
            plot_improvise(server->actor, server->plot, server->keepsakes, &server->bystander);
        sched_yield();
    }
    snprintf(server->message, sizeof server->message, "%s", spw_last_error());
    servers_done++;
    return NULL;
}

static void watch(const struct stage *stage, int frozen_at)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/spillway-watched-%d.trace", test_directory(), getpid());
    for (int round = 0; servers_done < THREADS || !round; round++) {
        assert_true(program_number(stage->program, "plan.height_bytes") >=
                    program_number(stage->program, "plan.frozen"));
        assert_true(pool_statistic(stage, "pool.allocations") > 0);
        if (round % 4 == 0)
            assert_ok(spw_program_write_trace(stage->program, path));
        if (round % 4 == 1)
            assert_ok(spw_program_await_plan(stage->program, PATIENCE_NS));
        if (iterations_run >= frozen_at)
            assert_ok(spw_program_freeze(stage->program, PATIENCE_NS));
    }
    unlink(path);
}

static void run_servers(enum site site, uint64_t seed, int iterations, const char *settings)
{
    struct stage stage = stage_open(site, "program.shrink_after=6 %s", settings);
    struct plot plot = random_plot(seed);
    struct server servers[THREADS];
    pthread_t threads[THREADS];

    while (plot.scene_count < MAX_SCENES / 2)
        plot = random_plot(random_next(&seed));
    iterations_run = servers_done = 0;
    for (int i = 0; i < THREADS; i++) {
        servers[i] = (struct server){actor_open(&stage, random_next(&seed)),
                                     worker_open(site == ON_GPU), &plot, .iterations = iterations};
        /* State cannot grow once the plan is frozen, and no thread knows when that will be. */
        servers[i].actor->keeps_state_size = true;
        assert_ok(script_run(servers[i].actor, "a=1 s=2000 t=2000"));
    }
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, serve, &servers[i]), 0);
    watch(&stage, THREADS * iterations / 4 * 3);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    for (struct server *server = servers; server < servers + THREADS; server++) {
        if (server->status)
            fail_now("a frame gave %d: %s", server->status, server->message);
        actor_close(server->actor);
        for (int i = 0; i < KEEPSAKES; i++)
            assert_ok(keepsake_release(&server->keepsakes[i], &server->bystander));
        worker_close(&server->bystander);
    }
    assert_true(settled_number(&stage, "plan.replans") > 0);
    stage_close(&stage);
}

static void frames_that_keep_their_buffers(void **state)
{
    run_servers(ON_HOST, 1, SANITIZED ? 150 : 400, "");
}

static void frames_that_return_and_check_them(void **state)
{
    run_servers(ON_EMULATED, 2, 60, "program.keep_buffer=false program.check=true");
}

static void frames_on_streams(void **state)
{
    plug_in_gpu(3, 50);
    run_servers(ON_GPU, 3, 20, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_that_keep_their_buffers),
        cmocka_unit_test(frames_that_return_and_check_them),
        cmocka_unit_test(frames_on_streams),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
