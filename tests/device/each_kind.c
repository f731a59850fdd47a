#include "device/each_kind.h"

#include <unistd.h>

enum spw_device_kind kind;
struct device_rig rig;
void *stream;

int each_kind_set_up(void **state)
{
    rig = (struct device_rig){0};
    stream = NULL;
    assert_ok(device_rig_open(&rig, kind, 0));
#if SPW_WITH_CUDA
    if (kind == SPW_DEVICE_CUDA)
        assert_cuda(cudaStreamCreateWithFlags((cudaStream_t *)&stream, cudaStreamNonBlocking));
#endif
    return 0;
}

int each_kind_tear_down(void **state)
{
    assert_ok(spw_device_status(rig.device));
#if SPW_WITH_CUDA
    if (stream)
        assert_cuda(cudaStreamDestroy(stream));
#endif
    device_rig_close(&rig);
    return 0;
}

#if SPW_WITH_CUDA
static void dawdle(void *delay_us)
{
    usleep((uintptr_t)delay_us);
}
#endif

void launch_copy(void *to, const void *from, uint64_t size_bytes, uintptr_t delay_us)
{
#if SPW_WITH_CUDA
    if (stream) {
        if (delay_us)
            assert_cuda(cudaLaunchHostFunc(stream, dawdle, (void *)delay_us));
        assert_cuda(cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, stream));
        return;
    }
#endif
    memcpy(to, from, size_bytes);
}

static void cuda_is_usable(void **reason)
{
    if (getenv("SPILLWAY_REQUIRE_GPU"))
        fail_now("SPILLWAY_REQUIRE_GPU is set, but %s", (char *)*reason);
    print_message("%s\n", (char *)*reason);
    skip();
}

static int run_group(const char *name, struct test_group group)
{
    return _cmocka_run_group_tests(name, group.tests, group.count, NULL, NULL);
}

int run_on_each_kind(struct test_group every_kind, struct test_group with_streams)
{
    struct spw_device *device;

    setenv("FAKE_CUDA_DELAY_US", "200", 0); /* which the real runtime ignores */
    kind = SPW_DEVICE_EMULATED;

    int failed_count = run_group("emulated", every_kind);
    if (spw_device_open(SPW_DEVICE_CUDA, 0, &device)) {
        const struct CMUnitTest unusable[] = {
            cmocka_unit_test_prestate(cuda_is_usable, (void *)spw_last_error())};

        return failed_count + run_group("cuda", TEST_GROUP(unusable));
    }
    print_message("CUDA device: %s\n", spw_device_info(device)->name);
    spw_device_close(device);

    kind = SPW_DEVICE_CUDA;
    failed_count += run_group("cuda", every_kind);
    return failed_count + run_group("cuda streams", with_streams);
}
