#include "hooks/buffers.h"

#include <errno.h>
#include <limits.h>

#include "hooks/staging.h"
#include "shim/base/code.h"
#include "shim/gate/filter.h"
#include "shim/guard/observe.h"
#include "shim/report/report.h"
#include "shim/signal/masks.h"

// A limited device's driver closes pages whatever umguard wants. When another thread's launch makes a call fail that
// was legal when it began, it is checked, cured and made again.
enum { ATTEMPTS = 64 };

static struct touch touch_of(const struct buffers *buffers, word start, size_t size, enum access access)
{
    return (struct touch){start, size, access, .call = buffers->caller.name, .pc = buffers->caller.address};
}

void buffers_add(struct buffers *buffers, word start, size_t size, enum access access)
{
    struct touch touch = touch_of(buffers, start, size, access);
    if (start)
        touch_range(&touch, &buffers->use);
}

// A structure that says where the buffers are. If it cannot be read, the call is left to fail with EFAULT.
static bool add_readable(struct buffers *buffers, word start, size_t size, enum access access)
{
    buffers_add(buffers, start, size, access);
    bool readable = filter_in_use() && system_readable((const void *)start, size);
    if (!readable)
        buffers->payload.form = PAYLOAD_NONE;
    return readable;
}

void buffers_add_vector(struct buffers *buffers, word vector, size_t count, enum access access)
{
    const struct iovec *pieces = (const struct iovec *)vector;
    if (count > IOV_MAX)
        buffers->payload.form = PAYLOAD_NONE;
    else if (add_readable(buffers, vector, count * sizeof *pieces, ACCESS_READ))
        for (size_t i = 0; i < count; i++)
            buffers_add(buffers, (word)pieces[i].iov_base, pieces[i].iov_len, access);
}

static void add_message(struct buffers *buffers, const struct msghdr *message, enum access access)
{
    buffers_add(buffers, (word)message->msg_name, message->msg_namelen, access);
    buffers_add(buffers, (word)message->msg_control, message->msg_controllen, access);
    buffers_add_vector(buffers, (word)message->msg_iov, message->msg_iovlen, access);
}

void buffers_add_payload(struct buffers *buffers, struct payload payload)
{
    const word *a = buffers->words;
    word start = a[payload.at];
    size_t count = smaller((unsigned)a[payload.at + 1], IOV_MAX);
    buffers->payload = payload;
    if (payload.form == PAYLOAD_DATA) {
        buffers_add(buffers, start, a[payload.size_at], payload.access);
    } else if (payload.form == PAYLOAD_ITEMS) {
        buffers_add(buffers, start, a[payload.size_at] * a[payload.size_at + 1], payload.access);
    } else if (payload.form == PAYLOAD_VECTOR) {
        buffers_add_vector(buffers, start, (unsigned)a[payload.at + 1], payload.access);
    } else if (payload.form == PAYLOAD_MESSAGE) {
        if (add_readable(buffers, start, sizeof(struct msghdr), payload.access))
            add_message(buffers, (const struct msghdr *)start, payload.access);
    } else if (add_readable(buffers, start, count * sizeof(struct mmsghdr), ACCESS_WRITE)) {
        for (size_t i = 0; i < count; i++)
            add_message(buffers, &((const struct mmsghdr *)start)[i].msg_hdr, payload.access);
    }
}

void buffers_add_answer(struct buffers *buffers, int at, size_t size)
{
    word start = buffers->words[at];
    buffers_add(buffers, start, size, ACCESS_WRITE);
    if (filter_hits(start, 1) && filter_hits(start + size - 1, 1) && buffers->answer_count < COUNT(buffers->answers))
        buffers->answers[buffers->answer_count++] = (struct answer_place){at, size};
}

void buffers_add_address(struct buffers *buffers, int at)
{
    const word *a = buffers->words;
    if (!a[at] || !add_readable(buffers, a[at + 1], sizeof(socklen_t), ACCESS_WRITE))
        return;
    buffers_add_answer(buffers, at, *(const socklen_t *)a[at + 1]);
    buffers_add_answer(buffers, at + 1, sizeof(socklen_t));
}

void buffers_add_lock(struct buffers *buffers, word lock)
{
    buffers->use.sleeps = true;
    buffers_add(buffers, lock, sizeof(int), ACCESS_WRITE);
    // The word that the thread sleeps on may lie further in, and so on the next page. No lock is longer than a rwlock.
    word last = lock + sizeof(pthread_rwlock_t) - 1;
    if (page_floor(last) != page_floor(lock))
        buffers_add_maybe(buffers, last);
}

void buffers_add_maybe(struct buffers *buffers, word start)
{
    struct touch touch = touch_of(buffers, start, 1, ACCESS_READ);
    touch.unsure = true;
    touch_range(&touch, &buffers->use);
}

void buffers_add_anything(struct buffers *buffers, word start)
{
    if (self.in_driver || code_in_driver(buffers->caller.address))
        return;
    buffers->use.opaque = true;
    buffers_add(buffers, start, 1, ACCESS_READ);
}

void buffers_hide_mask(struct buffers *buffers, word *mask)
{
    if (!*mask || *mask == (word)&buffers->mask)
        return;
    // The kernel's mask is one word, and a caller of syscall() may have no more.
    buffers->mask = (sigset_t){{*(const unsigned long *)*mask}};
    masks_hide(&buffers->mask);
    *mask = (word)&buffers->mask;
}

static void end(struct call_frame *frame)
{
    staging_end(OWNER(frame, struct buffers, frame));
    guard_end_openings(frame);
}

static bool worth_repeating(struct buffers *buffers, int attempt)
{
    struct touch touch = touch_of(buffers, 0, 0, ACCESS_WRITE);
    return (attempt == 1 && buffers->use.opaque && touch_unknown_range(&touch, &buffers->use)) ||
           (buffers->use.by_driver && attempt < ATTEMPTS);
}

long buffers_call(struct caller caller, buffers_lister *list, libc_callee *callee, word *words)
{
    struct buffers buffers = {.caller = caller, .words = words, .use.by_kernel = true};
    frame_enter(&buffers.frame, FRAME_LIBC, end);
    long result;
    for (int attempt = 1;; attempt++) {
        buffers.answer_count = 0;
        list(&buffers, words);
        if (!buffers.use.guarded && !buffers.use.opaque) {
            frame_leave(&buffers.frame);
            return callee(words);
        }
        result = buffers.use.by_driver ? staging_call(&buffers, callee) : callee(words);
        bool failed = (int)result == -1 && errno == EFAULT;
        if (attempt > 1 && !failed)
            TELL(EVENT_UNKNOWN); // no observer has heard what memory it used
        if (buffers.use.waited && !failed)
            report_notice(
                "%s failed with EFAULT while the GPU was active, and was made again after a wait: it is given "
                "managed memory, and a sync is missing before it",
                caller.name);
        if (!failed || buffers.bad_address || !worth_repeating(&buffers, attempt))
            break;
    }
    frame_leave(&buffers.frame);
    return result;
}
