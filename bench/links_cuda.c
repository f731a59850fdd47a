/*
 * The speed of each path between tiers, beside cudaMemcpy() from pinned and pageable memory.
 * Rounds are interleaved, and the median is printed. Options come from the environment.
 */
#include <cuda_runtime_api.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "manager/manager.h"

enum { ROUNDS = 7 };
#define SPAN_BYTES (512 * SPW_MIB)

enum mover { SPILLWAY, CUDA_PINNED, CUDA_PAGEABLE };

static const char *const mover_names[] = {"spillway", "cudaMemcpy, pinned", "cudaMemcpy, pageable"};

/* The disk is written before it is read, so that there are checksums to compare. */
static const struct path {
    enum spw_tier from, to;
    enum mover mover;
} paths[] = {
    {SPW_TIER_HOST, SPW_TIER_DEVICE, SPILLWAY},
    {SPW_TIER_HOST, SPW_TIER_DEVICE, CUDA_PINNED},
    {SPW_TIER_HOST, SPW_TIER_DEVICE, CUDA_PAGEABLE},
    {SPW_TIER_DEVICE, SPW_TIER_HOST, SPILLWAY},
    {SPW_TIER_DEVICE, SPW_TIER_HOST, CUDA_PINNED},
    {SPW_TIER_DEVICE, SPW_TIER_HOST, CUDA_PAGEABLE},
    {SPW_TIER_HOST, SPW_TIER_DISK, SPILLWAY},
    {SPW_TIER_DISK, SPW_TIER_HOST, SPILLWAY},
    {SPW_TIER_DEVICE, SPW_TIER_DISK, SPILLWAY},
    {SPW_TIER_DISK, SPW_TIER_DEVICE, SPILLWAY},
};

struct bench {
    spw_manager *manager;
    struct spw_reservation spans[SPW_TIERS];
    uint64_t checksums[SPAN_BYTES / SPW_BLOCK_BYTES];
    void *pinned, *pageable;
    struct spw_transfer transfer;
    sem_t done;
};

static void require(int status)
{
    if (!status)
        return;
    fprintf(stderr, "links: %s\n", spw_last_error());
    exit(1);
}

static void require_cuda(cudaError_t error)
{
    require(error ? spw_fail(-ENODEV, "%s", cudaGetErrorString(error)) : 0);
}

static void set_up(struct bench *bench)
{
    spw_options *options;

    require(spw_options_create(&options));
    require(spw_options_set(options, "device.kind", "cuda"));
    require(spw_options_set(options, "host.size", "1G"));
    require(spw_options_set(options, "disk.size", "512M"));
    require(spw_options_read_environment(options));
    require(spw_manager_open(options, &bench->manager));
    spw_options_destroy(options);

    for (int tier = 0; tier < SPW_TIERS; tier++)
        require(spw_tier_reserve(&bench->manager->tiers[tier], SPAN_BYTES, &bench->spans[tier]));
    bench->spans[SPW_TIER_DISK].start.checksums = bench->checksums;
    require_cuda(cudaSetDevice((int)bench->manager->settings.device_index));
    require_cuda(cudaMallocHost(&bench->pinned, SPAN_BYTES));
    bench->pageable = spw_allocate(SPAN_BYTES, 1);
    require(bench->pageable ? 0 : -ENOMEM);
    memset(bench->pageable, 1, SPAN_BYTES);
    memset(bench->pinned, 1, SPAN_BYTES);
    memset(bench->spans[SPW_TIER_HOST].start.memory, 1, SPAN_BYTES);
    sem_init(&bench->done, 0, 0);
}

static void transfer_done(struct spw_transfer *transfer)
{
    sem_post(&SPW_CONTAINER(transfer, struct bench, transfer)->done);
}

static void move(struct bench *bench, struct path path)
{
    if (path.mover == SPILLWAY) {
        bench->transfer = (struct spw_transfer){.from = bench->spans[path.from].start,
                                                .to = bench->spans[path.to].start,
                                                .size_bytes = SPAN_BYTES,
                                                .done = transfer_done};
        spw_mover_submit(bench->manager->mover, &bench->transfer);
        sem_wait(&bench->done);
        if (bench->transfer.status)
            require(spw_mover_explain(bench->manager->mover, &bench->transfer, "the test data"));
        return;
    }
    void *host = path.mover == CUDA_PINNED ? bench->pinned : bench->pageable;
    void *device = bench->spans[SPW_TIER_DEVICE].start.memory;
    if (path.to == SPW_TIER_DEVICE)
        require_cuda(cudaMemcpy(device, host, SPAN_BYTES, cudaMemcpyHostToDevice));
    else
        require_cuda(cudaMemcpy(host, device, SPAN_BYTES, cudaMemcpyDeviceToHost));
    require_cuda(cudaStreamSynchronize(NULL)); /* a pageable upload may return before it lands */
}

int main(void)
{
    static struct bench bench;
    uint64_t times_ns[SPW_COUNT(paths)][ROUNDS];

    set_up(&bench);
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < SPW_COUNT(paths); i++) {
            uint64_t start_ns = spw_now_ns();

            move(&bench, paths[i]);
            times_ns[i][round] = spw_now_ns() - start_ns;
        }
    }
    printf("%s\n", spw_device_info(bench.manager->device)->name);
    for (size_t i = 0; i < SPW_COUNT(paths); i++)
        printf("%-6s to %-6s  %-20s %6.2f GB/s\n", spw_tier_names[paths[i].from],
               spw_tier_names[paths[i].to], mover_names[paths[i].mover],
               (double)SPAN_BYTES / (double)spw_median(times_ns[i], ROUNDS));
    spw_manager_close(bench.manager);
    return 0;
}
