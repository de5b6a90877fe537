// Finds the syncs that a timing may depend on: those that complete some work, and after which the user's code reads the
// clock before its thread queues any more.
//
// If the read ends a timing, one such call is enough, as with the last sync of a timed loop. A thread's first read only
// starts one, if it has others. That counts only for a site where it happens in most of the calls.
#pragma once

#include "tools/umguard/syncs/syncs.h"

struct site_list {
    struct sync_site **sites;
    size_t count;
};

// Of one thread. A zeroed one is ready.
struct timings {
    struct site_list latest;       // the syncs since the thread's last work or read
    struct site_list before_first; // those before its first read, for as long as that is the only one
    bool has_read;
};

void timings_note_sync(struct timings *timings, struct sync_site *site);
void timings_note_work(struct timings *timings);
void timings_note_read(struct timings *timings, const json_t *stack);
void timings_end(struct timings *timings);
