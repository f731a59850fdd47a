/* Gives four tensors offsets in one arena, with no manager. */
#include <inttypes.h>
#include <stdio.h>

#include "spillway.h"

enum { COUNT = 4 };

static const struct {
    const char *name;
    int64_t first_step, last_step;
    uint64_t size_bytes;
} tensors[COUNT] = {
    {"input", 0, 1, 4096},
    {"residual", 1, 3, 1024},
    {"hidden", 2, 3, 5120},
    {"output", 3, 4, 1024},
};

int main(void)
{
    struct spw_layout_goal goal = {.struct_size = sizeof goal, .time_limit_ns = 1000000000};
    struct spw_layout_result result = {.struct_size = sizeof result};
    uint64_t offsets[COUNT];
    spw_layout *layout = NULL;
    int status = spw_layout_create(&layout);

    for (size_t i = 0; !status && i < COUNT; i++) {
        struct spw_layout_buffer buffer = {
            .struct_size = sizeof buffer,
            .lower = tensors[i].first_step,
            .upper = tensors[i].last_step + 1,
            .size_bytes = tensors[i].size_bytes,
            .alignment_bytes = 256,
        };

        status = spw_layout_add_buffer(layout, &buffer);
    }
    if (!status)
        status = spw_layout_solve(layout, &goal, offsets, &result);
    spw_layout_destroy(layout);
    if (status) {
        fprintf(stderr, "%s\n", spw_last_error());
        return 1;
    }

    for (size_t i = 0; i < COUNT; i++)
        printf("%-8s at %" PRIu64 "\n", tensors[i].name, offsets[i]);
    printf("The arena takes %" PRIu64 " bytes.\n", result.height_bytes);
    return result.height_bytes == 1024 + 5120 + 1024 ? 0 : 1;
}
