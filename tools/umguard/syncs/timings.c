#include "tools/umguard/syncs/timings.h"

#include <stdlib.h>
#include <string.h>

#include "tools/umguard/syncs/source_file.h"

void timings_note_sync(struct timings *timings, struct timed_sync sync, bool news)
{
    struct timed_syncs *latest = &timings->latest;
    bool of_device = strcmp(sync.site->kind, "device") == 0;
    size_t left = 0;
    for (const struct timed_sync *earlier = latest->syncs; earlier != latest->syncs + latest->count; earlier++)
        if (!of_device && earlier->site != sync.site && !(sync.stream && earlier->stream == sync.stream))
            latest->syncs[left++] = *earlier;
    news |= left < latest->count;
    latest->count = left;
    if (news)
        *APPEND(latest->syncs, latest->count) = sync;
}

void timings_note_work(struct timings *timings)
{
    timings->latest.count = 0;
}

// The interpreter reads the clock for itself too, as in sleep() or for a lock. Its frames may have no names, so go by
// the line: it must call something that is named like a clock, or a bare name with no arguments, which may be one.
static bool python_line_reads_clock(const json_t *stack)
{
    struct source_file file;
    if (!source_file_read(&file, text_in(stack, "file")))
        return true;
    size_t index = source_index_of(text_in(stack, "place"));
    bool reads = index >= file.line_count ||
                 source_code_matches(
                     file.lines[index].code,
                     "(time|clock|counter|monotonic|now|today|tic|toc)[a-z0-9_]*\\(|(^|[^a-z0-9_.])[a-z0-9_]+\\(\\)");
    source_file_free(&file);
    return reads;
}

bool timings_is_users_read(json_t *stack)
{
    if (!true_in(stack, "users") || !true_in(stack, "timer"))
        return false;
    bool by_interpreter = text_in(stack, "file") && !text_in(stack, "module") && !text_in(stack, "library") &&
                          !text_in(stack, "library_place");
    if (by_interpreter && !json_object_get(stack, "reads_clock"))
        json_object_set_new(stack, "reads_clock", json_boolean(python_line_reads_clock(stack)));
    return !by_interpreter || true_in(stack, "reads_clock");
}

void timings_note_read(struct timings *timings)
{
    timings->before_first.count = 0;
    for (size_t i = 0; i < timings->latest.count; i++) {
        struct timed_sync sync = timings->latest.syncs[i];
        sync.site->calls_before_clock++;
        sync.site->ends_timing |= timings->has_read;
        if (!timings->has_read)
            *APPEND(timings->before_first.syncs, timings->before_first.count) = sync;
    }
    timings->latest.count = 0;
    timings->has_read = true;
}

void timings_adopt(struct timings *timings, struct timings *other)
{
    for (size_t i = 0; i < other->latest.count; i++)
        timings_note_sync(timings, other->latest.syncs[i], true);
    other->latest.count = 0;
}

// A read that is the only one ends a timing which began before CUDA did.
void timings_end(struct timings *timings)
{
    for (size_t i = 0; i < timings->before_first.count; i++)
        timings->before_first.syncs[i].site->ends_timing = true;
    free(timings->before_first.syncs);
    free(timings->latest.syncs);
}
