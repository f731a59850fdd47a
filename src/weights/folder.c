#include "weights/folder.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"
#include "spillway.h"

enum verdict { TAKE, LACKS_INDEX, OTHER_FORMAT, LOOK_DEEPER };

#define INDEX "*.safetensors.index?(.*).json"
#define SHARD_STEM "*-+([0-9])-of-+([0-9])*"

/* The first pattern that matches decides. The plain names are in their libraries' own order. */
static const struct rule {
    const char *pattern;
    enum verdict verdict;
    const char *unless; /* a file that matches this puts the rule out of force */
} rules[] = {
    {"model.safetensors", TAKE, NULL},
    {"model.safetensors.index.json", TAKE, NULL},
    {"diffusion_pytorch_model.safetensors.index.json", TAKE, NULL},
    {"diffusion_pytorch_model.safetensors", TAKE, NULL},
    /* A lone file beside such shards may be just an adapter or a projector. */
    {SHARD_STEM ".safetensors", LACKS_INDEX, INDEX},
    {"@(" INDEX "|!(" SHARD_STEM ").safetensors)", TAKE, NULL},
    {"@(model_index.json|snapshots)", LOOK_DEEPER, NULL},
    {"*.@(bin|pt|pth|ckpt|gguf|onnx|h5|msgpack)", OTHER_FORMAT, NULL},
};

static int join(char path[PATH_MAX], const char *folder, size_t folder_bytes, const char *name)
{
    const char *slash = folder_bytes && folder[folder_bytes - 1] != '/' ? "/" : "";

    if (snprintf(path, PATH_MAX, "%.*s%s%s", (int)folder_bytes, folder, slash, name) < PATH_MAX)
        return 0;
    return spw_fail(-ENAMETOOLONG, "the path of %s is too long", SPW_QUOTE(name));
}

int spw_path_beside(const char *file, const char *name, char path[PATH_MAX])
{
    return join(path, file, (size_t)(strrchr(file, '/') + 1 - file), name);
}

static int judge(enum verdict verdict, const char *first, const char *second, size_t count)
{
    switch (verdict) {
    case TAKE:
        if (count == 1)
            return 0;
        return spw_fail(-EINVAL,
                        "it has %zu sets of weights, such as %s and %s, and none by the usual "
                        "name; give the path of one",
                        count, SPW_QUOTE(first), SPW_QUOTE(second));
    case LACKS_INDEX:
        return spw_fail(-ENOENT, "it has shards such as %s, but not their index; fetch that too",
                        SPW_QUOTE(first));
    case LOOK_DEEPER:
        return spw_fail(-ENOENT, "it has %s but no weights; give the folder below it that has them",
                        SPW_QUOTE(first));
    default:
        return spw_fail(-ENOENT, "it has %s but no .safetensors file; get the model as safetensors",
                        SPW_QUOTE(first));
    }
}

static bool has_match(struct dirent *const *entries, int entry_count, const char *pattern)
{
    for (int i = 0; i < entry_count; i++)
        if (!fnmatch(pattern, entries[i]->d_name, FNM_EXTMATCH))
            return true;
    return false;
}

static int choose(struct dirent *const *entries, int entry_count, const char **name)
{
    for (const struct rule *rule = rules; rule < rules + SPW_COUNT(rules); rule++) {
        const char *found[2] = {0};
        size_t count = 0;

        if (rule->unless && has_match(entries, entry_count, rule->unless))
            continue;
        for (int i = 0; i < entry_count; i++)
            if (!fnmatch(rule->pattern, entries[i]->d_name, FNM_EXTMATCH) &&
                count++ < SPW_COUNT(found))
                found[count - 1] = entries[i]->d_name;
        *name = found[0];
        if (count)
            return judge(rule->verdict, found[0], found[1], count);
    }
    return spw_fail(-ENOENT, "it has no .safetensors file, and no index of any");
}

/* macOS leaves a "._NAME" beside each file that it copies. */
static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int look_in(const char *folder, char file[PATH_MAX])
{
    struct dirent **entries;
    const char *name;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return spw_fail(-errno, "cannot list it: %s", spw_errno_text(errno));

    int status = choose(entries, count, &name);
    if (!status)
        status = join(file, folder, strlen(folder), name);
    while (count)
        free(entries[--count]);
    free(entries);
    return status;
}

int spw_weights_locate(const char *path, char file[PATH_MAX], bool *is_index)
{
    char folder[PATH_MAX] = "";
    struct stat found;

    if (!path[0])
        return spw_fail(-EINVAL, "the path of the weights is empty");
    if (path[0] != '/' && !getcwd(folder, sizeof folder))
        return spw_fail(-errno, "%s: cannot tell the working directory: %s", path,
                        spw_errno_text(errno));

    int status = join(file, folder, strlen(folder), path);
    if (!status && !stat(file, &found) && S_ISDIR(found.st_mode)) {
        memcpy(folder, file, strlen(file) + 1);
        if ((status = look_in(folder, file)))
            spw_blame_file(folder, "");
    }
    *is_index = !status && !fnmatch("*.json", file, FNM_CASEFOLD);
    return status;
}
