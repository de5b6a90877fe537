#include "oracle.h"

size_t layout_byte(const struct layout *layout, size_t n)
{
    size_t row = n / layout->width;
    return layout->offset + (row / layout->rows * layout->height + row % layout->rows) * layout->pitch +
           n % layout->width;
}

size_t layout_size(const struct layout *layout)
{
    return layout->width * layout->rows * layout->slices;
}

// What the stream's next operation comes after.
static copies ahead(const struct oracle *oracle, int stream)
{
    copies set = oracle->streams[stream];
    for (int other = 0; other < FIRST_NON_BLOCKING && stream < FIRST_NON_BLOCKING; other++)
        if (stream == LEGACY_STREAM || other == LEGACY_STREAM)
            set |= oracle->streams[other];
    return set;
}

static copies in_the_way(const struct oracle *oracle, int block, size_t offset, bool writes)
{
    return (oracle->writers[block][offset] | (writes ? oracle->readers[block][offset] : 0)) & ~oracle->complete;
}

bool oracle_copy_races(const struct oracle *oracle, int stream, int block, const struct layout *layout, bool writes)
{
    copies others = 0;
    for (size_t n = 0; n < layout_size(layout); n++)
        others |= in_the_way(oracle, block, layout_byte(layout, n), writes);
    return others & ~ahead(oracle, stream);
}

void oracle_copy(struct oracle *oracle, int stream, int block, const struct layout *layout, bool writes)
{
    copies own = (copies)1 << oracle->copy_count++;
    oracle->streams[stream] = ahead(oracle, stream) | own;
    for (size_t n = 0; n < layout_size(layout); n++)
        (writes ? oracle->writers : oracle->readers)[block][layout_byte(layout, n)] |= own;
}

void oracle_launch(struct oracle *oracle, int stream)
{
    oracle->streams[stream] = ahead(oracle, stream);
}

copies oracle_behind_flag(const struct oracle *oracle, int stream)
{
    return ahead(oracle, stream) & ~oracle->complete & ~oracle->flagged;
}

void oracle_flag(struct oracle *oracle, int stream)
{
    oracle_launch(oracle, stream);
    oracle->flagged |= oracle->streams[stream];
}

void oracle_record(struct oracle *oracle, int stream, int event)
{
    oracle->events[event] = oracle->streams[stream] = ahead(oracle, stream);
}

void oracle_wait(struct oracle *oracle, int stream, int event)
{
    oracle->streams[stream] = ahead(oracle, stream) | oracle->events[event];
}

void oracle_sync_stream(struct oracle *oracle, int stream)
{
    oracle->complete |= stream == LEGACY_STREAM ? ahead(oracle, stream) : oracle->streams[stream];
}

void oracle_sync_event(struct oracle *oracle, int event)
{
    oracle->complete |= oracle->events[event];
}

void oracle_sync_all(struct oracle *oracle)
{
    for (int stream = 0; stream < ORACLE_STREAMS; stream++)
        oracle_sync_stream(oracle, stream);
}

bool oracle_allows(const struct oracle *oracle, int block, size_t offset, size_t size, bool writes)
{
    for (size_t i = 0; i < size; i++)
        if (in_the_way(oracle, block, offset + i, writes) & ~oracle->flagged)
            return false;
    return true;
}
