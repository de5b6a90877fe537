#include "shim/report/print.h"

#include "shim/report/dialect.h"
#include "shim/report/fix.h"
#include "shim/stack/names.h"
#include "shim/stack/origin.h"
#include "shim/stack/source_line.h"

// What is kept free for the SUMMARY line when memory runs out.
enum { SUMMARY_ROOM = 2048, SOURCE_WIDTH = 160 };

// A longer run of libraries' frames shows only its ends.
enum { LONGEST_LIBRARY_RUN = 3 };

static void frame_print(struct text *text, const struct frame *frame, size_t number, bool with_build_id)
{
    text_print(text, "  #%zu ", number);
    if (frame->function) {
        name_print(text, frame->function);
        text_print(text, " ");
    }
    text_print(text, "%s", frame->file ? "" : "(");
    frame_print_place(text, frame);
    text_print(text, "%s", frame->file ? "" : ")");
    if (with_build_id && !frame->file && frame->build_id)
        text_print(text, " build id %s", frame->build_id);
    text_print(text, "\n");
}

// How many frames from `start` on are neither the user's own nor the one that is blamed.
static size_t library_run(struct frames frames, size_t start, const struct frame *location)
{
    size_t end = start;
    while (end < frames.count && &frames.frame[end] != location && origin_of(&frames.frame[end]) != ORIGIN_PROGRAM)
        end++;
    return end - start;
}

static void stack_print(struct text *text, struct frames frames)
{
    const struct frame *location = frames_location(frames);
    for (size_t i = 0; i < frames.count; i++) {
        const struct frame *frame = &frames.frame[i];
        size_t run = library_run(frames, i, location);
        frame_print(text, frame, i, run == 0);
        if (run > LONGEST_LIBRARY_RUN) {
            text_print(text, "     ... %zu more in libraries\n", run - 2);
            i += run - 2;
        }
        char line[SOURCE_WIDTH];
        if (frame == location && source_line_read(frame, line, sizeof line)) {
            text_style(text, STYLE_FAINT);
            text_print(text, "%9d | %s", frame->line, line);
            text_style(text, STYLE_PLAIN);
            text_print(text, "\n");
        }
    }
}

// Ends a heading with `link` and the stack, or with a full stop where there is none.
static void heading_end(struct text *text, const char *link, struct frames frames)
{
    text_print(text, "%s", frames.count ? link : ".");
    text_style(text, STYLE_PLAIN);
    text_print(text, "\n");
    stack_print(text, frames);
}

void print_stream(struct text *text, const struct stream_name *stream)
{
    if (stream->kind == STREAM_LEGACY)
        text_print(text, "the default stream");
    else if (stream->kind == STREAM_PER_THREAD)
        text_print(text, "the per-thread default stream");
    else if (!stream->handle)
        text_print(text, "one of many streams");
    else
        text_print(text, "%sstream 0x%lx", stream->kind == STREAM_NON_BLOCKING ? "non-blocking " : "", stream->handle);
    if (stream->device != 0)
        text_print(text, " of device %d", stream->device);
    const struct frame *made = frames_location(frames_of(stream->made));
    const struct dialect *package = dialect_called(frames_of(stream->made));
    if (made) {
        text_print(text, " (made at ");
        frame_print_place(text, made);
        if (package && package->pools_streams)
            text_print(text, ", with the rest of %s's pool", package->pool);
        text_print(text, stream->destroyed ? ", and since destroyed)" : ")");
    } else if (stream->destroyed) {
        text_print(text, " (since destroyed)");
    }
}

static void allocation_print(struct text *text, const struct diagnosis *diagnosis)
{
    const struct finding *finding = diagnosis->finding;
    const struct finding_touch *touch = &finding->touch;
    const struct finding_allocation *allocation = &finding->allocation;
    text_style(text, STYLE_HEADING);
    if (touch->size) {
        const char *verb = touch->access == ACCESS_READ ? "reads" : "writes";
        text_print(text, "%s %s %zu byte%s, [0x%lx, 0x%lx), starting ", touch->call ? touch->call : "The call",
                   finding->kind == FINDING_REFUSED_CALL || touch->frees ? "covers" : verb, touch->size,
                   plural(touch->size), touch->address, touch->address + touch->size);
    } else {
        text_print(
            text, finding->reason == REASON_OVERWRITTEN ? "The store was in the page of 0x%lx, which is " : "0x%lx is ",
            touch->address);
    }

    // A range may start outside its allocation, and the padding of the last page is guarded too.
    size_t offset = touch->address - allocation->base;
    const char *relation = "into";
    if (touch->address < allocation->base) {
        offset = allocation->base - touch->address;
        relation = "before";
    } else if (offset >= allocation->size) {
        offset -= allocation->size;
        relation = "past the end of";
    }
    text_print(text, "%zu byte%s %s ", offset, plural(offset), relation);
    if (diagnosis->variable) {
        text_print(text, "the %zu-byte __managed__ variable ", allocation->size);
        name_print(text, diagnosis->variable);
    } else {
        text_print(text, "a %zu-byte %sallocation", allocation->size, allocation->pinned ? "pinned " : "");
    }

    bool attached = finding->kind != FINDING_FREED_TOUCH && !allocation->pinned;
    if (attached && allocation->attachment == ATTACH_SINGLE) {
        text_print(text, ", attached to ");
        print_stream(text, &allocation->stream);
    } else if (attached) {
        text_print(text, ", attached %s", allocation->attachment == ATTACH_HOST ? "to the host" : "globally");
    }
    const struct dialect *package = allocation->pinned ? dialect_called(diagnosis->allocation) : NULL;
    if (package && package->pool)
        text_print(text, ", which %s reuses, so this may be an earlier owner's stack", package->pool);
    // A variable's stack shows only where its module happened to be loaded.
    heading_end(text, package && package->pool ? ". It was made at" : ", made at",
                diagnosis->variable ? (struct frames){0} : diagnosis->allocation);
}

