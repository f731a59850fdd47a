/* AddressSanitizer reports a stray access to a pool's memory. Each is made in a child. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pool/pool_rig.h"
#include "pool/sanitizer.h"

static struct {
    uint64_t size_bytes;
    int64_t offset;
    bool frees_first;
    int report_fd;
} access_to_make;

static void make_access(void)
{
    uint64_t size_bytes = access_to_make.size_bytes;
    char *blocks[3];

    dup2(access_to_make.report_fd, STDERR_FILENO);
    open_pool(8 * SPW_MIB, "pool.redzone=auto");
    assert_ok(try_size(size_bytes, NULL)); /* so that the memory has been used before */
    for (size_t i = 0; i < SPW_COUNT(blocks); i++) {
        blocks[i] = allocate(size_bytes, NULL);
        memset(blocks[i], 1, size_bytes);
    }
    if (access_to_make.frees_first)
        assert_ok(spw_pool_free(pool, blocks[1]));
    dprintf(STDERR_FILENO, "now\n");
    ((volatile char *)blocks[1])[access_to_make.offset] = 2;
}

static bool is_reported(uint64_t size_bytes, int64_t offset, bool frees_first)
{
    char report[1024] = "";
    int fd = memfd_create("report", 0);

    if (!SANITIZED || !spw_sanitizer_is_present())
        skip();
    access_to_make = (__typeof__(access_to_make)){size_bytes, offset, frees_first, fd};
    int status = run_in_child(make_access);
    assert_true(pread(fd, report, sizeof report - 1, 0) > 0);
    close(fd);
    assert_memory_equal(report, "now\n", 4);
    return status && strstr(report, "AddressSanitizer: use-after-poison");
}

/* Sizes that would leave no gap without a redzone, and one that ends within a word. */
static const int64_t sizes[] = {256, 1001, 32 * SPW_KIB, 64 * SPW_KIB};

static void an_overrun_towards_the_next_block_is_reported(void **state)
{
    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        assert_false(is_reported(sizes[i], sizes[i] - 1, false));
        assert_true(is_reported(sizes[i], sizes[i], false));
    }
}

static void an_underrun_is_reported(void **state)
{
    assert_true(is_reported(256, -1, false));
    assert_true(is_reported(64 * SPW_KIB, -1, false));
}

static void a_use_after_free_is_reported(void **state)
{
    assert_true(is_reported(256, 0, true));
    assert_true(is_reported(64 * SPW_KIB, 64 * SPW_KIB - 1, true));
}

static void memory_that_leaves_the_pool_may_be_used_again(void **state)
{
    open_pool(8 * SPW_MIB, "pool.redzone=auto");
    char *block = allocate(100, NULL);

    assert_ok(spw_pool_free(pool, block));
    assert_ok(spw_pool_trim(pool));
    stamp(block, 4096, 1);
    assert_true(has_stamp(block, 4096, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(an_overrun_towards_the_next_block_is_reported),
        POOL_TEST(an_underrun_is_reported),
        POOL_TEST(a_use_after_free_is_reported),
        POOL_TEST(memory_that_leaves_the_pool_may_be_used_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
