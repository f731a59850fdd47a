/* What libFuzzer calls. The linker binds `chosen_target` to one of the targets. */
#include <stdint.h>
#include <stdlib.h>

#include "fuzz/targets.h"

fuzz_target chosen_target;

/* Outside a test, cmocka would exit without saying which assertion failed. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    return setenv("CMOCKA_TEST_ABORT", "1", 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    chosen_target((const char *)bytes, size_bytes);
    return 0;
}
