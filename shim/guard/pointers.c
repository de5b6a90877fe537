#include "shim/guard/pointers.h"

#include <string.h>

#include "shim/gate/filter.h"
#include "shim/guard/observe.h"
#include "shim/guard/samples.h"
#include "shim/guard/work.h"
#include "shim/report/counts.h"
#include "shim/signal/fault.h"

enum { SMALL_UPLOAD = 4 << 10, SMALL_ALLOCATION = 16 << 10, FIRST_WINDOW = 1 << 10, WINDOW = 16 << 10 };

// A buffer that has pointers further in than this may point to any.
enum { LONGEST_SEARCH = 1 << 20 };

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
    size_t small;                              // up to this size it is searched whole
    struct extent (*found)(uintptr_t pointer); // returns the bytes of the buffer there, if there is one
    uintptr_t reached;                         // the end of what was searched; 0 if the search has faulted
};

// True if the window has a pointer to some other memory than the searched one. Runs of pointers into one buffer are
// common, so `last` is the latest.
static bool search_window(const struct search *search, const char *bytes, size_t size, struct extent *last)
{
    bool any = false;
    for (size_t at = 0; at + sizeof(uintptr_t) <= size; at += sizeof(uintptr_t)) {
        uintptr_t word;
        __builtin_memcpy(&word, bytes + at, sizeof word);
        if (word >= search->start && word < search->end)
            continue;
        if ((word < last->start || word >= last->end) && filter_holds(word))
            *last = search->found(word);
        any |= last->start <= word && word < last->end;
    }
    return any;
}

static void run_search(void *argument)
{
    struct search *search = argument;
    struct extent last = {0};
    uintptr_t start = search->start;
    size_t size = search->end - start <= search->small ? search->small : FIRST_WINDOW;
    for (bool more = true; more && start < search->end; start += size, size = WINDOW) {
        const char *bytes = (const char *)start;
        size = smaller(search->end - start, size);
        more =
            system_readable(bytes, size) && may_hold_pointer(bytes, size) && search_window(search, bytes, size, &last);
    }
    search->reached = start;
}

// Searches a part of a buffer, whatever locks it. Returns how far it came: 0 if a limited device's driver has closed
// it.
static uintptr_t search_buffer(const struct buffer_record *buffer, struct search search)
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
    return search.reached;
}

static struct extent bytes_of(const struct buffer_record *buffer)
{
    return buffer ? (struct extent){buffer->range.start, buffer->range.end} : (struct extent){0};
}

static void escape(struct buffer_record *buffer)
{
    if (!buffer || buffer->model.escaped)
        return;
    claims_keep_common(buffer);
    buffer->model.escaped = buffer->given_to_kernel = true;
    list_append(&guard.escaped, &buffer->escaped);
    escaped_pinned += buffer->kind->rule == RULE_COPIES;
    if (buffer->kind->rule == RULE_COPIES)
        counts_add_gap(GAP_STORED_POINTER, buffer->stack);
    samples_drop(NULL, buffer);
}

static struct extent escape_at(uintptr_t pointer)
{
    escape(buffer_at(pointer));
    return bytes_of(buffer_at(pointer));
}

// The driver's managed memory is never read for a launch or a copy: that would move it to the host.
static bool can_read_freely(const struct buffer_record *buffer)
{
    return buffer->kind->closed != CLOSED_AS_MANAGED && !pages_closed_for(&guard.gate, buffer->pages, ACCESS_READ);
}

// A buffer's pointers are noted before its own claims close it, so it need not be opened to find them. Work with
// unknown arguments closes it without that, and then it is opened for a moment.
static void escape_targets(const struct buffer_record *buffer)
{
    if (can_read_freely(buffer) || (buffer->kind->rule == RULE_GIVEN && guard.model.blind_claims.root))
        search_buffer(buffer, (struct search){buffer->range.start, buffer->range.end, SMALL_ALLOCATION, escape_at, 0});
    else
        for (size_t i = 0; i < buffer->pointer_count; i++)
            escape_at(buffer->pointers[i]);
}

