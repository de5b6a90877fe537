#include "shim/cuda/sight.h"

#include "shim/cuda/kernels.h"
#include "shim/cuda/poll.h"

struct loan {
    uintptr_t start;
    stream_id owner; // 0 for the host
};

static bool follow(const struct stream_ref *stream, cu_stream follower, stream_id id)
{
    cu_event event;
    if (driver.create_event(&event, DRV_EVENT_NO_TIMING) != DRV_SUCCESS)
        return false;
    bool follows = driver.record_event(event, stream->handle) == DRV_SUCCESS &&
                   driver.wait_event(follower, event, 0) == DRV_SUCCESS;
    if (follows) {
        struct mark mark = guard_order(stream->id);
        guard_set_event((uintptr_t)event, mark);
        guard_wait(id, (uintptr_t)event, mark);
        guard_drop_event((uintptr_t)event);
    }
    driver.destroy_event(event);
    return follows;
}

// Only the stream that is to own memory can attach it to itself, so it must first wait for the kernel.
static void give_back(const struct stream_ref *stream, const struct loan *loan, const struct work *attach)
{
    struct visit visit;
    cu_stream owner = loan->owner ? visit_stream(&visit, loan->owner) : NULL;
    if (!loan->owner && driver.attach(stream->handle, loan->start, 0, DRV_ATTACH_HOST) == DRV_SUCCESS)
        guard_attach(loan->start, stream->id, ATTACH_HOST, attach, NULL);
    if (!owner)
        return;
    if (follow(stream, owner, loan->owner) && driver.attach(owner, loan->start, 0, DRV_ATTACH_SINGLE) == DRV_SUCCESS)
        guard_attach(loan->start, loan->owner, ATTACH_SINGLE, attach, NULL);
    visit_end(&visit);
}

static bool needs_cure(const struct operand *operand, struct buffer_facts *buffer)
{
    return operand->out_of_sight && guard_buffer_at(operand->shape.start, buffer) && buffer->gate == GATE_NATIVE &&
           buffer->attachment != ATTACH_GLOBAL;
}

cu_result sight_launch(const struct driver_call *call, const struct stream_ref *stream, struct submission *submission)
{
    const struct work attach = call_work(call, WORK_ATTACH, WEIGHT_NONE);
    struct loan loans[MOST_ARGUMENTS];
    size_t count = 0;
    for (size_t i = 0; i < submission->operand_count; i++) {
        struct buffer_facts buffer;
        if (needs_cure(&submission->operands[i], &buffer) &&
            driver.attach(stream->handle, buffer.bytes.start, 0, DRV_ATTACH_GLOBAL) == DRV_SUCCESS) {
            guard_attach(buffer.bytes.start, stream->id, ATTACH_GLOBAL, &attach, NULL);
            loans[count++] = (struct loan){buffer.bytes.start, buffer.attached_to};
        }
    }
    cu_result result = call_make(call);
    guard_end_work(submission, driver_progress(result));
    for (size_t i = 0; i < count; i++)
        give_back(stream, &loans[i], &attach);
    return result;
}
