#include "shim/model/judge.h"

#include "shim/model/blocker.h"

// Past this many unsynchronized attaches of one allocation, the oldest is taken as done.
enum { ATTACH_LIMIT = 16 };

static const struct judgement legal = {.verdict = VERDICT_LEGAL};

void buffer_init(struct model *model, struct buffer *buffer, enum attachment attachment)
{
    *buffer = (struct buffer){.owner = {attachment, NULL}, .born = ++model->clock, .origin = attachment};
}

static void apply_oldest(struct model *model, struct buffer *buffer)
{
    struct attach *attach = buffer->attaches;
    buffer->attaches = attach->next;
    stream_release(model, buffer->owner.stream);
    buffer->owner = attach->owner;
    stream_release(model, attach->stream);
    pool_give(model->pool, attach, sizeof *attach);
}

void buffer_release(struct model *model, struct buffer *buffer)
{
    while (buffer->attaches)
        apply_oldest(model, buffer);
    stream_release(model, buffer->owner.stream);
}

static bool stream_gone(const struct owner *owner)
{
    return owner->stream && owner->stream->retired;
}

// A callback's start completes its place in the stream, but the stream has not drained until it returns.
static bool may_have_reverted(const struct owner *owner)
{
    return stream_gone(owner) && !blocker_blocks(owner->stream->blocker);
}

static void settle(struct model *model, struct buffer *buffer)
{
    unsigned count = 0;
    unsigned complete = 0;
    for (const struct attach *attach = buffer->attaches; attach; attach = attach->next) {
        count++;
        if (attach->time <= attach->stream->done[VIEW_STRICT])
            complete = count;
    }
    if (count > ATTACH_LIMIT && !complete)
        complete = 1;
    while (complete--)
        apply_oldest(model, buffer);

    if (may_have_reverted(&buffer->owner) && stream_complete(buffer->owner.stream)) {
        stream_release(model, buffer->owner.stream);
        buffer->owner = (struct owner){buffer->origin, NULL};
    }
}

void buffer_attach(struct model *model, struct buffer *buffer, struct stream *stream, enum attachment attachment,
                   const struct work *call)
{
    uint64_t time = model_order(model, stream);
    model->epoch++;
    buffer->last_attach = time;
    struct attach *attach = pool_take(model->pool, sizeof *attach);
    if (!attach)
        return;
    *attach = (struct attach){
        .owner = {attachment, attachment == ATTACH_SINGLE ? stream_retain(stream) : NULL},
        .stream = stream_retain(stream),
        .time = time,
        .work_ahead = stream->last_certain,
        .call = *call,
    };
    struct attach **last = &buffer->attaches;
    while (*last)
        last = &(*last)->next;
    *last = attach;
    settle(model, buffer);
}

static struct judgement illegal(struct stream *stream)
{
    return (struct judgement){VERDICT_ILLEGAL, REASON_ACTIVE, stream, stream_work(stream, VIEW_LENIENT), NULL};
}

static struct stream *locking_stream(const struct model *model, const struct owner *owner, enum view view)
{
    if (owner->attachment == ATTACH_GLOBAL)
        return model_active_stream(model, view);
    return owner->stream && stream_active(model, owner->stream, view) ? owner->stream : NULL;
}

static struct judgement judge_owner(const struct model *model, const struct owner *owner)
{
    struct stream *stream = locking_stream(model, owner, VIEW_LENIENT);
    if (stream)
        return illegal(stream);
    stream = locking_stream(model, owner, VIEW_STRICT);
    if (!stream)
        return legal;
    if (stream->last[VIEW_LENIENT] > stream->done[VIEW_STRICT])
        return (struct judgement){VERDICT_UNSPECIFIED, REASON_DOUBTFUL_SYNC, stream, &stream->work[VIEW_LENIENT], NULL};
    const struct work *work = stream_work(stream, VIEW_STRICT);
    enum reason reason = work->weight == WEIGHT_PLAIN_COPY ? REASON_PLAIN_COPY : REASON_DOUBTFUL_SYNC;
    return (struct judgement){VERDICT_UNSPECIFIED, reason, stream, work, NULL};
}