// Under share, what the escaped buffers after `older` point to escapes too. Each is closed only after that, if some
// kernel is locking the escaped buffers.
static void spread_escape(const struct list *older)
{
    for (struct list *link = older->next; policy.shares && link != &guard.escaped; link = link->next) {
        struct buffer_record *buffer = OWNER(link, struct buffer_record, escaped);
        escape_targets(buffer);
        buffer_place(buffer);
    }
}

static struct extent lock_and_escape_at(uintptr_t pointer)
{
    guard_lock();
    const struct list *older = guard.escaped.previous;
    struct extent bytes = escape_at(pointer);
    spread_escape(older);
    guard_unlock();
    return bytes;
}

void guard_note_upload(uintptr_t start, size_t size)
{
    // With no managed memory, only work that writes pinned memory or an observer can keep it from being read.
    if (!filter_hits(start, size) || (!guard_status.has_managed && !guard.pinned_writes && !observing())) {
        run_search(&(struct search){start, start + size, SMALL_UPLOAD, lock_and_escape_at, 0});
        return;
    }
    guard_lock();
    const struct list *older = guard.escaped.previous;
    struct buffer_record *source = buffer_at(start);
    struct extent pages = {page_floor(start), page_ceiling(start + size)};
    // The driver's managed memory is not read now, so whatever it points to is found when a wait is stuck.
    bool managed = source && source->kind->closed == CLOSED_AS_MANAGED;
    if (managed && size >= sizeof start && size <= SMALL_UPLOAD)
        pointers_note_given(source);
    else if (source && !managed && !pages_closed_for(&guard.gate, pages, ACCESS_READ))
        search_buffer(source,
                      (struct search){start, smaller(start + size, source->range.end), SMALL_UPLOAD, escape_at, 0});
    spread_escape(older);
    guard_unlock();
}

// The host may have stored pointers in them since they escaped, unless they have been closed all along.
bool follow_escaped(const struct stream *stream)
{
    bool stays_open = false;
    const struct list *older = guard.escaped.previous;
    for (const struct list *link = &guard.escaped; link != older;) {
        link = link->next;
        const struct buffer_record *buffer = OWNER(link, struct buffer_record, escaped);
        const struct ranges *common = buffer_common_claims(&guard.model, &buffer->model);
        bool closes = buffer_gated(buffer) && !buffer->kind->pinned;
        if ((closes && common && common->root) || !buffer_usable_from(&buffer->model, stream))
            continue;
        escape_targets(buffer);
        stays_open |= !closes && can_read_freely(buffer);
    }
    spread_escape(older);
    return stays_open;
}

void pointers_note_given(struct buffer_record *buffer)
{
    if (!policy.shares)
        list_append(&guard.escaped, &buffer->escaped);
}

bool pinned_memory_escaped(void)
{
    return escaped_pinned;
}

// The buffers that the one being read points to. One more than MOST_REACHED means that there are too many.
static uintptr_t targets[MOST_REACHED + 1];
static size_t target_count;

static struct extent add_target(uintptr_t pointer)
{
    struct extent bytes = bytes_of(target_count < COUNT(targets) ? buffer_at(pointer) : NULL);
    size_t i = 0;
    while (bytes.end && i < target_count && targets[i] != bytes.start)
        i++;
    if (bytes.end && i == target_count)
        targets[target_count++] = bytes.start;
    return bytes;
}

static void forget_pointers(struct buffer_record *buffer)
{
    pool_give(&guard.pool, buffer->pointers, buffer->pointer_count * sizeof *buffer->pointers);
    buffer->pointers = NULL;
    buffer->pointer_count = 0;
}

