#include "tools/sim/driver/sight.h"

#include <stdlib.h>

#include "tools/sim/driver/order.h"

void sight_note(struct sight *sight, const void *word, const struct stream *stream)
{
    const struct allocation *allocation = stream->limited ? memory_find((CUdeviceptr)word) : NULL;
    if (memory_is_managed(allocation) && !access_is_visible(access_latest(allocation), stream))
        APPEND(sight->hidden, sight->hidden_count, word);
}

static const struct pages_view *view_of(const struct sight *sight, const void *address)
{
    for (size_t i = 0; i < sight->view_count; i++)
        if ((uintptr_t)address - (uintptr_t)sight->views[i].host < sight->views[i].size)
            return &sight->views[i];
    return NULL;
}

void sight_open(struct sight *sight)
{
    for (size_t i = 0; i < sight->hidden_count; i++) {
        const struct allocation *allocation = memory_find((CUdeviceptr)sight->hidden[i]);
        if (!memory_is_managed(allocation))
            continue; // freed since the launch
        if (!view_of(sight, allocation->start))
            APPEND(sight->views, sight->view_count, pages_open_view(allocation->start));
        pages_hide(view_of(sight, allocation->start), allocation->start, allocation->size);
    }
}

void *sight_reach(const struct sight *sight, const void *address)
{
    const struct pages_view *view = view_of(sight, address);
    return view ? view->own + ((const char *)address - view->host) : pages_reach(address);
}

const void *sight_program_address(const struct sight *sight, const void *reached)
{
    for (size_t i = 0; i < sight->view_count; i++) {
        size_t offset = (uintptr_t)reached - (uintptr_t)sight->views[i].own;
        if (offset < sight->views[i].size)
            return sight->views[i].host + offset;
    }
    return pages_program_address(reached);
}

void sight_clear(struct sight *sight)
{
    for (size_t i = 0; i < sight->view_count; i++)
        pages_close_view(&sight->views[i]);
    free(sight->views);
    free(sight->hidden);
}