void print_work_name(struct text *text, const struct diagnosis *diagnosis)
{
    enum work_kind kind = diagnosis->finding->work.kind;
    if (diagnosis->work_name && kind == WORK_KERNEL) {
        name_print(text, diagnosis->work_name);
        return;
    }
    text_print(text, "%s %s", kind == WORK_ATTACH ? "an" : "a", work_kind_name(kind));
    if (diagnosis->work_name)
        text_print(text, " (%s)", diagnosis->work_name);
}

static void pinned_use_print(struct text *text, const struct finding_work *work)
{
    const char *role = work->kind == WORK_KERNEL     ? "within reach of a kernel"
                       : work->kind == WORK_FILL     ? "the target of a fill"
                       : work->access == ACCESS_READ ? "the source of an upload"
                       : work->kind == WORK_GRAPH    ? "within reach of a graph"
                                                     : "the target of a download";
    text_print(text, "[0x%lx, 0x%lx) has been %s since ", work->bytes.start, work->bytes.end, role);
}

static void work_print(struct text *text, const struct diagnosis *diagnosis)
{
    const struct finding *finding = diagnosis->finding;
    const struct finding_work *work = &finding->work;
    text_style(text, STYLE_HEADING);
    bool launch_is_touch = finding->kind == FINDING_WRONG_ATTACHMENT;
    if (finding->allocation.pinned)
        pinned_use_print(text, work);
    else if (work->kind == WORK_ATTACH)
        text_print(text, "Its attachment has been in doubt since ");
    else if (!launch_is_touch)
        text_print(text, "The GPU %s active since ", finding_is_unspecified(finding) ? "may have been" : "has been");
    print_work_name(text, diagnosis);
    text_print(text, " was %s on ", work->kind == WORK_KERNEL || work->kind == WORK_GRAPH ? "launched" : "queued");
    print_stream(text, &work->stream);
    if (work->thread == finding->touch.thread)
        text_print(text, " by this thread");
    else
        text_print(text, " by another thread (%d; this one is %d)", work->thread, finding->touch.thread);
    heading_end(text, ", at", launch_is_touch ? (struct frames){0} : diagnosis->work);
}

static void missed_sync_print(struct text *text, const struct finding_sync *sync, const struct stream_name *busy)
{
    const struct stream_name *synced = &sync->stream;
    text_style(text, STYLE_HEADING);
    text_print(text, "This thread synchronized after that, but ");
    bool same_context = synced->device == busy->device && !synced->elsewhere && !busy->elsewhere;
    if ((sync->kind == SYNC_STREAM && synced->id == busy->id) || (sync->kind == SYNC_CONTEXT && same_context)) {
        text_print(text, "the sync began before that work was queued");
    } else if (sync->kind == SYNC_STREAM && synced->handle && synced->handle == busy->handle) {
        text_print(text, "the sync covered a newer stream, which got the destroyed one's handle");
    } else if (sync->kind == SYNC_STREAM && synced->kind == STREAM_PER_THREAD && busy->kind == STREAM_PER_THREAD) {
        text_print(text, "the sync covered a different per-thread default stream");
    } else if (sync->kind == SYNC_STREAM) {
        text_print(text, "the sync covered another stream, ");
        print_stream(text, &sync->stream);
    } else if (sync->kind == SYNC_EVENT) {
        text_print(text, "on an event that was recorded before that work or in another stream");
    } else if (sync->kind == SYNC_CONTEXT) {
        text_print(text, "the sync covered another context, on device %d", sync->stream.device);
    } else {
        text_print(text, "by a blocking copy, which does not wait for that stream");
    }
    heading_end(text, ", at", frames_of(sync->stack));
}

void print_finding(struct text *text, const struct diagnosis *diagnosis, bool error)
{
    const struct finding *finding = diagnosis->finding;
    text_style(text, error ? STYLE_ERROR : STYLE_WARNING);
    if (error)
        text_prefix(text);
    else
        text_warning_prefix(text);
    diagnosis_title(text, diagnosis);
    text_style(text, STYLE_PLAIN);
    text_print(text, "\n");
    stack_print(text, diagnosis->touch);

    if (finding->allocation.base)
        allocation_print(text, diagnosis);
    if (finding->kind == FINDING_FREED_TOUCH && finding->allocation.freed) {
        text_style(text, STYLE_HEADING);
        text_print(text, "It was freed");
        heading_end(text, " at", frames_of(finding->allocation.freed));
    }
    if (finding_has_work(finding)) {
        work_print(text, diagnosis);
        if (finding->missed_sync.kind != SYNC_NONE)
            missed_sync_print(text, &finding->missed_sync, &finding->work.stream);
    }

    diagnosis_cause(text, diagnosis);
    text_print(text, "\n");
    text_style(text, STYLE_ADVICE);
    text_print(text, "Fix: ");
    fix_print(text, diagnosis);
    text_style(text, STYLE_PLAIN);
    text_end_line(text, SUMMARY_ROOM);
    // No colour here, so that grep finds SUMMARY at the start of the line.
    if (error) {
        text_print(text, "SUMMARY: umguard: ");
        diagnosis_summary(text, diagnosis);
        text_end_line(text, 0);
    }
}
