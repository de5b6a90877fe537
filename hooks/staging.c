#include "hooks/staging.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

// A larger transfer is split into parts. No datagram is this large.
enum { LARGEST_PART = 16 << 20 };

// In the place of a call's result: the program's memory could not be copied, and nothing has been moved yet.
#define NOT_STAGED LONG_MIN

static void release(struct stage *stage)
{
    char *bytes = stage->bytes;
    stage->bytes = NULL;
    if (bytes)
        system_call(SYS_munmap, bytes, stage->size);
}

// A jump out of this runs it again, so each thing is forgotten before it is given back.
void staging_end(struct buffers *buffers)
{
    release(&buffers->payload_stage);
    release(&buffers->answer_stage);
    FILE *locked = buffers->locked;
    buffers->locked = NULL;
    if (locked)
        funlockfile(locked);
}

static char *reserve(struct stage *stage, size_t size)
{
    long start = system_call(SYS_mmap, NULL, size, (long)(PROT_READ | PROT_WRITE),
                             (long)(MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE), -1L, 0L);
    *stage = (struct stage){start < 0 ? NULL : (char *)start, size};
    return stage->bytes;
}

// Every use of the program's memory goes through this. That memory may be gone: an exit ends the context, whatever
// other threads are doing.
static bool copy(struct buffers *buffers, void *to, const void *from, size_t size)
{
    buffers->bad_address = buffers->bad_address || !system_copy(to, from, size);
    return !buffers->bad_address;
}

#define ASSIGN(buffers, to, from) copy(buffers, &(to), &(from), sizeof(to))

// Copies the program's memory to the stage for ACCESS_READ, or back for ACCESS_WRITE.
static bool copy_checked(struct buffers *buffers, void *own, void *staged, size_t size, enum access access)
{
    int error = errno;
    buffers_add(buffers, (word)own, size, access);
    errno = error;
    return access == ACCESS_READ ? copy(buffers, staged, own, size) : copy(buffers, own, staged, size);
}