static bool locked_by(const struct owner *owner, const struct stream *stream)
{
    return owner->attachment == ATTACH_GLOBAL || owner->stream == stream;
}

// An active stream that locks the attach's owner with work that is queued behind the attach.
static struct stream *active_behind(const struct model *model, const struct attach *attach)
{
    const struct stream *own = attach->stream;
    const struct stream *legacy = own->context->legacy;
    LIST_EACH(link, &model->active[VIEW_LENIENT]) {
        struct stream *stream = OWNER(link, struct stream, active[VIEW_LENIENT]);
        bool ordered = stream == own || (stream->context == own->context &&
                                         ((own == legacy && stream->blocking) || (stream == legacy && own->blocking)));
        if (ordered && stream->last[VIEW_LENIENT] > attach->time && locked_by(&attach->owner, stream))
            return stream;
    }
    return NULL;
}

// The allocation may have any of several owners. The touch is legal if it is so for all of them, illegal if it is so
// for all of them or if work surely runs under one that it locks, and else unspecified.
static struct judgement judge_unsettled(const struct model *model, const struct buffer *buffer)
{
    static const struct work destruction = {.name = NULL};
    const struct owner origin = {buffer->origin, NULL};
    const struct owner *owner = &buffer->owner;
    struct judgement first = judge_owner(model, owner);
    struct judgement doubt = {VERDICT_UNSPECIFIED, REASON_PENDING_ATTACH, NULL, NULL, NULL};
    bool agreed = true;
    uint64_t since = 0;

    for (const struct attach *attach = buffer->attaches; attach; attach = attach->next) {
        struct stream *stream = attach->stream;
        uint64_t ahead =
            attach->work_ahead < stream->last[VIEW_LENIENT] ? attach->work_ahead : stream->last[VIEW_LENIENT];
        if (ahead > stream->done[VIEW_LENIENT] && ahead > since && locked_by(owner, stream))
            return illegal(stream);
        if (may_have_reverted(owner))
            agreed &= judge_owner(model, &origin).verdict == first.verdict;
        owner = &attach->owner;
        since = attach->time;
        agreed &= judge_owner(model, owner).verdict == first.verdict;
        doubt.stream = stream;
        doubt.work = &attach->call;
        if (!attach->next && (stream = active_behind(model, attach)))
            return illegal(stream);
    }
    if (may_have_reverted(owner)) {
        if (!buffer->attaches && first.verdict == VERDICT_ILLEGAL)
            return first;
        agreed &= judge_owner(model, &origin).verdict == first.verdict;
        if (!doubt.stream) {
            doubt.stream = owner->stream;
            doubt.work = first.work ? first.work : &destruction;
        }
    }
    return agreed ? first : doubt;
}

bool buffer_settled(const struct buffer *buffer)
{
    return !buffer->attaches && !stream_gone(&buffer->owner);
}

struct judgement judge_attachment(struct model *model, struct buffer *buffer)
{
    settle(model, buffer);
    struct judgement judgement =
        buffer_settled(buffer) ? judge_owner(model, &buffer->owner) : judge_unsettled(model, buffer);
    if (judgement.verdict == VERDICT_ILLEGAL && !judgement.stream->in_flight[VIEW_LENIENT] &&
        judgement.stream->last[VIEW_LENIENT] < buffer->born && buffer->origin == ATTACH_GLOBAL) {
        judgement.verdict = VERDICT_UNSPECIFIED;
        judgement.reason = REASON_BORN_BUSY;
    }
    return judgement;
}

