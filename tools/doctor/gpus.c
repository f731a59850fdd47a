/* The GPUs: whether they open, pin host memory, and have all of their link. */
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "device/device.h"
#include "doctor/gpus_cuda.h"
#include "doctor/sysfs.h"
#include "host/kernel_file.h"

#define PCI_DIRECTORY "/sys/bus/pci/devices"
#define PINNED_PROBE_BYTES (2 * SPW_MIB)

static bool may_use_gpu(const struct spw_settings *settings)
{
    return settings->device_size &&
           (settings->device_kind == SPW_DEVICE_CUDA || settings->device_kind == SPW_DEVICE_AUTO);
}

static bool needs_gpu(const struct spw_settings *settings)
{
    return may_use_gpu(settings) &&
           (settings->device_kind == SPW_DEVICE_CUDA || settings->device_size != SPW_AUTO);
}

static size_t count_nvidia_cards(void)
{
    glob_t functions = {0};
    size_t count = 0;

    glob(PCI_DIRECTORY "/*", 0, NULL, &functions);
    for (size_t i = 0; i < functions.gl_pathc; i++)
        count += !strcmp(sysfs_line(functions.gl_pathv[i], "vendor").text, "0x10de") &&
                 !strncmp(sysfs_line(functions.gl_pathv[i], "class").text, "0x03", 4);
    globfree(&functions);
    return count;
}

static void explain_no_cuda(struct checkup *checkup)
{
    struct findings *findings = &checkup->findings;
    size_t card_count = count_nvidia_cards();
    bool is_needed = needs_gpu(&checkup->settings);
    struct spw_device *device = NULL;

    int status = spw_device_open(SPW_DEVICE_CUDA, 0, &device);
    spw_device_close(device);
    snprintf(checkup->gpus.cuda_error, SPW_MESSAGE_BYTES, "%s",
             status ? spw_last_error() : "CUDA did not count its GPUs");
    if (!is_needed && !(card_count && may_use_gpu(&checkup->settings)))
        return;

    diagnose(findings, is_needed ? SEVERITY_PROBLEM : SEVERITY_WARNING, "device.kind",
             "%s; the PCI bus has %s", checkup->gpus.cuda_error,
             SPW_COUNTED(card_count, "NVIDIA GPU"));
    if (!SPW_WITH_CUDA) {
        prescribe(findings, FIX_NOW, "make CUDA_HOME=/usr/local/cuda");
    } else if (card_count) {
        prescribe(findings, FIX_INSPECT, "nvidia-smi");
        if (!sysfs_line("/proc/driver/nvidia", "version").text[0])
            prescribe(findings, FIX_NOW, "sudo modprobe -a nvidia nvidia_uvm");
        prescribe(findings, FIX_CONTAINER, "--gpus all");
    }
    if (is_needed)
        prescribe(findings, FIX_ALTERNATIVE, "device.kind = emulated");
}

static void try_registering(struct checkup *checkup, struct spw_device *device, size_t index,
                            bool is_chosen)
{
    struct spw_arena_request request = {PINNED_PROBE_BYTES, SPW_PAGES_4K, SPW_NO_NODE, false};
    struct spw_fallbacks fallbacks = {0};
    struct spw_arena arena;
    uint64_t piece_count = 0;

    if (!spw_arena_open(&request, &fallbacks, &arena)) {
        spw_device_register(device, arena.base, arena.mapped_bytes, &fallbacks, &piece_count);
        checkup->gpus.list.items[index].registers = probe_of(piece_count);
    }
    spw_device_close(device); /* before the memory that it pins */
    spw_arena_close(&arena);
    if (!fallbacks.count)
        return;
    diagnose(&checkup->findings,
             is_chosen && checkup->settings.host_size ? SEVERITY_PROBLEM : SEVERITY_WARNING,
             "host.register", "a trial on GPU %zu failed: %s", index, fallbacks.entries[0].message);
    prescribe(&checkup->findings, FIX_INSPECT, "sudo dmesg | grep -i nvrm");
}

