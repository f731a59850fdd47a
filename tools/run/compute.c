#include "run/compute.h"

typedef int operation(struct compute *compute, char *tensor, uint64_t seed, struct rows rows);

void rows_write(char *data, uint64_t pitch_bytes, uint64_t seed, struct rows rows)
{
    for (uint64_t i = 0; i < rows.count; i++)
        pattern_write(data + i * pitch_bytes, seed, rows.offset + i * SPW_IO_UNIT_BYTES,
                      rows.width_bytes);
}

bool rows_match(const char *data, uint64_t pitch_bytes, uint64_t seed, struct rows rows)
{
    bool match = true;

    for (uint64_t i = 0; i < rows.count; i++)
        match &= pattern_matches(data + i * pitch_bytes, seed, rows.offset + i * SPW_IO_UNIT_BYTES,
                                 rows.width_bytes);
    return match;
}

/* Applies `apply` to the parts of a tensor that `verify` covers, until it returns non-zero. */
static int cover(struct compute *compute, operation *apply, enum verify verify, char *tensor,
                 uint64_t size_bytes, uint64_t seed)
{
    uint64_t width_bytes = verify == VERIFY_FULL ? SPW_IO_UNIT_BYTES : SAMPLE_BYTES;
    uint64_t offset = 0;

    while (offset + width_bytes <= size_bytes) {
        uint64_t count = spw_min((size_bytes - width_bytes - offset) / SPW_IO_UNIT_BYTES + 1,
                                 ROWS_MAX_BYTES / width_bytes);
        int result = apply(compute, tensor, seed, (struct rows){offset, width_bytes, count});

        if (result)
            return result;
        offset += count * SPW_IO_UNIT_BYTES;
    }
    if (verify == VERIFY_SAMPLE)
        offset = spw_round_down(spw_excess(size_bytes, SAMPLE_BYTES), sizeof(uint64_t));
    if (offset == size_bytes)
        return 0;
    return apply(compute, tensor, seed, (struct rows){offset, size_bytes - offset, 1});
}

int compute_write(struct compute *compute, enum verify verify, void *tensor, uint64_t size_bytes,
                  uint64_t seed)
{
    return cover(compute, compute->write, verify, tensor, size_bytes, seed);
}

int compute_check(struct compute *compute, enum verify verify, void *tensor, uint64_t size_bytes,
                  uint64_t seed)
{
    return cover(compute, compute->check, verify, tensor, size_bytes, seed);
}

static int write_on_cpu(struct compute *compute, char *tensor, uint64_t seed, struct rows rows)
{
    (void)compute;
    rows_write(tensor + rows.offset, SPW_IO_UNIT_BYTES, seed, rows);
    return 0;
}

static int check_on_cpu(struct compute *compute, char *tensor, uint64_t seed, struct rows rows)
{
    (void)compute;
    return !rows_match(tensor + rows.offset, SPW_IO_UNIT_BYTES, seed, rows);
}

struct compute *compute_on_cpu(void)
{
    static struct compute cpu = {.write = write_on_cpu, .check = check_on_cpu};

    return &cpu;
}
