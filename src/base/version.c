#include "base/version.h"

#include "base/decimal.h"
#include "base/error.h"
#include "base/text.h"
#include "spillway.h"

const char *spw_version(void)
{
    return SPW_VERSION;
}

int spw_check_format_version(const char *text, unsigned newest, const char *what,
                             const char *example)
{
    uint64_t version;

    if (spw_parse_whole(text, &version) || !version)
        return spw_fail(-EINVAL, "%s is not a format version; write '%s'", SPW_QUOTE(text),
                        example);
    if (version > newest)
        return spw_fail(-EINVAL,
                        "the %s has format version %.20s, and this Spillway reads only %u; "
                        "use a newer Spillway",
                        what, text, newest);
    return 0;
}
