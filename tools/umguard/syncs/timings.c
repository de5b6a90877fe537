#include "tools/umguard/syncs/timings.h"

#include <stdlib.h>

void timings_note_sync(struct timings *timings, struct sync_site *site)
{
    for (size_t i = 0; i < timings->latest.count; i++)
        if (timings->latest.sites[i] == site)
            return;
    *APPEND(timings->latest.sites, timings->latest.count) = site;
}

void timings_note_work(struct timings *timings)
{
    timings->latest.count = 0;
}

void timings_note_read(struct timings *timings, const json_t *stack)
{
    if (!true_in(stack, "users") || !true_in(stack, "timer"))
        return;
    timings->before_first.count = 0;
    for (size_t i = 0; i < timings->latest.count; i++) {
        struct sync_site *site = timings->latest.sites[i];
        site->calls_before_clock++;
        site->ends_timing |= timings->has_read;
        if (!timings->has_read)
            *APPEND(timings->before_first.sites, timings->before_first.count) = site;
    }
    timings->latest.count = 0;
    timings->has_read = true;
}

// A read that is the only one ends a timing which began before CUDA did.
void timings_end(struct timings *timings)
{
    for (size_t i = 0; i < timings->before_first.count; i++)
        timings->before_first.sites[i]->ends_timing = true;
    free(timings->before_first.sites);
    free(timings->latest.sites);
}
