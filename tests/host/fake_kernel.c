#include "host/fake_kernel.h"

#include <inttypes.h>
#include <numaif.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/thread.h"
#include "support/test.h"

FILE *__real_fopen(const char *path, const char *mode);
void *__real_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);
int __real_munmap(void *address, size_t size);
int __real_madvise(void *address, size_t size, int advice);

enum { PATH_BYTES = 160 };

struct fake_kernel kernel;

static struct file {
    char path[PATH_BYTES]; /* empty if the slot is free */
    char text[1024];
} files[48];

static struct mapping {
    char *base;
    size_t size_bytes;
    bool hugetlb;
} latest;

static _Thread_local bool has_populated;

static int fail_with(int error)
{
    errno = error;
    return error ? -1 : 0;
}

static struct file *find_file(const char *path)
{
    for (size_t i = 0; i < SPW_COUNT(files); i++)
        if (strcmp(files[i].path, path) == 0)
            return &files[i];
    return NULL;
}

void fake_file_remove(const char *path)
{
    struct file *file = find_file(path);

    if (file)
        file->path[0] = '\0';
}

void fake_file(const char *path, const char *format, ...)
{
    va_list arguments;

    fake_file_remove(path);
    struct file *file = find_file("");
    if (!file)
        fail_now("no room for the file %s", path);
    snprintf(file->path, sizeof file->path, "%s", path);
    va_start(arguments, format);
    vsnprintf(file->text, sizeof file->text, format, arguments);
    va_end(arguments);
}

void fake_memory_available(uint64_t bytes)
{
    fake_file("/proc/meminfo",
              "MemTotal:  67108864 kB\nMemFree:  4 kB\nMemAvailable:  %" PRIu64 " kB\n",
              bytes / SPW_KIB);
}

void fake_node_memory(int node, uint64_t free_bytes, uint64_t cache_bytes)
{
    char path[PATH_BYTES];

    snprintf(path, sizeof path, "/sys/devices/system/node/node%d/meminfo", node);
    fake_file(path,
              "Node %d MemTotal:  33554432 kB\nNode %d MemFree:  %" PRIu64 " kB\n"
              "Node %d Active(file):  %" PRIu64 " kB\nNode %d Inactive(file):  %" PRIu64 " kB\n",
              node, node, free_bytes / SPW_KIB, node, cache_bytes / 2 / SPW_KIB, node,
              cache_bytes / 2 / SPW_KIB);
}

static void set_free_pages(const char *owner, uint64_t page_bytes, unsigned count)
{
    char path[PATH_BYTES];

    snprintf(path, sizeof path, "%s/hugepages/hugepages-%" PRIu64 "kB/free_hugepages", owner,
             page_bytes / SPW_KIB);
    fake_file(path, "%u\n", count);
}

void fake_pool(uint64_t page_bytes, unsigned free_on_node0, unsigned free_on_node1)
{
    set_free_pages("/sys/kernel/mm", page_bytes, free_on_node0 + free_on_node1);
    set_free_pages("/sys/devices/system/node/node0", page_bytes, free_on_node0);
    set_free_pages("/sys/devices/system/node/node1", page_bytes, free_on_node1);
}

void fake_cgroup(uint64_t cap_bytes, const char *mount_options)
{
    fake_file("/proc/self/cgroup", "0::/job\n");
    fake_file("/proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 none %s\n",
              mount_options);
    fake_file("/sys/fs/cgroup/job/memory.max", "%" PRIu64 "\n", cap_bytes);
}

int fake_kernel_reset(void **state)
{
    kernel = (struct fake_kernel){.thp_bytes = -1, .cpus = 1, .bound_node = -1};
    latest = (struct mapping){0};
    has_populated = false;
    memset(files, 0, sizeof files);
    fake_memory_available(64 * SPW_GIB);
    fake_file("/sys/devices/system/node/online", "0-1\n");
    for (int node = 0; node < FAKE_NODES; node++)
        fake_node_memory(node, 32 * SPW_GIB, 0);
    return 0;
}