// False if it may point to other buffers than those that were noted.
static bool read_pointers(struct buffer_record *buffer)
{
    target_count = 0;
    uintptr_t end = smaller(buffer->range.end, buffer->range.start + LONGEST_SEARCH);
    uintptr_t reached =
        search_buffer(buffer, (struct search){buffer->range.start, end, SMALL_ALLOCATION, add_target, 0});
    if (!reached || (reached == end && end < buffer->range.end))
        return false;
    forget_pointers(buffer);
    if (target_count && (buffer->pointers = pool_take(&guard.pool, target_count * sizeof *targets))) {
        memcpy(buffer->pointers, targets, target_count * sizeof *targets);
        buffer->pointer_count = target_count;
    }
    return buffer->pointer_count == target_count;
}

static bool in_reach(const struct buffer_record *buffer)
{
    for (size_t i = 0; i < reach.count; i++)
        if (reach.buffers[i] == buffer)
            return true;
    return false;
}

// With `opening`, a closed buffer is opened to read it. Otherwise it still holds the pointers that were noted before
// its claims closed it; and what an escaped buffer points to has escaped too.
static void add(struct buffer_record *buffer, bool opening)
{
    if (!buffer || reach.unbounded || in_reach(buffer))
        return;
    if (reach.count == MOST_REACHED) {
        reach.unbounded = true;
        return;
    }
    reach.buffers[reach.count++] = buffer;
    if (opening || can_read_freely(buffer))
        reach.unbounded = !read_pointers(buffer);
    else if (buffer->kind->rule == RULE_GIVEN)
        reach.unbounded = !buffer->model.claims.root && !buffer->model.escaped;
}

// Adds what the buffers from `first` on point to.
static void follow(size_t first, bool opening)
{
    for (size_t i = first; i < reach.count; i++)
        for (size_t at = 0; at < reach.buffers[i]->pointer_count; at++)
            add(buffer_at(reach.buffers[i]->pointers[at]), opening);
}

// Adds what the escaped buffers point to.
static void add_escaped(void)
{
    for (struct list *link = guard.escaped.next; link != &guard.escaped && !reach.unbounded; link = link->next) {
        struct buffer_record *buffer = OWNER(link, struct buffer_record, escaped);
        reach.unbounded = !read_pointers(buffer);
        for (size_t i = 0; i < buffer->pointer_count; i++)
            add(buffer_at(buffer->pointers[i]), true);
    }
}

void reach_add(struct buffer_record *buffer)
{
    add(buffer, false);
}

void reach_follow(void)
{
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
    reach.unbounded |= OWNER(claim, struct claim_record, model)->set == &guard.model.blind_claims;
    add(given, true);
    follow(first, true);
}

static const struct claim *claim_that_reaches(const struct buffer_record *buffer, const struct context *context)
{
    LIST_EACH(busy, &context->busy) {
        LIST_EACH(link, &OWNER(busy, struct stream, busy)->claims) {
            follow_claim(OWNER(link, struct claim, of_stream));
            if (reach.unbounded || in_reach(buffer))
                return OWNER(link, struct claim, of_stream);
        }
    }
    return NULL;
}

bool work_may_use(const struct buffer_record *buffer, struct need *user)
{
    const struct claim *claim = (const struct claim *)buffer->model.claims.root;
    if (!claim && buffer->model.escaped)
        return true;
    LIST_EACH(link, &guard.model.contexts)
        claim = claim ? claim : claim_that_reaches(buffer, OWNER(link, struct context, link));
    if (claim) {
        *user = (struct need){claim->stream, claim->time, &claim->work};
    } else {
        add_escaped();
        follow(0, true);
    }
    // A limited device's driver lets Global memory be searched only once all the active work is done.
    const struct stream *active = model_active_stream(&guard.model, VIEW_STRICT);
    if (reach.unbounded && guard_status.machine.limited && active)
        *user = (struct need){active, active->last[VIEW_STRICT], NULL};
    bool may = claim || reach.unbounded || in_reach(buffer);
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
    // umguard does not see which kernels use these.
    if (buffer->kind->variable)
        escape(buffer);
}

void pointers_remove(struct buffer_record *buffer)
{
    escaped_pinned -= buffer->model.escaped && buffer->kind->rule == RULE_COPIES;
    list_remove(&buffer->escaped);
    forget_pointers(buffer);
}
