#include "manager/bounce.h"

#include <sys/mman.h>

#include "base/units.h"
#include "host/pages.h"
#include "host/populate.h"
#include "manager/manager.h"

int spw_bounce_map(struct spw_manager *manager, struct spw_bounce_request request,
                   struct spw_bounce *bounce)
{
    /* A drive pays for each piece of a request, so pages are large where they can be. */
    bool is_large = request.size_bytes >= spw_page_bytes(SPW_PAGES_THP);
    enum spw_pages pages =
        is_large && manager->settings.host_pages != SPW_PAGES_4K ? SPW_PAGES_THP : SPW_PAGES_4K;
    struct spw_bounce mapped = {.size_bytes =
                                    spw_round_up(request.size_bytes, spw_page_bytes(pages))};

    if (spw_pages_map(pages, mapped.size_bytes, &mapped.slots))
        return spw_fail(-ENOMEM, "%s, to pass %s through", spw_last_error(), request.contents);

    int status = request.is_lazy ? 0 : spw_populate(mapped.slots, mapped.size_bytes, pages);
    if (!status) {
        mapped.is_pinned = !spw_device_pin(manager->device, mapped.slots, mapped.size_bytes);
        if (!mapped.is_pinned)
            status = spw_fallback(&manager->fallbacks, request.topic,
                                  "cannot register the %s that %s pass through with the GPU (%s), "
                                  "so their copies are pageable and slower; lower host.size",
                                  SPW_SIZE(mapped.size_bytes), request.contents, spw_last_error());
    }
    if (status)
        spw_bounce_unmap(manager, &mapped);
    else
        *bounce = mapped;
    return status;
}

void spw_bounce_unmap(struct spw_manager *manager, const struct spw_bounce *bounce)
{
    if (bounce->is_pinned)
        spw_device_unpin(manager->device, bounce->slots);
    if (bounce->slots)
        munmap(bounce->slots, bounce->size_bytes);
}