/* The latest mapping, between two neighbours whose huge pages must not be counted. */
static void write_smaps(void)
{
    uintptr_t start = (uintptr_t)latest.base;

    fake_file("/proc/self/smaps",
              "200000-400000 rw-p 00000000 00:00 0\nAnonHugePages:  2048 kB\n"
              "%" PRIxPTR "-%" PRIxPTR " rw-p 00000000 00:00 0\n"
              "AnonHugePages:  %" PRIu64 " kB\nPrivate_Hugetlb:  %" PRIu64 " kB\n"
              "ffff00000000-ffff00200000 rw-p 00000000 00:00 0\nAnonHugePages:  2048 kB\n",
              start, start + latest.size_bytes, latest.hugetlb ? 0 : kernel.thp_bytes / SPW_KIB,
              latest.hugetlb ? latest.size_bytes / SPW_KIB : 0);
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
    if (strcmp(path, "/proc/self/smaps") == 0 && !kernel.hides_smaps) {
        if (!latest.hugetlb && kernel.thp_bytes < 0)
            return __real_fopen(path, mode);
        write_smaps();
    }
    struct file *file = find_file(path);
    return file ? fmemopen(file->text, strlen(file->text), "r") : NULL;
}

static void *map_hugetlb(size_t size, int flags)
{
    uint64_t page_bytes = UINT64_C(1) << (flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK);

    assert_true(page_bytes == 2 * SPW_MIB || page_bytes == SPW_GIB);
    assert_int_equal(size % page_bytes, 0);
    if (kernel.hugetlb_mmap_fails) {
        errno = ENOMEM;
        return MAP_FAILED;
    }
    int fd = memfd_create("pool", 0);
    assert_int_equal(ftruncate(fd, size - kernel.hugetlb_lost_bytes), 0);
    void *base = __real_mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return base;
}

static int64_t whole_pages(size_t size)
{
    return (int64_t)spw_round_up(size, sysconf(_SC_PAGESIZE));
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    bool hugetlb = flags & MAP_HUGETLB;
    void *base = hugetlb ? map_hugetlb(size, flags)
                         : __real_mmap(address, size, protection, flags, fd, offset);

    if (base != MAP_FAILED) {
        latest = (struct mapping){base, size, hugetlb};
        kernel.mapped_bytes += whole_pages(size);
        kernel.bound_node = -1;
        kernel.populated_bytes = 0;
    }
    return base;
}

int __wrap_munmap(void *address, size_t size)
{
    assert_int_equal(__real_munmap(address, size), 0);
    kernel.mapped_bytes -= whole_pages(size);
    return 0;
}

static int populate(void *address, size_t size)
{
    uint64_t deadline_ns = spw_deadline(10 * SPW_NS_PER_S);

    kernel.populate_calls++;
    kernel.populating_threads += !has_populated;
    has_populated = true;
    while (kernel.populating_threads < kernel.populate_quorum && spw_now_ns() < deadline_ns)
        sched_yield();

    if (kernel.populate_error)
        return fail_with(kernel.populate_error);
    kernel.populated_bytes += size;
    return kernel.populates_nothing ? 0 : __real_madvise(address, size, MADV_POPULATE_WRITE);
}

int __wrap_madvise(void *address, size_t size, int advice)
{
    if (advice == MADV_POPULATE_WRITE)
        return populate(address, size);
    if (advice == MADV_DONTFORK && kernel.dontfork_error)
        return fail_with(kernel.dontfork_error);
    return __real_madvise(address, size, advice);
}

long __wrap_mbind(void *address, unsigned long size, int mode, const unsigned long *mask,
                  unsigned long mask_bits, unsigned flags)
{
    int node = __builtin_ctzl(mask[0]);

    assert_int_equal(mode, MPOL_BIND);
    assert_true(mask_bits >= (unsigned long)node + 2);
    if (!kernel.mbind_error)
        kernel.bound_node = node;
    kernel.bound_after_populating |= kernel.populated_bytes && size > 1;
    return fail_with(kernel.mbind_error);
}

long __wrap_move_pages(int pid, unsigned long count, void **pages, const int *targets, int *nodes,
                       int flags)
{
    int home = kernel.bound_node < 0 ? 0 : kernel.bound_node;
    uintptr_t end = (uintptr_t)pages[0] + kernel.populated_bytes;

    assert_null(targets);
    for (unsigned long i = 0; i < count; i++) {
        bool is_last = (uintptr_t)pages[i] + sysconf(_SC_PAGESIZE) == end;

        nodes[i] = is_last && kernel.last_page_strays ? !home : home;
    }
    return fail_with(kernel.move_pages_error);
}

int __wrap_mlock2(const void *address, size_t size, unsigned flags)
{
    kernel.locked_before_populating |= kernel.populated_bytes < size;
    return fail_with(kernel.mlock_error);
}

int __wrap_sched_getaffinity(pid_t pid, size_t set_bytes, cpu_set_t *set)
{
    CPU_ZERO_S(set_bytes, set);
    for (int cpu = 0; cpu < kernel.cpus; cpu++)
        CPU_SET_S(cpu, set_bytes, set);
    return 0;
}
