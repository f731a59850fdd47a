#include "residences.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

const struct flag keep_flag = {
    "keep", "PATTERN,...",
    .help = "Keep the tensors whose names match, such as 'embed*,*.norm', where steps compute."};

const struct flag evict_flag = {
    "evict", "PATTERN,...",
    .help = "Have these leave whenever the next step does not use them, unless they are kept."};

/* A name matches itself, even if it has brackets. */
static int place_matches(spw_program *program, const struct flag *flag, const char *pattern,
                         enum spw_residence residence)
{
    struct spw_placement placement = {sizeof placement, .residence = residence};
    struct spw_tensor_info info = {.struct_size = sizeof info};
    spw_tensor tensor;
    bool has_matched = false;
    int status = 0;

    for (size_t i = 0; !status && !spw_program_describe_tensor(program, i, &info, &tensor); i++) {
        if (strcmp(pattern, info.name) == 0 || fnmatch(pattern, info.name, 0) == 0) {
            status = spw_program_place(program, tensor, &placement);
            has_matched = true;
        }
    }
    if (has_matched)
        return status;
    return spw_fail(-EINVAL,
                    "--%s has %s, which matches no tensor; a pattern covers a whole name, "
                    "with * for any text",
                    flag->name, SPW_QUOTE(pattern));
}

static int place_list(spw_program *program, const struct flag *flag, const char *patterns,
                      enum spw_residence residence)
{
    char *list = patterns ? strdup(patterns) : NULL;
    int status = patterns && !list ? spw_fail_memory() : 0;

    for (char *rest = list; !status && rest;)
        status = place_matches(program, flag, spw_trim(strsep(&rest, ",")), residence);
    free(list);
    return status;
}

int residences_apply(struct residences residences, spw_program *program)
{
    int status = place_list(program, &evict_flag, residences.evicted, SPW_RESIDENCE_WHILE_USED);

    return status ? status : place_list(program, &keep_flag, residences.kept, SPW_RESIDENCE_ALWAYS);
}
