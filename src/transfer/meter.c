#include "transfer/meter.h"

#include <errno.h>

#include "base/thread.h"

void spw_meter_update(struct spw_meter *meter)
{
    const unsigned *counts = meter->chunk_counts;
    uint64_t now_ns = spw_now_ns(), elapsed_ns = now_ns - meter->updated_ns;
    bool is_contended = counts[SPW_LINK_DISK_READ] && counts[SPW_LINK_DISK_WRITE];

    for (enum spw_link link = 0; link < SPW_LINKS; link++) {
        if (!counts[link])
            continue;
        meter->usage[link].busy_ns += elapsed_ns;
        meter->usage[link].share_ns +=
            is_contended && spw_is_disk_link(link) ? elapsed_ns / 2 : elapsed_ns;
    }
    meter->updated_ns = now_ns;
}

void spw_meter_enter(struct spw_meter *meter, enum spw_link link)
{
    spw_meter_update(meter);
    meter->chunk_counts[link]++;
}

void spw_meter_leave(struct spw_meter *meter, enum spw_link link, uint64_t size_bytes,
                     uint64_t entered_ns, int status)
{
    struct spw_link_usage *usage = &meter->usage[link];

    spw_meter_update(meter);
    meter->chunk_counts[link]--;
    usage->errors += status != 0;
    usage->checksum_errors += status == -EBADMSG;
    if (status)
        return;
    usage->bytes += size_bytes;
    spw_histogram_add(&usage->latency, meter->updated_ns - entered_ns);
}
