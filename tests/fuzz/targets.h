/*
 * Each target takes any bytes, and fails a cmocka assertion where a reader breaks a promise. It is
 * libFuzzer's entry point under `make fuzz`, and test_seeds.c replays its seeds.
 */
#ifndef TESTS_FUZZ_TARGETS_H
#define TESTS_FUZZ_TARGETS_H

#include <stdbool.h>
#include <stddef.h>

/* Whether the reader accepted the bytes. */
typedef bool fuzz_target(const char *bytes, size_t size_bytes);

fuzz_target fuzz_config, fuzz_label, fuzz_layout, fuzz_request_log, fuzz_safetensors, fuzz_store,
    fuzz_trace;

#endif
