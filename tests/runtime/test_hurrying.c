/* doubles: support/faulty_disk */
/* A step that waits has the mover hurry what it waits for, and nothing else. */
#include "runtime/replaying.h"
#include "support/faulty_disk.h"
#include "transfer/mover.h"

static uint64_t hurried_read_bytes;

__typeof__(spw_mover_hurry) __real_spw_mover_hurry;

/* Only the waiting thread hurries. */
void __wrap_spw_mover_hurry(struct spw_mover *mover, struct spw_transfer *transfer)
{
    if (transfer->from.tier == SPW_TIER_DISK && !transfer->is_hurried)
        hurried_read_bytes += transfer->size_bytes;
    __real_spw_mover_hurry(mover, transfer);
}

static void only_the_reads_of_the_waiting_step_are_hurried(void **state)
{
    static const char *const tiers[] = {"device.kind=none host.size=2M",
                                        "device.kind=emulated device.size=2M host.size=128K",
                                        "device.kind=emulated device.size=1M host.size=3M"};

    for (size_t i = 0; i < SPW_COUNT(tiers); i++) {
        spw_manager *manager = open_manager("%s disk.path=.", tiers[i]);
        spw_program *program = make_program(
            "tensor a 1048576 const\ntensor b 1048576 const\ntensor c 1048576 const\n"
            "tensor d 1048576 const\ntensor e 1048576 const\ntensor f 1048576 const\n"
            "step 0 900 r=a\nstep 1 900 r=b\nstep 2 900 r=c\nstep 3 900 r=d\nstep 4 900 r=e\n"
            "step 5 900 r=f\n");
        struct replay replay = start_replay(program, manager);
        int status = 0;

        assert_ok(replay_iteration(&replay));
        assert_ok(spw_frame_begin(replay.frame));
        disk_stall(true);
        while (!status) {
            hurried_read_bytes = 0;
            status = spw_step_begin(replay.frame, 100 * SPW_NS_PER_MS);
            if (!status)
                assert_ok(spw_step_end(replay.frame));
        }
        disk_stall(false);
        assert_int_equal(status, -ETIMEDOUT);
        assert_in_range(hurried_read_bytes, 1, SPW_MIB);
        end_replay(&replay);
        spw_manager_close(manager);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_reads_of_the_waiting_step_are_hurried),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
