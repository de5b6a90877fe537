// Turns the guard's records into the plain values that reports and observers are given.
#include "shim/base/own_stack.h"
#include "shim/guard/records.h"
#include "shim/report/report.h"

struct finding_allocation describe_buffer(const struct buffer_record *buffer)
{
    const struct owner *owner = &buffer->model.owner;
    struct finding_allocation described = {
        .stack = buffer->stack,
        .variable = buffer->variable,
        .base = buffer->range.start,
        .size = buffer->range.end - buffer->range.start,
        .pinned = buffer->kind->pinned,
        .attachment = owner->attachment,
    };
    if (owner->stream)
        described.stream = stream_name_of(owner->stream);
    return described;
}

struct finding_work describe_work(const struct stream *stream, const struct work *work)
{
    return (struct finding_work){.stack = work->stack,
                                 .name = work->name,
                                 .kind = work->kind,
                                 .stream = stream_name_of(stream),
                                 .thread = work->thread};
}

// Work that was given the buffer and is still active is more to blame than whatever came last.
static const struct claim *active_claim(const struct buffer_record *buffer, enum view view)
{
    const struct stream *owner = buffer_settled(&buffer->model) ? buffer->model.owner.stream : NULL;
    const struct claim *latest = NULL;
    CLAIMS_EACH(claim, &buffer->model.claims, 0, UINTPTR_MAX)
        if (claim->time > claim->stream->done[view] && claim->time <= claim->stream->last[view] &&
            (!owner || owner == claim->stream) && (!latest || claim->time >= latest->time))
            latest = claim;
    return latest;
}

void describe_touch(struct finding *finding, const struct buffer_record *buffer, const struct judgement *judgement)
{
    finding->kind = FINDING_TOUCH;
    finding->reason = judgement->verdict == VERDICT_LEGAL ? REASON_DRIVER_FAULT : judgement->reason;
    finding->allocation = describe_buffer(buffer);
    if (judgement->verdict == VERDICT_LEGAL)
        return;

    const struct claim *claim = judgement->claim;
    if (!claim && judgement->reason != REASON_PENDING_ATTACH)
        claim = active_claim(buffer, judgement->verdict == VERDICT_ILLEGAL ? VIEW_LENIENT : VIEW_STRICT);
    const struct stream *stream = claim ? claim->stream : judgement->stream;
    const struct work *work = claim ? &claim->work : judgement->work;
    finding->work = describe_work(stream, work);
    if (claim) {
        finding->work.bytes = (struct extent){claim->shape.start, shape_end(&claim->shape)};
        finding->work.access = claim->access;
        finding->work.by_kernel = claim->by_kernel;
    }
    if (work == &stream->flying)
        return;
    finding->work.time = claim ? claim->time : stream->last[VIEW_STRICT];
    // A kernel reaches a variable by its name.
    bool could_know = work->operands_known && (!buffer->variable || work->kind == WORK_COPY || work->kind == WORK_FILL);
    finding->work.given = claim ? GIVEN_YES : could_know ? GIVEN_NO : GIVEN_UNKNOWN;
    finding->missed_sync = missed_sync_since(finding->work.time);
}

static void report(void *finding)
{
    report_finding(finding);
}

void guard_report(struct finding *finding)
{
    own_stack_run(report, finding);
}
