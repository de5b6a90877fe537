// The rule for pinned memory, kept byte by byte and with no thought of cost. It shares nothing with umguard's model.
#pragma once

#include <stdbool.h>

#include "player/bytes.h"

enum { ORACLE_BLOCKS = 4, ORACLE_EVENTS = 2, MOST_COPIES = 32 };

// The legacy stream, two blocking ones and two that are not.
enum { LEGACY_STREAM, FIRST_NON_BLOCKING = 3, ORACLE_STREAMS = 5 };

// A set with one bit for each copy.
typedef uint32_t copies;

// A zeroed one has seen nothing.
struct oracle {
    int copy_count;
    copies complete;                                       // as far as the program knows
    copies flagged;                                        // known to be complete from a kernel's flag alone
    copies streams[ORACLE_STREAMS], events[ORACLE_EVENTS]; // what a sync of each would complete
    copies readers[ORACLE_BLOCKS][LARGEST_BLOCK], writers[ORACLE_BLOCKS][LARGEST_BLOCK];
};

// The offset in its block of a layout's nth byte.
size_t layout_byte(const struct layout *layout, size_t n);
size_t layout_size(const struct layout *layout);

// Whether the copy would race with another one.
bool oracle_copy_races(const struct oracle *oracle, int stream, int block, const struct layout *layout, bool writes);
void oracle_copy(struct oracle *oracle, int stream, int block, const struct layout *layout, bool writes);

// Any kernel. In the legacy stream or a blocking one, it orders what follows.
void oracle_launch(struct oracle *oracle, int stream);

// The copies that the host would learn of from a flag that a kernel sets now. They are free for touches once it has.
copies oracle_behind_flag(const struct oracle *oracle, int stream);
void oracle_flag(struct oracle *oracle, int stream);

void oracle_record(struct oracle *oracle, int stream, int event);
void oracle_wait(struct oracle *oracle, int stream, int event);
void oracle_sync_stream(struct oracle *oracle, int stream);
void oracle_sync_event(struct oracle *oracle, int event);
void oracle_sync_all(struct oracle *oracle);

bool oracle_allows(const struct oracle *oracle, int block, size_t offset, size_t size, bool writes);
