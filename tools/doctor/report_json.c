/* Every key is always there. What is unknown, untried or unlimited is null. */
#include "base/numbers.h"
#include "doctor/report.h"
#include "json.h"

static json_t *probe_json(enum probe probe)
{
    return probe == PROBE_UNTRIED ? json_null() : json_boolean(probe == PROBE_WORKS);
}

static json_t *text_json(const char *text)
{
    return text[0] ? report_string(text) : json_null();
}

static json_t *node_id_json(int node)
{
    return node == SPW_NO_NODE ? json_null() : json_integer(node);
}

static json_t *whole_if(bool is_known, uint64_t number)
{
    return is_known ? report_whole(number) : json_null();
}

static json_t *error_json(int error)
{
    return text_json(error ? spw_errno_text(error) : "");
}

static json_t *array_json(const void *items, size_t count, size_t item_bytes,
                          json_t *(*convert)(const void *item))
{
    json_t *array = json_array();

    for (size_t i = 0; i < count; i++)
        report_append(&array, convert((const char *)items + i * item_bytes));
    return array;
}

#define ARRAY_JSON(array, convert) \
    array_json((array).items, (array).count, sizeof *(array).items, convert)

static json_t *link_json(const struct pcie_link *link)
{
    if (!link->width)
        return json_null();
    return json_pack("{sisisfsf}", "width", link->width, "max_width", link->max_width, "gt_per_s",
                     link->speed, "max_gt_per_s", link->max_speed);
}

static json_t *gpu_json(const void *item)
{
    const struct gpu *gpu = item;
    json_t *object = json_object();

    report_put(&object, "name", text_json(gpu->name));
    report_put(&object, "pci_id", text_json(gpu->pci_id));
    report_put(&object, "numa_node", node_id_json(gpu->node));
    report_put(&object, "size_bytes", report_whole(gpu->total_bytes));
    report_put(&object, "free_bytes", whole_if(gpu->opens == PROBE_WORKS, gpu->free_bytes));
    report_put(&object, "link", link_json(&gpu->link));
    report_put(&object, "opens", probe_json(gpu->opens));
    report_put(&object, "registers", probe_json(gpu->registers));
    return object;
}

static json_t *pool_json(const struct spw_hugetlb_pool *pool)
{
    if (!pool->exists)
        return json_null();
    return json_pack("{soso}", "pages", report_whole(pool->total_count), "free_pages",
                     report_whole(pool->free_count));
}

static json_t *node_json(const void *item)
{
    const struct node *node = item;
    json_t *object = json_object();

    report_put(&object, "numa_node", json_integer(node->id));
    report_put(&object, "cpus", text_json(node->cpus));
    report_put(&object, "size_bytes", report_whole(node->total_bytes));
    report_put(&object, "available_bytes", report_whole(node->available_bytes));
    report_put(&object, "binds", json_boolean(!node->bind_error));
    report_put(&object, "hugetlb_2m", pool_json(&node->pools[POOL_2M]));
    report_put(&object, "hugetlb_1g", pool_json(&node->pools[POOL_1G]));
    return object;
}

static json_t *thp_json(const struct memory *memory)
{
    return json_pack("{sososo}", "enabled", text_json(memory->thp_enabled), "defrag",
                     text_json(memory->thp_defrag), "works", probe_json(memory->thp));
}

static json_t *cgroup_json(const struct spw_cgroup *cgroup)
{
    if (!has_cap(cgroup))
        return json_null();
    return json_pack("{sososo}", "path", report_string(cgroup->directory), "cap_bytes",
                     report_whole(cgroup->cap_bytes), "available_bytes",
                     report_whole(cgroup->room_bytes));
}

static json_t *limits_json(const struct limits *limits)
{
    json_t *object = json_object();

    report_put(&object, "file_size_bytes",
               whole_if(limits->file_size_bytes <= INT64_MAX, limits->file_size_bytes));
    report_put(&object, "memlock_bytes",
               whole_if(limits->memlock_bytes <= INT64_MAX, limits->memlock_bytes));
    report_put(&object, "memlock_exempt", json_boolean(limits->is_exempt));
    report_put(&object, "locks", probe_json(limits->locks));
    return object;
}

