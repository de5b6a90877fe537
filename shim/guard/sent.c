// Pinned bytes that another process may be reading through the kernel, as the receiver of an MPI message does. It would
// fail on a page that is closed for a neighbour's download, so the pages at the message's two ends stay readable.
// Nothing says when it has finished; but the program must know that before it downloads to those bytes, or frees them.
#include "shim/guard/state.h"

// MPI libraries copy smaller messages themselves.
enum { SMALLEST_MESSAGE = 1024, MOST_MESSAGES = 64 };

static struct message {
    struct extent bytes;
    struct moment received;
} messages[MOST_MESSAGES];
static size_t message_count;

void sent_end(struct extent bytes)
{
    for (struct message *message = messages; message < messages + smaller(message_count, MOST_MESSAGES); message++)
        if (message->bytes.start < bytes.end && bytes.start < message->bytes.end)
            pages_end_exceptions(&guard.gate, &message->received);
}

static void keep_readable(uintptr_t edge, struct moment *until)
{
    if (edge != page_floor(edge))
        pages_except(&guard.gate,
                     (struct exception){
                         .start = page_floor(edge), .end = page_ceiling(edge), .rights = RIGHTS_READ, .until = until});
}

void guard_send(struct extent bytes)
{
    guard_lock();
    const struct buffer_record *buffer = buffer_at(bytes.start);
    if (buffer && buffer->model.rule == RULE_COPIES && bytes.end - bytes.start >= SMALLEST_MESSAGE) {
        struct message *message = &messages[message_count++ % MOST_MESSAGES];
        pages_end_exceptions(&guard.gate, &message->received);
        message->bytes = bytes;
        keep_readable(bytes.start, &message->received);
        keep_readable(bytes.end, &message->received);
    }
    guard_unlock();
}

// One moment for all threads: an error handler may leave a collective call without returning.
static struct moment collectives_end;
static unsigned collectives;

static void keep_edges_readable(struct extent pages)
{
    for (const struct buffer_record *buffer = buffer_first(pages.start, pages.end); buffer;
         buffer = buffer_first(buffer->range.end, pages.end)) {
        CLAIMS_EACH(claim, &buffer->model.claims, 0, UINTPTR_MAX) {
            if (buffer->model.rule != RULE_COPIES || claim->access != ACCESS_WRITE)
                continue;
            uintptr_t edges[] = {claim->shape.start, shape_end(&claim->shape)};
            for (size_t i = 0; i < COUNT(edges); i++)
                if (pages.start <= edges[i] && edges[i] < pages.end)
                    keep_readable(edges[i], &collectives_end);
        }
    }
}

void guard_begin_collective(void)
{
    guard_lock();
    collectives++;
    struct extent pages = {0};
    for (const struct span *span; (span = span_first(&guard.gate, pages.end, UINTPTR_MAX));) {
        pages = (struct extent){larger(span->range.start, pages.end), span->range.end};
        if (span->keyed || span->state != RIGHTS_NONE)
            continue;
        if (span->denials[true] || (span->group && span->group->tenant.locked))
            keep_edges_readable(pages);
        else // it is closed only for an observer's sake
            pages_except(&guard.gate,
                         (struct exception){
                             .start = pages.start, .end = pages.end, .rights = RIGHTS_READ, .until = &collectives_end});
    }
    guard_unlock();
}

void guard_end_collective(void)
{
    guard_lock();
    if (--collectives == 0)
        pages_end_exceptions(&guard.gate, &collectives_end);
    guard_unlock();
}
