// What work may use: a claim on each such buffer, which closes its pages where the buffer's rule says so.
#include "shim/guard/edges.h"
#include "shim/guard/pointers.h"
#include "shim/guard/samples.h"
#include "shim/guard/work.h"

// A stream that is never synchronized would gather claims without end.
enum { MOST_CLAIMS = 1 << 18 };

static struct ranges *claims_of(struct buffer_record *buffer)
{
    return buffer ? &buffer->model.claims : &guard.model.blind_claims;
}

static void drop(struct claim_record *claim)
{
    samples_drop(claim, NULL);
    pages_end_closure(&guard.gate, &claim->closure);
    guard.locking_claims -= claim->locks;
    claim_end(&claim->model, claims_of(claim->buffer), &guard.model);
    if (!claim->buffer)
        group_set_locked(&guard.gate, &guard.given, guard.model.blind_claims.root);
    pool_give(&guard.pool, claim, sizeof *claim);
}

void claims_drop_until(struct stream *stream, uint64_t time)
{
    for (struct claim *claim;
         (claim = claim_oldest(stream)) && (claim->time <= time || stream->claim_count > MOST_CLAIMS);) {
        struct claim_record *record = OWNER(claim, struct claim_record, model);
        guard.losses |= claim->time > time && record->locks ? LOSS_CLAIMS : 0;
        drop(record);
    }
}

void claims_drop_all(struct buffer_record *buffer)
{
    while (buffer->model.claims.root)
        drop(OWNER(buffer->model.claims.root, struct claim_record, model.range));
}

// With no buffer, the claim is *blind*: the work may use any.
static struct claim_record *add(struct stream *stream, const struct work *work, struct buffer_record *buffer,
                                struct shape shape, enum access access)
{
    struct claim *known = claim_find(stream, &shape, access);
    struct claim_record *claim =
        known ? OWNER(known, struct claim_record, model) : pool_take(&guard.pool, sizeof *claim);
    if (!claim)
        return NULL;
    if (!known) {
        claim_init(&claim->model, claims_of(buffer), stream, &shape, access);
        claim->buffer = buffer;
        claim->locks = buffer ? buffer->kind->rule == RULE_GIVEN || buffer->kind->rule == RULE_COPIES : policy.shares;
        guard.locking_claims += claim->locks;
    }
    claim_renew(&claim->model, &guard.model, work);

    // A copy that is made again closes the edges that were given up. No other claim has edges.
    if (buffer && claim->locks && buffer_gated(buffer) && (!known || buffer->kind->pinned))
        edges_close(claim);
    return claim;
}

static struct claim_record *add_whole(struct stream *stream, const struct work *work, struct buffer_record *buffer,
                                      enum access access)
{
    return add(stream, work, buffer, shape_of_bytes(buffer->range.start, buffer->range.end - buffer->range.start),
               access);
}

static void claim_pinned(struct stream *stream, const struct work *work, struct buffer_record *buffer,
                         const struct operand *operand)
{
    bool by_kernel = !operand->shape.width;
    if (operand->finished || (by_kernel && !policy.strict))
        return;
    struct claim_record *claim = by_kernel ? add_whole(stream, work, buffer, operand->access)
                                           : add(stream, work, buffer, operand->shape, operand->access);
    if (!claim)
        return;
    claim->model.signalled = operand->signalled && !by_kernel;
    samples_drop(claim, NULL);
    edges_sample(claim);
}

static bool runs_kernels(const struct work *work)
{
    return work->kind == WORK_KERNEL || (work->kind == WORK_GRAPH && work->weight >= WEIGHT_DOUBTED);
}

void claims_announce(struct submission *submission)
{
    if (!policy.watches_pinned)
        return;
    submission->work.signals |= runs_kernels(&submission->work) && pinned_memory_escaped();
    for (size_t i = 0; i < submission->operand_count; i++) {
        const struct operand *operand = &submission->operands[i];
        struct buffer_record *buffer = buffer_at(operand->shape.start);
        if (!buffer || !buffer->kind->pinned || operand->access != ACCESS_WRITE)
            continue;
        samples_drop(NULL, buffer);
        buffer->given_to_kernel |= !operand->shape.width;
        submission->work.signals |= !operand->shape.width;
    }
}

// A kernel may be given only an array's end, as with a reverse iterator.
static struct buffer_record *buffer_given(const struct operand *operand)
{
    struct buffer_record *buffer = buffer_at(operand->shape.start);
    if (buffer || operand->shape.width)
        return buffer;
    buffer = buffer_at(operand->shape.start - 1);
    return buffer && buffer->kind->rule == RULE_GIVEN ? buffer : NULL;
}

void claim_operand(struct stream *stream, const struct work *work, struct operand *operand)
{
    struct buffer_record *buffer = buffer_given(operand);
    if (!buffer)
        return;
    operand->buffer = buffer->model.born;
    if (policy.shares && (buffer->kind->rule == RULE_GIVEN || !operand->shape.width))
        reach_add(buffer);
    if (buffer->kind->rule == RULE_COPIES)
        claim_pinned(stream, work, buffer, operand);
    else
        add_whole(stream, work, buffer, operand->access);
}

// A limited device lets a kernel use only Global memory, and what is attached to its own stream.
static void claim_blindly(struct stream *stream, const struct work *work)
{
    if (add(stream, work, NULL, shape_of_bytes(0, UINTPTR_MAX), ACCESS_WRITE))
        group_set_locked(&guard.gate, &guard.given, true);
    LIST_EACH(link, &record_of(stream)->buffers) {
        struct buffer_record *buffer = OWNER(link, struct buffer_record, link);
        if (buffer->kind->rule == RULE_GIVEN)
            add_whole(stream, work, buffer, ACCESS_WRITE);
    }
}

void claim_the_rest(struct stream *stream, const struct work *work)
{
    if (policy.shares && runs_kernels(work)) {
        size_t given = reach.count;
        reach_follow();
        for (size_t i = given; i < reach.count; i++)
            if (reach.buffers[i]->kind->rule == RULE_GIVEN)
                add_whole(stream, work, reach.buffers[i], ACCESS_WRITE);
    }
    if (!work->operands_known || (reach.unbounded && runs_kernels(work)))
        claim_blindly(stream, work);
    reach_clear();
}

void claims_keep_blind(struct buffer_record *buffer)
{
    CLAIMS_EACH(blind, &guard.model.blind_claims, 0, UINTPTR_MAX)
        add_whole(blind->stream, &blind->work, buffer, ACCESS_WRITE);
}
