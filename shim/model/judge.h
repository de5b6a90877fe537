// Whether the host may touch a buffer now: its rule, set against the model's work.
// Plain data with no lock of its own; all of it may run in a signal handler.
#pragma once

#include "shim/model/claims.h"

// Who an allocation is attached to.
struct owner {
    enum attachment attachment;
    struct stream *stream; // with ATTACH_SINGLE; a reference
};

// An attach that is not yet known to have taken effect.
struct attach {
    struct attach *next;
    struct owner owner;
    struct stream *stream;
    uint64_t time;
    uint64_t work_ahead; // the stream's latest certain work when the attach was queued, held back or not
    struct work call;
};

// What locks a buffer.
enum rule {
    RULE_ATTACHMENT, // a limited device's rule: any work, one stream's, or none
    RULE_GIVEN,      // mode=share: only work that may use it
    RULE_COPIES,     // the program's pinned memory: copies, for the bytes that they use, and kernels that claim it
    RULE_NONE,
};

// The model's part of one allocation.
struct buffer {
    enum rule rule;
    struct ranges claims; // under every rule, to tell which work was given it
    bool escaped;         // its address has been uploaded, so any kernel may use it
    struct owner owner;
    struct attach *attaches; // oldest first
    uint64_t born, last_attach;
    enum attachment origin; // the flag it was allocated with, which a stream's destruction restores
};

struct judgement {
    enum verdict verdict;
    enum reason reason;
    struct stream *stream;     // to wait for; there may be others after it
    const struct work *work;   // in that stream; valid until the model changes
    const struct claim *claim; // under RULE_GIVEN and RULE_COPIES
};

void buffer_init(struct model *model, struct buffer *buffer, enum attachment attachment);
void buffer_release(struct model *model, struct buffer *buffer);

// Queues an attach in a stream. `call` describes it for reports.
void buffer_attach(struct model *model, struct buffer *buffer, struct stream *stream, enum attachment attachment,
                   const struct work *call);

// `bytes` is one row.
struct judgement judge_touch(struct model *model, struct buffer *buffer, const struct shape *bytes, enum access access,
                             bool in_callback);

// The same for a touch that conflicts with this claim.
struct judgement judge_claim(const struct claim *claim);

// The same for a buffer under RULE_ATTACHMENT, all of whose touches are alike.
struct judgement judge_attachment(struct model *model, struct buffer *buffer);

// The attachment that work submitted now will meet.
struct owner buffer_latest_owner(const struct buffer *buffer);

// A limited device lets a kernel use only Global memory, and what is attached to its own stream.
bool buffer_usable_from(const struct buffer *buffer, const struct stream *stream);

// The claims that lock it besides its own, or NULL.
const struct ranges *buffer_common_claims(const struct model *model, const struct buffer *buffer);

// False while the owner may still change with no further attach.
bool buffer_settled(const struct buffer *buffer);

// A stream with work from up to `time` that a callback holds back, and that will lock the buffer once it starts.
struct stream *buffer_held_stream(const struct model *model, const struct buffer *buffer, uint64_t time);
