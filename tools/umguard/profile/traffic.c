#include "tools/umguard/profile/traffic.h"

// A page's byte holds its state, and where it has been.
enum { STATE = 3, WAS_FETCHED = 4, WAS_UPLOADED = 8 };

size_t traffic_footprint(size_t size, size_t page_size)
{
    return sizeof(struct traffic) + units_for(size, page_size);
}

void traffic_init(struct traffic *traffic, size_t size, size_t page_size)
{
    traffic->size = size;
    traffic->page_size = page_size;
    traffic->low = SIZE_MAX;
}

static enum page_state state_of(const struct traffic *traffic, size_t page)
{
    return traffic->pages[page] & STATE;
}

static void set_state(struct traffic *traffic, size_t page, enum page_state state)
{
    traffic->pages[page] = (uint8_t)((traffic->pages[page] & ~(unsigned)STATE) | state);
}

// Adds the page to a transfer. `run` counts the bytes of the adjacent pages before it that have moved too.
static void transfer(struct traffic *traffic, size_t page, uint8_t history, struct flow *flow, size_t *run)
{
    flow->transfers += *run % LARGEST_UPLOAD == 0;
    *run += traffic->page_size;
    flow->bytes += traffic->page_size;
    flow->again += traffic->pages[page] & history ? traffic->page_size : 0;
    traffic->pages[page] |= history;
}

static void fetch(struct traffic *traffic, struct extent extent, enum page_state state, struct cost *cost)
{
    size_t first = extent.start / traffic->page_size;
    size_t end = units_for(extent.end, traffic->page_size);
    for (size_t page = first, run = 0; page < end; page++) {
        if (state_of(traffic, page) != PAGE_ON_DEVICE) {
            run = 0;
            continue;
        }
        transfer(traffic, page, WAS_FETCHED, &cost->to_host, &run);
        set_state(traffic, page, state);
    }
    traffic->low = smaller(traffic->low, first);
    traffic->high = larger(traffic->high, end);
}

// The whole pages that a touch of the extent may change.
static struct extent blocks_of(const struct traffic *traffic, struct extent extent)
{
    return (struct extent){extent.start / LARGEST_FETCH * LARGEST_FETCH,
                           smaller(units_for(extent.end, LARGEST_FETCH) * LARGEST_FETCH,
                                   units_for(traffic->size, traffic->page_size) * traffic->page_size)};
}

// Whether a write to a page that nothing has read shows that its old bytes were of no use.
static bool replaces(const struct traffic *traffic, size_t page, struct extent extent, enum page_use use)
{
    if (use == USE_INITIALIZE)
        return !(traffic->pages[page] & WAS_UPLOADED);
    size_t start = page * traffic->page_size;
    return use == USE_OVERWRITE && extent.start <= start &&
           extent.end >= smaller(start + traffic->page_size, traffic->size);
}

void traffic_touch(struct traffic *traffic, struct extent extent, enum page_use use, struct cost *cost)
{
    enum page_state wanted = use == USE_READ ? PAGE_CLEAN : PAGE_WRITTEN;
    for (size_t page = extent.start / traffic->page_size; page * traffic->page_size < extent.end; page++) {
        enum page_state state = state_of(traffic, page);
        if (state >= wanted)
            continue;
        cost->faults += state == PAGE_ON_DEVICE || wanted == PAGE_WRITTEN;
        if (state == PAGE_ON_DEVICE) {
            size_t start = page * traffic->page_size;
            fetch(traffic, blocks_of(traffic, (struct extent){start, start + 1}),
                  use == USE_READ ? PAGE_CLEAN : PAGE_UNREAD, cost);
        }
        if (state_of(traffic, page) == PAGE_UNREAD && replaces(traffic, page, extent, use))
            cost->overwritten += traffic->page_size;
        set_state(traffic, page, wanted);
    }
}

void traffic_to_host(struct traffic *traffic, struct extent extent, struct cost *cost)
{
    fetch(traffic, extent, PAGE_CLEAN, cost);
}

void traffic_to_device(struct traffic *traffic, struct extent extent, struct cost *cost)
{
    size_t first = larger(extent.start / traffic->page_size, traffic->low);
    size_t end = smaller(units_for(extent.end, traffic->page_size), traffic->high);
    for (size_t page = first, run = 0; page < end; page++) {
        if (state_of(traffic, page) == PAGE_WRITTEN)
            transfer(traffic, page, WAS_UPLOADED, &cost->to_device, &run);
        else
            run = 0;
        set_state(traffic, page, PAGE_ON_DEVICE);
    }
    if (first == traffic->low && end == traffic->high) {
        traffic->low = SIZE_MAX;
        traffic->high = 0;
    }
}

enum page_state traffic_state(const struct traffic *traffic, size_t offset)
{
    return state_of(traffic, offset / traffic->page_size);
}

size_t traffic_bytes_on_host(const struct traffic *traffic)
{
    size_t bytes = 0;
    for (size_t page = traffic->low; page < traffic->high; page++)
        if (state_of(traffic, page) != PAGE_ON_DEVICE)
            bytes += smaller(traffic->page_size, traffic->size - page * traffic->page_size);
    return bytes;
}

static void flow_add(struct flow *sum, const struct flow *flow)
{
    sum->bytes += flow->bytes;
    sum->transfers += flow->transfers;
    sum->again += flow->again;
}

void cost_add(struct cost *sum, const struct cost *cost)
{
    flow_add(&sum->to_host, &cost->to_host);
    flow_add(&sum->to_device, &cost->to_device);
    sum->faults += cost->faults;
    sum->overwritten += cost->overwritten;
}
