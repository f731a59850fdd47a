/* The engine for where io_uring is denied: pread and pwrite on a pool of threads. */
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/thread.h"
#include "disk/engine.h"
#include "host/node.h"

enum { DEFAULT_THREADS = 32 };

struct pool {
    struct spw_engine engine;
    int node;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct spw_attempts waiting;
    bool stopping;
    pthread_t threads[];
};

static struct spw_attempt *next_attempt(struct pool *pool)
{
    struct spw_attempt *attempt;

    pthread_mutex_lock(&pool->lock);
    while (!(attempt = spw_attempts_pop(&pool->waiting)) && !pool->stopping)
        pthread_cond_wait(&pool->has_work, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return attempt;
}

static ssize_t transfer(const struct spw_attempt *attempt)
{
    const struct iovec parts[] = {{attempt->memory, attempt->size_bytes}, attempt->sequel};
    off_t offset = (off_t)attempt->offset;

    if (attempt->sequel.iov_len)
        return preadv(attempt->fd, parts, SPW_COUNT(parts), offset);
    return attempt->writes ? pwrite(attempt->fd, attempt->memory, attempt->size_bytes, offset)
                           : pread(attempt->fd, attempt->memory, attempt->size_bytes, offset);
}

static void *work(void *argument)
{
    struct pool *pool = argument;

    spw_node_run_on(pool->node);
    for (struct spw_attempt *attempt; (attempt = next_attempt(pool));) {
        if (attempt->reuse)
            spw_reuse_prepare(attempt->reuse, attempt->memory, attempt->size_bytes);

        ssize_t moved = transfer(attempt);
        attempt->ended(attempt, moved < 0 ? -errno : moved);
    }
    return NULL;
}

static void submit(struct spw_engine *engine, struct spw_attempt *attempt)
{
    struct pool *pool = SPW_CONTAINER(engine, struct pool, engine);

    pthread_mutex_lock(&pool->lock);
    spw_attempts_push(&pool->waiting, attempt);
    pthread_cond_signal(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
}

static void stop(struct spw_engine *engine)
{
    struct pool *pool = SPW_CONTAINER(engine, struct pool, engine);

    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < engine->traits.thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool);
}

int spw_threads_start(const struct spw_engine_request *request, struct spw_engine **engine)
{
    size_t count =
        spw_min(request->depth, request->thread_count ? request->thread_count : DEFAULT_THREADS);
    struct pool *pool = spw_allocate(1, sizeof *pool + count * sizeof(pthread_t));
    if (!pool)
        return -ENOMEM;

    *pool = (struct pool){.engine = {.submit = submit, .stop = stop},
                          .node = request->node,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_work = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < count; i++) {
        int status = spw_thread_start(&pool->threads[i], "spw-disk", work, pool);

        if (status) {
            stop(&pool->engine);
            return status;
        }
        pool->engine.traits.thread_count++;
    }
    *engine = &pool->engine;
    return 0;
}