static bool is_regular_file(word descriptor)
{
    struct stat facts;
    return system_call(SYS_fstat, descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
}

// Moves the bytes from `done` on. Returns how many have been moved in all, or -1, or NOT_STAGED.
static long move_parts(struct buffers *buffers, libc_callee *callee, word *a, size_t done, size_t size)
{
    const struct payload *payload = &buffers->payload;
    char *data = (char *)a[payload->at], *stage = buffers->payload_stage.bytes;
    word offset = payload->offset_at >= 0 ? a[payload->offset_at] : 0;
    a[payload->at] = (word)stage;
    a[payload->size_at] = 1;
    for (;;) {
        size_t part = a[payload->size_at + (payload->form == PAYLOAD_ITEMS)] = smaller(size - done, LARGEST_PART);
        if (payload->offset_at >= 0)
            a[payload->offset_at] = offset + done;
        if (payload->access == ACCESS_READ && !copy_checked(buffers, data + done, stage, part, ACCESS_READ))
            return done ? (long)done : NOT_STAGED;
        long moved = callee(a);
        if (moved < 0)
            return done ? (long)done : moved;
        if (payload->access == ACCESS_WRITE &&
            !copy_checked(buffers, data + done, stage, smaller((size_t)moved, part), ACCESS_WRITE))
            return (long)done;
        done += (size_t)moved;
        if ((size_t)moved != part || done == size)
            return (long)done;
    }
}

// A large transfer must not be interleaved with another thread's. So a stream stays locked between the parts. A regular
// file first gets the whole call unstaged, which stops short only if the program lacks a sync.
static long move_data(struct buffers *buffers, libc_callee *callee, word *a)
{
    const struct payload *payload = &buffers->payload;
    bool stdio = payload->form == PAYLOAD_ITEMS;
    size_t item = stdio ? a[payload->size_at] : 1;
    size_t size = a[payload->size_at + stdio] * item;
    if (!reserve(&buffers->payload_stage, smaller(size, LARGEST_PART)))
        return callee(a);
    long done = 0;
    if (size > LARGEST_PART && stdio) {
        flockfile((FILE *)a[payload->size_at + 2]);
        buffers->locked = (FILE *)a[payload->size_at + 2];
    } else if (size > LARGEST_PART && payload->at && is_regular_file(a[0])) {
        done = callee(a);
        if ((size_t)done == size || (done < 0 && errno != EFAULT))
            return done;
    }
    long moved = move_parts(buffers, callee, a, done < 0 ? 0 : (size_t)done, size);
    return moved < 0 ? moved : moved / (long)item;
}

// Copies up to `size` bytes between a vector's pieces and `run`, in the stage. If `run` is NULL, only counts them.
static size_t copy_vector(struct buffers *buffers, const struct msghdr *message, char *run, size_t size,
                          enum access access)
{
    size_t done = 0;
    struct msghdr header;
    struct iovec piece;
    if (!ASSIGN(buffers, header, *message))
        return 0;
    for (size_t i = 0; i < header.msg_iovlen && done < size && ASSIGN(buffers, piece, header.msg_iov[i]); i++) {
        size_t length = smaller(piece.iov_len, size - done);
        if (run)
            copy_checked(buffers, piece.iov_base, run + done, length, access);
        done += length;
    }
    return done;
}

// What a received message has besides its bytes.
struct envelope {
    struct sockaddr_storage name;
    char control[4096];
};

static void stage_envelope(struct msghdr *staged, struct envelope *envelope)
{
    staged->msg_name = staged->msg_name ? &envelope->name : NULL;
    if (staged->msg_control && staged->msg_controllen <= sizeof envelope->control)
        staged->msg_control = envelope->control;
}

static void return_envelope(struct buffers *buffers, struct msghdr *own, const struct msghdr *staged)
{
    struct msghdr header;
    if (!ASSIGN(buffers, header, *own))
        return;
    if (staged->msg_name)
        copy_checked(buffers, header.msg_name, staged->msg_name, smaller(header.msg_namelen, staged->msg_namelen),
                     ACCESS_WRITE);
    if (staged->msg_control != header.msg_control)
        copy_checked(buffers, header.msg_control, staged->msg_control, staged->msg_controllen, ACCESS_WRITE);
    ASSIGN(buffers, own->msg_namelen, staged->msg_namelen);
    ASSIGN(buffers, own->msg_controllen, staged->msg_controllen);
    ASSIGN(buffers, own->msg_flags, staged->msg_flags);
}

// A plain vector is treated as one message. The stage holds the headers, then a piece and an envelope for each, then
// their bytes.
static long move_messages(struct buffers *buffers, libc_callee *callee, word *a)
{
    const struct payload *payload = &buffers->payload;
    struct mmsghdr vector = {
        .msg_hdr = {.msg_iov = (struct iovec *)a[payload->at], .msg_iovlen = (unsigned)a[payload->at + 1]}};
    struct mmsghdr *own = payload->form == PAYLOAD_VECTOR ? &vector : (struct mmsghdr *)a[payload->at];
    bool many = payload->form == PAYLOAD_MESSAGES;
    size_t count = many ? smaller((unsigned)a[payload->at + 1], IOV_MAX) : 1;
    size_t lead = page_ceiling(count * (sizeof(struct mmsghdr) + sizeof(struct iovec) + sizeof(struct envelope)));
    size_t size = lead;
    for (size_t i = 0; i < count; i++)
        size += copy_vector(buffers, &own[i].msg_hdr, NULL, INT_MAX, payload->access);
    struct mmsghdr *staged = (void *)reserve(&buffers->payload_stage, size);
    if (!staged)
        return callee(a);

    struct iovec *pieces = (struct iovec *)(staged + count);
    struct envelope *envelopes = (struct envelope *)(pieces + count);
    for (size_t i = 0, used = lead; i < count; used += pieces[i++].iov_len) {
        char *run = (char *)staged + used;
        pieces[i] =
            (struct iovec){run, copy_vector(buffers, &own[i].msg_hdr, payload->access == ACCESS_READ ? run : NULL,
                                            smaller(size - used, INT_MAX), ACCESS_READ)};
        ASSIGN(buffers, staged[i].msg_hdr, own[i].msg_hdr);
        staged[i].msg_hdr.msg_iov = &pieces[i];
        staged[i].msg_hdr.msg_iovlen = 1;
        if (payload->access == ACCESS_WRITE)
            stage_envelope(&staged[i].msg_hdr, &envelopes[i]);
    }
    a[payload->at] = payload->form == PAYLOAD_VECTOR ? (word)pieces : (word)staged;
    a[payload->at + 1] = payload->form == PAYLOAD_VECTOR ? 1 : a[payload->at + 1];
    long result = buffers->bad_address ? NOT_STAGED : callee(a);

    for (size_t i = 0; result >= 0 && i < (many ? (size_t)result : 1); i++) {
        if (many)
            ASSIGN(buffers, own[i].msg_len, staged[i].msg_len);
        if (payload->access == ACCESS_READ)
            continue;
        copy_vector(buffers, &own[i].msg_hdr, pieces[i].iov_base, many ? staged[i].msg_len : (size_t)result,
                    ACCESS_WRITE);
        return_envelope(buffers, &own[i].msg_hdr, &staged[i].msg_hdr);
    }
    return result;
}

// Each answer is staged twice. The call gets the first copy, and the second shows afterwards what the call has changed.
static void stage_answers(struct buffers *buffers, word *a)
{
    size_t size = 0;
    for (unsigned i = 0; i < buffers->answer_count; i++)
        size += page_ceiling(2 * buffers->answers[i].size);
    char *staged = size ? reserve(&buffers->answer_stage, size) : NULL;
    for (const struct answer_place *answer = buffers->answers;
         staged && answer < buffers->answers + buffers->answer_count; answer++) {
        copy_checked(buffers, (void *)a[answer->at], staged, answer->size, ACCESS_READ);
        memcpy(staged + answer->size, staged, answer->size);
        a[answer->at] = (word)staged;
        staged += page_ceiling(2 * answer->size);
    }
}

static void return_answers(struct buffers *buffers, const word *a)
{
    for (unsigned i = 0; buffers->answer_stage.bytes && i < buffers->answer_count; i++) {
        const struct answer_place *answer = &buffers->answers[i];
        char *staged = (char *)a[answer->at];
        size_t changed = answer->size;
        while (changed && staged[changed - 1] == staged[answer->size + changed - 1])
            changed--;
        copy_checked(buffers, (void *)buffers->words[answer->at], staged, changed, ACCESS_WRITE);
    }
}

long staging_call(struct buffers *buffers, libc_callee *callee)
{
    word a[MOST_WORDS];
    memcpy(a, buffers->words, sizeof a);
    stage_answers(buffers, a);
    bool in_parts = buffers->payload.form == PAYLOAD_DATA || buffers->payload.form == PAYLOAD_ITEMS;
    long result = buffers->bad_address                    ? NOT_STAGED
                  : buffers->payload.form == PAYLOAD_NONE ? callee(a)
                  : in_parts                              ? move_data(buffers, callee, a)
                                                          : move_messages(buffers, callee, a);
    return_answers(buffers, a);
    staging_end(buffers);
    if (result == NOT_STAGED)
        return callee(buffers->words);
    if (!buffers->bad_address || (in_parts && result > 0))
        return result;
    errno = EFAULT;
    return buffers->payload.form == PAYLOAD_ITEMS ? 0 : -1;
}
