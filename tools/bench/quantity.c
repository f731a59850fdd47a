#include "bench/quantity.h"

#include "base/error.h"
#include "base/text.h"

int read_quantity(const struct flag *flag, int (*parse)(const char *, uint64_t *), bool may_be_zero,
                  uint64_t *number)
{
    if (!flag->value)
        return 0;
    int status = parse(flag->value, number);
    if (!status && ((!*number && !may_be_zero) || *number == SPW_FOREVER))
        status = spw_fail(-EINVAL, "it must be %s", *number ? "finite" : "more than 0");
    if (status)
        spw_set_error("--%s is %s, but %s", flag->name, SPW_QUOTE(flag->value), spw_last_error());
    return status;
}
