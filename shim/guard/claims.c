// What work is given: a claim for each operand, which closes its pages where the buffer's rule says so.
#include "shim/guard/edges.h"
#include "shim/guard/samples.h"

// A stream that is never synchronized would gather claims without end.
enum { MOST_CLAIMS = 1 << 18 };

static struct ranges *claims_of(struct buffer_record *buffer)
{
    return buffer ? &buffer->model.claims : &guard.model.blind_claims;
}

static void claim_drop(struct claim_record *claim)
{
    samples_drop(claim, NULL);
    pages_undeny(&guard.gate, &claim->denial);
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
        claim_drop(record);
    }
}

void claims_drop_all(struct buffer_record *buffer)
{
    while (buffer->model.claims.root)
        claim_drop(OWNER(buffer->model.claims.root, struct claim_record, model.range));
}

// With no buffer, the claim is on all that are under RULE_GIVEN.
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
        claim->locks = !buffer || buffer->model.rule != RULE_ATTACHMENT;
        guard.locking_claims += claim->locks;
    }
    claim_renew(&claim->model, &guard.model, work);
    // A copy that is made again closes the edges that were given up. No other claim has edges.
    if (buffer && claim->locks && buffer_gated(buffer) && (!known || buffer->model.rule == RULE_COPIES))
        edges_close(claim);
    return claim;
}

static void claim_pinned(struct stream *stream, const struct work *work, struct buffer_record *buffer,
                         const struct operand *operand)
{
    bool by_kernel = !operand->shape.width;
    if (operand->finished || (by_kernel && !policy.strict))
        return;
    struct shape whole = shape_of_bytes(buffer->range.start, buffer->range.end - buffer->range.start);
    struct claim_record *claim = add(stream, work, buffer, by_kernel ? whole : operand->shape, operand->access);
    if (!claim)
        return;
    claim->model.signalled = operand->signalled && !by_kernel;
    samples_drop(claim, NULL);
    edges_sample(claim);
}

void claims_announce(struct submission *submission)
{
    for (size_t i = 0; policy.watches_pinned && i < submission->operand_count; i++) {
        const struct operand *operand = &submission->operands[i];
        struct buffer_record *buffer = buffer_at(operand->shape.start);
        if (!buffer || buffer->model.rule != RULE_COPIES || operand->access != ACCESS_WRITE)
            continue;
        samples_drop(NULL, buffer);
        buffer->given_to_kernel |= !operand->shape.width;
        submission->signals |= !operand->shape.width;
    }
}

// A kernel may be given only an array's end, as with a reverse iterator.
static struct buffer_record *buffer_given(const struct operand *operand)
{
    struct buffer_record *buffer = buffer_at(operand->shape.start);
    if (buffer || operand->shape.width || !policy.shares)
        return buffer;
    buffer = buffer_at(operand->shape.start - 1);
    return buffer && buffer->model.rule == RULE_GIVEN ? buffer : NULL;
}

void claims_make(struct stream *stream, struct submission *submission)
{
    const struct work *work = &submission->work;
    for (size_t i = 0; i < submission->operand_count; i++) {
        struct operand *operand = &submission->operands[i];
        struct buffer_record *buffer = buffer_given(operand);
        operand->buffer = buffer ? buffer_id(buffer) : 0;
        enum rule rule = buffer ? buffer->model.rule : RULE_NONE;
        if (rule == RULE_COPIES)
            claim_pinned(stream, work, buffer, operand);
        else if (rule != RULE_NONE)
            add(stream, work, buffer, shape_of_bytes(buffer->range.start, buffer->range.end - buffer->range.start),
                operand->access);
    }
    if (policy.shares && !work->operands_known && add(stream, work, NULL, shape_of_bytes(0, UINTPTR_MAX), ACCESS_WRITE))
        group_set_locked(&guard.gate, &guard.given, true);
}
