#include "shim/guard/sources.h"

#include "shim/guard/device_memory.h"
#include "shim/guard/hearsay.h"
#include "shim/guard/samples.h"
#include "shim/guard/uses.h"

// Of a larger source, only this many pages are hashed, at even distances.
enum { MOST_PAGES = 256 };

struct ranges sampled_sources;

static uint64_t hash_of(const struct shape *shape)
{
    uintptr_t first = page_floor(shape->start), last = page_floor(shape_end(shape) - 1);
    size_t stride = page_ceiling((last - first) / MOST_PAGES + 1);
    uint64_t hash = samples_hash(shape, last);
    for (uintptr_t page = first; page < last; page += stride)
        hash = hash_word(hash) ^ samples_hash(shape, page);
    return hash;
}

void guard_sample_source(const struct submission *submission, const struct shape *source)
{
    guard_lock();
    struct stream *stream = stream_known(submission->stream);
    struct use_record *use = stream && submission->time > stream->done[VIEW_LENIENT]
                                 ? use_add(&sampled_sources, stream, submission->time, &submission->work,
                                           &(struct use){*source, .access = ACCESS_READ})
                                 : NULL;
    if (use) {
        use->hash = hash_of(source);
        watch_arguments_in((struct extent){use->range.start, use->range.end});
        guard_status.has_sources = true;
    }
    guard_unlock();
}

void sources_forget(struct extent bytes)
{
    for (struct range *use; (use = ranges_first(&sampled_sources, bytes.start, bytes.end));)
        use_drop((struct use_record *)use);
}

// Drops the sources that the sync completes, up to the first that has changed. False if none has.
static bool find_change(struct stream *synced, uint64_t time, struct finding *finding)
{
    struct ancestry completed = ancestry_begin(&guard.model, 0, 0), told = ancestry_begin(&guard.model, 1, 0);
    ancestry_add(&completed, synced, time);
    hearsay_add_told(&told);
    for (struct range *range = ranges_first(&sampled_sources, 0, UINTPTR_MAX), *next; range; range = next) {
        next = ranges_next(range, 0, UINTPTR_MAX);
        struct use_record *use = (struct use_record *)range;
        if (use->time > ancestry_time(&completed, use->stream))
            continue;
        bool changed = use->time > larger(ancestry_time(&told, use->stream), record_of(use->stream)->awaits_host) &&
                       hash_of(&use->use.shape) != use->hash;
        *finding = (struct finding){.kind = FINDING_CHANGED_SOURCE,
                                    .touch = {use->work.stack, use->work.name, range->start, range->end - range->start,
                                              ACCESS_READ, .thread = use->work.thread},
                                    .work.stream = stream_name_of(use->stream)};
        use_drop(use);
        if (changed)
            return true;
    }
    guard_status.has_sources = sampled_sources.root;
    return false;
}

void guard_compare_sources(struct mark mark)
{
    for (;;) {
        struct finding finding;
        guard_lock();
        struct stream *stream = stream_known(mark.stream);
        bool changed = stream && find_change(stream, mark.time, &finding);
        guard_unlock();
        if (!changed)
            return;
        guard_report(&finding);
    }
}
