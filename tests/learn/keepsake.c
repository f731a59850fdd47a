#include "learn/keepsake.h"

int keepsake_hold(struct actor *actor, char key, struct keepsake *keepsake)
{
    const struct role *role = role_of(actor, key);

    *keepsake = (struct keepsake){.size_bytes = role->size_bytes};
    int status =
        spw_output_hold(actor->frame, handle_of(actor, key), PATIENCE_NS, &keepsake->output);
    if (!status)
        keepsake->bytes = memcpy(malloc(role->size_bytes + 1),
                                 role->body->bytes + role->offset_bytes, role->size_bytes);
    return status;
}

char *keepsake_data(const struct keepsake *keepsake)
{
    struct spw_output_info info = {.struct_size = sizeof info};

    wrong_reads +=
        spw_output_describe(keepsake->output, &info) || info.size_bytes != keepsake->size_bytes;
    return info.data;
}

int keepsake_release(struct keepsake *keepsake, struct worker *worker)
{
    if (!keepsake->output)
        return 0;

    char *found = malloc(keepsake->size_bytes + 1);
    int status = spw_output_read(keepsake->output, 0, found, keepsake->size_bytes, PATIENCE_NS);
    if (!status) {
        wrong_reads += memcmp(found, keepsake->bytes, keepsake->size_bytes) != 0;
        status =
            worker_check(worker, keepsake_data(keepsake), keepsake->bytes, keepsake->size_bytes);
    }
    spw_output_release(keepsake->output, worker->stream);
    free(found);
    free(keepsake->bytes);
    *keepsake = (struct keepsake){0};
    return status;
}