static void try_gpu(struct checkup *checkup, size_t index, bool is_chosen)
{
    const struct spw_settings *settings = &checkup->settings;
    struct gpu *gpu = &checkup->gpus.list.items[index];
    struct findings *findings = &checkup->findings;
    struct spw_device *device;

    gpu->opens = probe_of(!spw_device_open(SPW_DEVICE_CUDA, (int)index, &device));
    if (gpu->opens == PROBE_FAILS) {
        diagnose(findings, is_chosen && needs_gpu(settings) ? SEVERITY_PROBLEM : SEVERITY_WARNING,
                 "device.kind", "%s", spw_last_error());
        prescribe(findings, FIX_INSPECT, "nvidia-smi -q -i %s", gpu->pci_id);
        return;
    }
    gpu->node = spw_device_info(device)->numa_node;
    gpu->free_bytes = spw_device_info(device)->free_bytes;
    try_registering(checkup, device, index, is_chosen);
    if (!is_chosen)
        return;

    checkup->gpus.chosen = gpu;
    if (settings->device_size == SPW_AUTO || settings->device_size <= gpu->free_bytes)
        return;
    diagnose(findings, SEVERITY_PROBLEM, "device.size",
             "device.size is %s, but GPU %zu has %s of %s free", SPW_SIZE(settings->device_size),
             index, SPW_SIZE(gpu->free_bytes), SPW_SIZE(gpu->total_bytes));
    prescribe(findings, FIX_INSPECT, "nvidia-smi -i %s", gpu->pci_id);
    prescribe(findings, FIX_SETTING, "device.size = %" PRIu64 "M",
              gpu->free_bytes / 10 * 9 / SPW_MIB);
}

/* From such as "16.0 GT/s PCIe". */
static double link_speed(const char *folder, const char *name)
{
    return strtod(sysfs_line(folder, name).text, NULL);
}

static void read_link(struct checkup *checkup, size_t index)
{
    struct gpu *gpu = &checkup->gpus.list.items[index];
    struct pcie_link *link = &gpu->link;
    char folder[sizeof PCI_DIRECTORY + sizeof gpu->pci_id];

    snprintf(folder, sizeof folder, PCI_DIRECTORY "/%s", gpu->pci_id);
    uint64_t node = spw_kernel_number(folder, "numa_node", NULL, UINT64_MAX);
    if (gpu->node == SPW_NO_NODE && node <= INT_MAX)
        gpu->node = (int)node;
    *link = (struct pcie_link){(unsigned)spw_kernel_number(folder, "current_link_width", NULL, 0),
                               (unsigned)spw_kernel_number(folder, "max_link_width", NULL, 0),
                               link_speed(folder, "current_link_speed"),
                               link_speed(folder, "max_link_speed")};

    /* An idle GPU slows its link down, so only the port above it tells what the speed can be. */
    double port_speed = link_speed(folder, "../max_link_speed");
    double speed = port_speed > 0 && port_speed < link->max_speed ? port_speed : link->max_speed;
    if (!link->width || (link->width >= link->max_width && speed >= link->max_speed))
        return;
    diagnose(&checkup->findings, SEVERITY_WARNING, "device.link",
             "GPU %zu can do x%u at %g GT/s, but its link gives x%u at up to %g GT/s; reseat it, "
             "or move it to a slot that has all of that",
             index, link->max_width, link->max_speed, link->width, speed);
    prescribe(&checkup->findings, FIX_INSPECT, "sudo lspci -vv -s %s | grep -E 'Lnk(Cap|Sta):'",
              gpu->pci_id);
}

int examine_gpus(struct checkup *checkup)
{
    const struct spw_settings *settings = &checkup->settings;
    struct gpus *gpus = &checkup->gpus;

    int status = SPW_WITH_CUDA ? list_cuda_gpus(gpus) : 0;
    if (status)
        return status;
    if (!gpus->list.count) {
        explain_no_cuda(checkup);
        return 0;
    }
    if (may_use_gpu(settings) && settings->device_index >= gpus->list.count) {
        diagnose(&checkup->findings, needs_gpu(settings) ? SEVERITY_PROBLEM : SEVERITY_WARNING,
                 "device.index", "there is no GPU %" PRIu64 ": CUDA sees %zu, numbered from 0",
                 settings->device_index, gpus->list.count);
        prescribe(&checkup->findings, FIX_INSPECT, "nvidia-smi -L; printenv CUDA_VISIBLE_DEVICES");
        prescribe(&checkup->findings, FIX_SETTING, "device.index = 0");
    }
    for (size_t i = 0; i < gpus->list.count; i++) {
        bool is_chosen = may_use_gpu(settings) && i == settings->device_index;

        /* A context takes memory, which the other GPUs' servers may not have to spare. */
        if (is_chosen || !checkup->has_config)
            try_gpu(checkup, i, is_chosen);
        read_link(checkup, i);
    }
    return 0;
}