static json_t *rings_json(const struct checkup *checkup)
{
    static const char *const denial_names[] = {"sysctl", "seccomp", "kernel"};
    const struct rings *rings = &checkup->rings;
    json_t *object = json_object(), *denials = json_array();

    for (size_t bit = 0; bit < SPW_COUNT(denial_names); bit++)
        if (rings->denials >> bit & 1)
            report_append(&denials, json_string(denial_names[bit]));
    report_put(&object, "works", json_boolean(!rings->error));
    report_put(&object, "error", error_json(rings->error));
    report_put(&object, "denied_by", denials);
    report_put(&object, "registers", probe_json(checkup->limits.registers));
    report_put(&object, "sqpoll", probe_json(rings->sqpoll));
    return object;
}

static json_t *mount_json(const void *item)
{
    return report_string(((const struct drive_mount *)item)->point);
}

static json_t *drive_json(const void *item)
{
    const struct drive *drive = item;
    json_t *object = json_object();

    report_put(&object, "name", report_string(drive->hardware.name));
    report_put(&object, "model", text_json(drive->hardware.model));
    report_put(&object, "size_bytes", report_whole(drive->size_bytes));
    report_put(&object, "numa_node", node_id_json(drive->hardware.node));
    report_put(&object, "poll_queues", json_boolean(drive->hardware.has_poll_queues));
    report_put(&object, "mount_points", ARRAY_JSON(drive->mounts, mount_json));
    return object;
}

static json_t *place_json(const void *item)
{
    const struct place *place = item;
    json_t *object = json_object();

    report_put(&object, "path", report_string(place->path));
    report_put(&object, "raw", json_boolean(place->is_raw));
    report_put(&object, "error", text_json(place->error_message));
    report_put(&object, "device", text_json(place->hardware.name));
    report_put(&object, "numa_node", node_id_json(place->hardware.node));
    report_put(&object, "file_system", text_json(place->file_system));
    report_put(&object, "free_bytes", whole_if(!place->error, place->free_bytes));
    report_put(&object, "direct", probe_json(place->direct));
    report_put(&object, "preallocates", probe_json(place->preallocates));
    report_put(&object, "iopoll", probe_json(place->iopoll));
    return object;
}

static json_t *arena_json(const struct spw_arena_request *arena)
{
    return json_pack("{sossso}", "size_bytes", report_whole(arena->size_bytes), "pages",
                     spw_pages_names[arena->pages], "numa_node", node_id_json(arena->node));
}

static json_t *fix_json(const void *item)
{
    static const char *const kind_names[FIX_KINDS] = {"inspect", "now",     "persistent", "systemd",
                                                      "docker",  "setting", "alternative"};
    const struct fix *fix = item;

    return json_pack("{ssso}", "kind", kind_names[fix->kind], "text", report_string(fix->text));
}

static json_t *finding_json(const void *item)
{
    const struct finding *finding = item;

    return json_pack("{sssssoso}", "severity",
                     finding->severity == SEVERITY_PROBLEM ? "problem" : "warning", "topic",
                     finding->topic, "message", report_string(finding->message), "fixes",
                     ARRAY_JSON(finding->fixes, fix_json));
}

json_t *checkup_json(const struct checkup *checkup)
{
    json_t *object = json_object();

    report_put(&object, "opens",
               checkup->verdict ? json_boolean(checkup->verdict == VERDICT_OPENS) : json_null());
    report_put(&object, "error", text_json(checkup->refusal));
    report_put(&object, "findings", ARRAY_JSON(checkup->findings.list, finding_json));
    report_put(&object, "arena", arena_json(&checkup->arena));
    report_put(&object, "cuda_error", text_json(checkup->gpus.cuda_error));
    report_put(&object, "gpus", ARRAY_JSON(checkup->gpus.list, gpu_json));
    report_put(&object, "nodes", ARRAY_JSON(checkup->nodes, node_json));
    report_put(&object, "thp", thp_json(&checkup->memory));
    report_put(&object, "cgroup", cgroup_json(&checkup->memory.cgroup));
    report_put(&object, "limits", limits_json(&checkup->limits));
    report_put(&object, "io_uring", rings_json(checkup));
    report_put(&object, "drives", ARRAY_JSON(checkup->drives, drive_json));
    report_put(&object, "places",
               array_json(checkup->places, checkup->paths.count, sizeof(struct place), place_json));
    return object;
}