struct owner buffer_latest_owner(const struct buffer *buffer)
{
    struct owner owner = buffer->owner;
    for (const struct attach *attach = buffer->attaches; attach; attach = attach->next)
        owner = attach->owner;
    return stream_gone(&owner) ? (struct owner){buffer->origin, NULL} : owner;
}

bool buffer_usable_from(const struct buffer *buffer, const struct stream *stream)
{
    struct owner owner = buffer_latest_owner(buffer);
    return locked_by(&owner, stream);
}

const struct ranges *buffer_common_claims(const struct model *model, const struct buffer *buffer)
{
    if (buffer->rule != RULE_GIVEN || buffer_latest_owner(buffer).attachment != ATTACH_GLOBAL)
        return NULL;
    return buffer->escaped ? &model->escaped_claims : &model->blind_claims;
}

struct judgement judge_claim(const struct claim *claim)
{
    struct stream *stream = claim->stream;
    if (claim->time <= stream->done[VIEW_STRICT])
        return legal;
    if (claim->time <= stream->done[VIEW_LENIENT])
        return (struct judgement){VERDICT_UNSPECIFIED, REASON_DOUBTFUL_SYNC, stream, &claim->work, claim};
    if (!claim->by_kernel &&
        (claim->signalled || (claim->time <= stream->signalled && claim->work.kind != WORK_KERNEL)))
        return (struct judgement){VERDICT_UNSPECIFIED, REASON_SIGNALLED, stream, &claim->work, claim};
    return (struct judgement){VERDICT_ILLEGAL, REASON_ACTIVE, stream, &claim->work, claim};
}

static int gravity(const struct judgement *judgement)
{
    bool by_copy = judgement->claim && !judgement->claim->by_kernel;
    return 4 * (int)judgement->verdict + (judgement->verdict ? 2 * by_copy : 0) +
           (judgement->reason == REASON_SIGNALLED);
}

// The gravest judgement, and among equals that of the latest claim.
static struct judgement judge_claims(const struct ranges *claims, const struct shape *bytes, enum access access,
                                     bool in_callback)
{
    struct judgement worst = legal;
    CLAIMS_EACH(claim, claims, bytes->start, shape_end(bytes)) {
        if (!claim_conflicts(claim, bytes, access, in_callback))
            continue;
        struct judgement judgement = judge_claim(claim);
        if (gravity(&judgement) > gravity(&worst) ||
            (worst.claim && gravity(&judgement) == gravity(&worst) && claim->time > worst.claim->time))
            worst = judgement;
    }
    return worst;
}

struct judgement judge_touch(struct model *model, struct buffer *buffer, const struct shape *bytes, enum access access,
                             bool in_callback)
{
    if (buffer->rule == RULE_ATTACHMENT)
        return judge_attachment(model, buffer);
    if (buffer->rule == RULE_NONE)
        return legal;
    struct judgement judgement = judge_claims(&buffer->claims, bytes, access, in_callback);
    const struct ranges *common = judgement.verdict == VERDICT_LEGAL ? buffer_common_claims(model, buffer) : NULL;
    return common ? judge_claims(common, bytes, access, in_callback) : judgement;
}

static struct stream *held_under(const struct model *model, const struct buffer *buffer, struct owner owner,
                                 uint64_t time)
{
    if (stream_gone(&owner))
        owner = (struct owner){buffer->origin, NULL};
    return owner.attachment == ATTACH_HOST ? NULL : model_held_stream(model, owner.stream, time);
}

struct stream *buffer_held_stream(const struct model *model, const struct buffer *buffer, uint64_t time)
{
    if (buffer->rule != RULE_ATTACHMENT)
        return NULL;
    // Work that was queued before an attach meets the owner from before it.
    struct owner owner = buffer->owner;
    for (const struct attach *attach = buffer->attaches; attach; attach = attach->next) {
        struct stream *stream = held_under(model, buffer, owner, attach->time < time ? attach->time : time);
        if (stream)
            return stream;
        owner = attach->owner;
    }
    return held_under(model, buffer, owner, time);
}
