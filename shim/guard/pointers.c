#include "shim/guard/pointers.h"

#include <string.h>

#include "shim/gate/filter.h"
#include "shim/guard/samples.h"
#include "shim/signal/fault.h"

enum { WINDOW = 16 << 10 };

struct reach reach;

static size_t escaped_pinned;

// The high halves of the lowest and the highest address that has ever been guarded.
static _Atomic uint32_t lowest = UINT32_MAX, highest;

// Nearly all data holds no pointer, and is passed over at the speed of the cache.
static bool may_hold_pointer(const char *bytes, size_t size)
{
    typedef uint32_t lanes __attribute__((vector_size(16)));
    uint32_t low = lowest, span = highest - low;
    lanes any = {0};
    for (size_t at = 0; at + sizeof any <= size; at += sizeof any) {
        lanes halves;
        __builtin_memcpy(&halves, bytes + at, sizeof halves);
        any |= (lanes)(halves - low <= span);
    }
    return any[1] || any[3] || size % sizeof any >= sizeof(uintptr_t);
}

struct search {
    uintptr_t start, end;
    void (*found)(uintptr_t pointer);
    bool finished;
};

static void run_search(void *argument)
{
    struct search *search = argument;
    bool more = true;
    for (uintptr_t start = search->start; more && start < search->end; start += WINDOW) {
        const char *bytes = (const char *)start;
        size_t size = smaller(search->end - start, WINDOW);
        more = false;
        if (!system_readable(bytes, size) || !may_hold_pointer(bytes, size))
            break;
        for (size_t at = 0; at + sizeof(uintptr_t) <= size; at += sizeof(uintptr_t)) {
            uintptr_t word;
            __builtin_memcpy(&word, bytes + at, sizeof word);
            if (filter_holds(word)) {
                search->found(word);
                more = true;
            }
        }
    }
    search->finished = true;
}

// Searches a part of a buffer, whatever locks it. False if a limited device's driver has closed it.
static bool search_buffer(const struct buffer_record *buffer, struct search search)
{
    struct extent pages = {page_floor(search.start), page_ceiling(search.end)};
    struct moment read = {0};
    if (guard.gate.closes_free_pages || pages_closed_for(&guard.gate, pages, ACCESS_READ))
        pages_open(&guard.gate,
                   (struct opening){.start = pages.start, .end = pages.end, .to = OPEN_TO_READ, .until = &read});
    if (buffer->kind->closed == CLOSED_AS_MANAGED)
        faults_try(run_search, &search);
    else
        run_search(&search);
    pages_end_openings(&guard.gate, &read);
    return search.finished;
}

static void escape(struct buffer_record *buffer)
{
    if (!list_empty(&buffer->escaped))
        return;
    list_append(&guard.escaped, &buffer->escaped);
    escaped_pinned += buffer->kind->rule == RULE_COPIES;
    buffer->given_to_kernel = true;
    samples_drop(NULL, buffer);
}

static void escape_at(uintptr_t pointer)
{
    struct buffer_record *buffer = buffer_at(pointer);
    if (buffer)
        escape(buffer);
}

static void lock_and_escape_at(uintptr_t pointer)
{
    guard_lock();
    escape_at(pointer);
    guard_unlock();
}

// The driver's managed memory is never read for a launch or a copy: that would move it to the host.
static bool can_read_freely(const struct buffer_record *buffer)
{
    return buffer->kind->closed != CLOSED_AS_MANAGED && !pages_closed_for(&guard.gate, buffer->pages, ACCESS_READ);
}

void guard_note_upload(uintptr_t start, size_t size)
{
    if (!filter_hits(start, size)) {
        run_search(&(struct search){start, start + size, lock_and_escape_at, false});
        return;
    }
    guard_lock();
    const struct buffer_record *source = buffer_at(start);
    struct extent pages = {page_floor(start), page_ceiling(start + size)};
    if (source && source->kind->closed != CLOSED_AS_MANAGED && !pages_closed_for(&guard.gate, pages, ACCESS_READ))
        search_buffer(source, (struct search){start, smaller(start + size, source->range.end), escape_at, false});
    guard_unlock();
}

bool pinned_memory_escaped(void)
{
    return escaped_pinned;
}

// The buffers that the one being read points to. One more than MOST_REACHED means that there are too many.
static uintptr_t targets[MOST_REACHED + 1];
static size_t target_count;

static void add_target(uintptr_t pointer)
{
    const struct buffer_record *buffer = target_count < COUNT(targets) ? buffer_at(pointer) : NULL;
    size_t i = 0;
    while (buffer && i < target_count && targets[i] != buffer->range.start)
        i++;
    if (buffer && i == target_count)
        targets[target_count++] = buffer->range.start;
}

static void forget_pointers(struct buffer_record *buffer)
{
    pool_give(&guard.pool, buffer->pointers, buffer->pointer_count * sizeof *buffer->pointers);
    buffer->pointers = NULL;
    buffer->pointer_count = 0;
}

