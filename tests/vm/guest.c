#include "vm/guest.h"

#include <stdio.h>
#include <unistd.h>

#include "host/kernel_file.h"

/* Some sizes are no multiple of any drive's block. */
static const char workload[] =
    "tensor a 1572864 state\ntensor b 1572864 state\ntensor c 1573377 state\n"
    "tensor d 1572351 state\ntensor e 1572864 state\ntensor f 1572864 state\n"
    "tensor g 1572865 state\ntensor h 1572863 state\n"
    "step s1 0 r=a w=a\nstep s2 0 r=b w=b\nstep s3 0 r=c w=c\nstep s4 0 r=d w=d\n"
    "step s5 0 r=e w=e\nstep s6 0 r=f w=f\nstep s7 0 r=g w=g\nstep s8 0 r=h w=h\n";

static struct job jobs[2];

/* These programs erase drives and resize pools, so they must never get to main() on a real machine.
 */
__attribute__((constructor)) static void enter_guest(void)
{
    struct spw_kernel_file boot = spw_kernel_file_open("/proc", "cmdline");
    bool is_guest = spw_kernel_file_next(&boot) && strstr(boot.line, " spillway_guest=1 ");

    spw_kernel_file_close(&boot);
    if (!is_guest) {
        fputs("This program runs only in the guest of 'make test-vm'.\n", stderr);
        exit(2);
    }
    FILE *trace = fopen(WORKLOAD_TRACE, "w");
    if (!trace || fprintf(trace, "spillway-trace 1\n%s", workload) < 0 || fclose(trace))
        abort();
}

const char *shell(const char *format, ...)
{
    static char output[4096];
    char command[2048] = "set -e; exec 2>&1; ";
    size_t length = strlen(command);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(command + length, sizeof command - length, format, arguments);
    va_end(arguments);

    FILE *stream = popen(command, "r");
    assert_non_null(stream);
    length = fread(output, 1, sizeof output - 1, stream);
    output[length - (length && output[length - 1] == '\n')] = '\0';
    if (pclose(stream))
        fail_now("'%s' failed: %s", command, output);
    return output;
}

void erase_drive(const char *drive)
{
    shell("blkdiscard -l 4194304 %s; blkdiscard -o 62914560 %s; blockdev --rereadpt %s", drive,
          drive, drive);
}

void format_drive(const char *drive)
{
    erase_drive(drive);
    json_report(spillway("disk format %s --json", drive), 0);
}

void mount_ext4(const char *drive)
{
    shell("/tools/mke2fs -qF -t ext4 -b 4096 -m 0 -O ^has_journal %s; mount -t ext4 %s /mnt", drive,
          drive);
}

void resize_pool(int node, int page_count)
{
    shell("cd /sys/devices/system/node/node%d/hugepages/hugepages-2048kB; echo %d >nr_hugepages; "
          "read count <nr_hugepages; [ $count = %d ]",
          node, page_count, page_count);
}

static void keep_log(void *context, const char *message)
{
    struct job *job = context;
    size_t length = strlen(job->log);

    snprintf(job->log + length, sizeof job->log - length, "%s\n", message);
}

struct job *plan_job(const char *settings)
{
    struct job *job = &jobs[jobs[0].manager != NULL];
    spw_options *options = make_options(
        "strict=true device.kind=none host.size=4M program.plan_time=1ms %s", settings);

    assert_null(job->manager);
    spw_options_set_log(options, keep_log, job);
    assert_ok(spw_manager_open(options, &job->manager));
    spw_options_destroy(options);
    job->replay = (struct replay){.program = make_program(workload), .compute = compute_on_cpu()};
    assert_ok(spw_program_plan(job->replay.program, job->manager, NULL));
    return job;
}

struct job *start_job(const char *format, ...)
{
    char settings[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(settings, sizeof settings, format, arguments);
    va_end(arguments);

    struct job *job = plan_job(settings);
    assert_ok(replay_open(&job->replay));
    return job;
}

void end_job(struct job *job)
{
    end_replay(&job->replay);
    spw_manager_close(job->manager);
    *job = (struct job){0};
}

uint64_t drive_number(const struct job *job, int drive, const char *name)
{
    char whole[64];

    snprintf(whole, sizeof whole, "drive.%d.%s", drive, name);
    return manager_number(job->manager, whole);
}

int tidy_guest(void **state)
{
    for (size_t i = 0; i < SPW_COUNT(jobs); i++)
        end_job(&jobs[i]);
    shell("umount /mnt 2>/dev/null || true; for node in /sys/devices/system/node/node?; do "
          "echo %d >$node/hugepages/hugepages-2048kB/nr_hugepages; done",
          POOL_PAGES);
    return 0;
}