static bool read_pointers(struct buffer_record *buffer)
{
    target_count = 0;
    if (!search_buffer(buffer, (struct search){buffer->range.start, buffer->range.end, add_target, false}))
        return false;
    forget_pointers(buffer);
    if (target_count && (buffer->pointers = pool_take(&guard.pool, target_count * sizeof *targets))) {
        memcpy(buffer->pointers, targets, target_count * sizeof *targets);
        buffer->pointer_count = target_count;
    }
    return buffer->pointer_count == target_count;
}

static bool reached(const struct buffer_record *buffer)
{
    for (size_t i = 0; i < reach.count; i++)
        if (reach.buffers[i] == buffer)
            return true;
    return false;
}

// Without `insist`, a closed buffer is not read. It still holds what was read before its claims closed it.
static void add(struct buffer_record *buffer, bool insist)
{
    if (!buffer || reach.unbounded || reached(buffer))
        return;
    if (reach.count == MOST_REACHED) {
        reach.unbounded = true;
        return;
    }
    reach.buffers[reach.count++] = buffer;
    if (insist || can_read_freely(buffer))
        reach.unbounded = !read_pointers(buffer);
    else if (buffer->kind->rule == RULE_GIVEN)
        reach.unbounded = !buffer->model.claims.root;
}

// Adds what the buffers from `first` on point to.
static void follow(size_t first, bool insist)
{
    for (size_t i = first; i < reach.count; i++)
        for (size_t at = 0; at < reach.buffers[i]->pointer_count; at++)
            add(buffer_at(reach.buffers[i]->pointers[at]), insist);
}

static void add_escaped(bool insist)
{
    for (struct list *link = guard.escaped.next; link != &guard.escaped && !reach.unbounded; link = link->next) {
        struct buffer_record *buffer = OWNER(link, struct buffer_record, escaped);
        if (insist || buffer->kind->closed != CLOSED_AS_MANAGED)
            add(buffer, insist);
    }
}

void reach_add(struct buffer_record *buffer)
{
    add(buffer, false);
}

void reach_follow(void)
{
    add_escaped(false);
    follow(0, false);
}

void reach_clear(void)
{
    reach.count = 0;
    reach.unbounded = false;
}

// Adds all that a kernel or graph may use through one of its claims.
static void follow_claim(const struct claim *claim)
{
    size_t first = reach.count;
    struct buffer_record *given = OWNER(claim, struct claim_record, model)->buffer;
    if (claim->work.kind != WORK_KERNEL && claim->work.kind != WORK_GRAPH)
        return;
    reach.unbounded |= !given;
    add(given, true);
    follow(first, true);
}

static const struct claim *claim_that_reaches(const struct buffer_record *buffer, const struct context *context)
{
    LIST_EACH(busy, &context->busy) {
        LIST_EACH(link, &OWNER(busy, struct stream, busy)->claims) {
            follow_claim(OWNER(link, struct claim, of_stream));
            if (reach.unbounded || reached(buffer))
                return OWNER(link, struct claim, of_stream);
        }
    }
    return NULL;
}

bool work_may_use(const struct buffer_record *buffer, struct need *user)
{
    const struct claim *claim = (const struct claim *)buffer->model.claims.root;
    if (!claim && !list_empty(&buffer->escaped))
        return true;
    LIST_EACH(link, &guard.model.contexts)
        claim = claim ? claim : claim_that_reaches(buffer, OWNER(link, struct context, link));
    if (claim) {
        *user = (struct need){claim->stream, claim->time, &claim->work};
    } else {
        add_escaped(true);
        follow(0, true);
    }
    bool may = claim || reach.unbounded || reached(buffer);
    reach_clear();
    return may;
}

bool later_kernel_may_signal(const struct claim *copy)
{
    const struct list *end = &copy->stream->claims;
    for (const struct list *link = copy->of_stream.next; link != end && !reach.unbounded; link = link->next) {
        const struct claim_record *later = OWNER(link, struct claim_record, model.of_stream);
        if (later->model.time > copy->time && later->buffer && !later->buffer->kind->pinned)
            follow_claim(&later->model);
    }
    bool may = false;
    for (size_t i = 0; i < reach.count; i++)
        may |= reach.buffers[i]->kind->pinned;
    reach_clear();
    return may;
}

void pointers_add(struct buffer_record *buffer)
{
    lowest = (uint32_t)smaller(lowest, buffer->range.start >> 32);
    highest = (uint32_t)larger(highest, buffer->range.end >> 32);
    list_init(&buffer->escaped);
    if (buffer->kind->variable)
        escape(buffer);
}

void pointers_remove(struct buffer_record *buffer)
{
    escaped_pinned -= !list_empty(&buffer->escaped) && buffer->kind->rule == RULE_COPIES;
    list_remove(&buffer->escaped);
    forget_pointers(buffer);
}
