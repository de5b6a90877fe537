// The buffers that exist, and the group that each one's pages are in.
#include "shim/base/own_stack.h"
#include "shim/gate/filter.h"
#include "shim/guard/edges.h"
#include "shim/guard/freed.h"
#include "shim/guard/state.h"
#include "shim/report/report.h"
#include "shim/stack/recent.h"

struct buffer_facts buffer_facts_of(const struct buffer_record *buffer)
{
    struct owner owner = buffer_latest_owner(&buffer->model);
    return (struct buffer_facts){
        .id = buffer_id(buffer),
        .bytes = {buffer->range.start, buffer->range.end},
        .pages = buffer->pages,
        .kind = buffer->kind,
        .gate = buffer->gate,
        .attachment = owner.attachment,
        .attached_to = owner.stream ? owner.stream->id : 0,
        .context = buffer->context,
        .stack = buffer->stack,
        .variable = buffer->variable,
    };
}

// Where a new buffer of this kind goes.
static struct group *first_group(enum rule rule, enum attachment attachment)
{
    if (rule == RULE_COPIES)
        return guard.gate.lazy ? &guard.host : NULL;
    if (rule != RULE_ATTACHMENT)
        return rule == RULE_GIVEN ? &guard.given : NULL;
    return attachment == ATTACH_GLOBAL ? &guard.global : &guard.host;
}

static bool goes_with_global(const struct buffer_record *buffer)
{
    return buffer->model.owner.attachment == ATTACH_GLOBAL && buffer_settled(&buffer->model);
}

static bool has_neighbour(const struct buffer_record *buffer, uintptr_t page, bool only_global)
{
    uintptr_t end = page + page_size();
    for (const struct buffer_record *other = buffer_first(page, end); other;
         other = buffer_first(other->range.end, end))
        if (other != buffer && (!only_global || goes_with_global(other)))
            return true;
    return false;
}

// Some of its pages, less those at the ends that it shares with any other buffer, or with a Global one.
static struct extent own_pages(const struct buffer_record *buffer, struct extent pages, bool only_global)
{
    if (pages.start < pages.end && pages.start < buffer->range.start && has_neighbour(buffer, pages.start, only_global))
        pages.start += page_size();
    if (pages.start < pages.end && !buffer->kind->served && has_neighbour(buffer, pages.end - page_size(), only_global))
        pages.end -= page_size();
    return pages;
}

void buffer_place(struct buffer_record *buffer)
{
    list_remove(&buffer->link);
    if (!buffer_gated(buffer))
        return;
    bool keyed = buffer->gate == GATE_KEYS;
    struct extent pages = buffer->pages;
    struct group *group = first_group(buffer->model.rule, ATTACH_GLOBAL);
    bool denied = false;
    if (buffer->model.rule == RULE_ATTACHMENT) {
        bool locked = judge_attachment(&guard.model, &buffer->model).verdict != VERDICT_LEGAL;
        struct stream *stream = buffer->model.owner.stream;
        bool whole_pages =
            buffer->kind->served || (pages.start == buffer->range.start && pages.end == buffer->range.end);
        if (!goes_with_global(buffer)) {
            group = &guard.host;
            pages = own_pages(buffer, pages, true);
        }
        bool goes_with_stream = stream && whole_pages && buffer_settled(&buffer->model);
        if (goes_with_stream)
            group = &record_of(stream)->group;
        if (goes_with_stream && !buffer->contested) {
            list_append(&record_of(stream)->buffers, &buffer->link);
        } else if (stream || !buffer_settled(&buffer->model) || buffer->contested) {
            denied = locked;
            list_append(locked ? &guard.loose_closed : &guard.loose_open, &buffer->link);
        }
    }
    // In this order no page is open for a moment between two closed states.
    if (denied && !buffer->denial.end)
        pages_deny(&guard.gate, &buffer->denial, buffer->pages.start, buffer->pages.end, keyed, RIGHTS_NONE);
    pages_assign(&guard.gate, pages.start, pages.end, keyed, group);
    if (!denied)
        pages_undeny(&guard.gate, &buffer->denial);
}

void buffer_unguard(struct buffer_record *buffer)
{
    claims_drop_all(buffer);
    buffer->kind = &kinds.unguarded;
    buffer->model.rule = RULE_NONE;
    buffer_place(buffer);
}

static void remove_buffer(struct buffer_record *buffer, const struct stack *stack)
{
    bool managed = buffer->model.rule != RULE_COPIES;
    struct finding_allocation freed = describe_buffer(buffer);
    freed.freed = stack;
    if (managed)
        freed_add(freed);

    contested_remove(buffer);
    claims_drop_all(buffer);
    pages_undeny(&guard.gate, &buffer->denial);
    if (!buffer->kind->served) {
        struct extent pages = own_pages(buffer, buffer->pages, false);
        pages_assign(&guard.gate, pages.start, pages.end, buffer->gate == GATE_KEYS, NULL);
        pages =
            own_pages(buffer, (struct extent){page_floor(buffer->range.start), page_ceiling(buffer->range.end)}, false);
        guard_status.unregistered += buffer->kind->registered;
        filter_set(&guard.pool, pages.start, pages.end, false);
        if (managed)
            freed_returned(buffer->pages);
    }
    list_remove(&buffer->link);
    ranges_remove(&guard.buffers, &buffer->range);
    buffer_release(&guard.model, &buffer->model);
    pool_give(&guard.pool, buffer, sizeof *buffer);
}

bool guard_add_buffer(const struct buffer_facts *facts)
{
    faults_start(touch_fault);
    if (policy.reports && (facts->kind->pinned || (facts->kind->variable && facts->gate == GATE_KEYS)))
        faults_allow_steps(edges_end_step);
    struct buffer_facts told;
    guard_lock();
    // Another thread's free may have given these addresses back, and not yet have said so.
    for (struct buffer_record *stale; (stale = buffer_first(facts->bytes.start, facts->bytes.end));)
        remove_buffer(stale, NULL);
    struct buffer_record *buffer = pool_take(&guard.pool, sizeof *buffer);
    if (buffer) {
        *buffer = (struct buffer_record){
            .range = {.start = facts->bytes.start, .end = facts->bytes.end},
            .pages = facts->pages,
            .context = facts->context,
            .stack = facts->stack,
            .variable = facts->variable,
            .kind = facts->kind,
            .gate = (uint8_t)facts->gate,
        };
        list_init(&buffer->link);
        buffer_init(&guard.model, &buffer->model, facts->attachment);
        buffer->model.rule = facts->kind->rule;
        guard_status.has_attachments |= facts->attachment != ATTACH_GLOBAL;
        ranges_insert(&guard.buffers, &buffer->range);
        // Pages that no fault could be traced to must not close.
        if (!facts->kind->served &&
            !filter_set(&guard.pool, page_floor(facts->bytes.start), page_ceiling(facts->bytes.end), true))
            buffer->gate = GATE_NONE;
        contested_add(buffer);
        freed_reuse(buffer->pages);
        pages_close_free(&guard.gate, buffer->pages.start, buffer->pages.end);
        buffer_place(buffer);
    }
    if (buffer)
        told = buffer_facts_of(buffer);
    guard_unlock();
    if (buffer)
        TELL(EVENT_ALLOCATION, .buffer = &told);
    return buffer;
}

bool guard_find_buffer(uintptr_t start, uintptr_t end, struct buffer_facts *facts)
{
    if (!filter_in_use())
        return false;
    guard_lock();
    const struct buffer_record *buffer = buffer_first(start, end);
    if (buffer)
        *facts = buffer_facts_of(buffer);
    guard_unlock();
    return buffer;
}

bool guard_remove_buffer(const struct buffer_facts *facts, const struct stack *freed)
{
    guard_lock();
    struct buffer_record *buffer = buffer_again(facts->bytes.start, facts->id);
    if (buffer)
        remove_buffer(buffer, freed);
    guard_unlock();
    if (buffer)
        TELL(EVENT_FREE, .buffer = facts);
    return buffer;
}

void guard_attach(uintptr_t address, stream_id id, enum attachment attachment, const struct work *call,
                  const struct caller *caller)
{
    struct buffer_facts told;
    guard_lock();
    struct stream *stream = stream_known(id);
    struct buffer_record *buffer = stream ? buffer_at(address) : NULL;
    if (buffer) {
        guard_status.has_attachments = true;
        buffer_attach(&guard.model, &buffer->model, stream, attachment, call);
        buffer_place(buffer);
        told = buffer_facts_of(buffer);
    }
    guard_unlock();
    if (buffer)
        TELL(EVENT_ATTACH, caller, id, .buffer = &told);
}

void guard_prefetch(struct extent bytes, bool to_host, const struct caller *caller)
{
    if (!observing())
        return;
    struct buffer_facts told;
    guard_lock();
    const struct buffer_record *buffer = buffer_at(bytes.start);
    if (buffer)
        told = buffer_facts_of(buffer);
    // Or the touch that brings the pages back would go unseen.
    if (buffer && !to_host)
        pages_close_free(&guard.gate, buffer->pages.start, buffer->pages.end);
    guard_unlock();
    if (buffer)
        TELL(EVENT_PREFETCH, caller, .buffer = &told, .bytes = bytes, .to_host = to_host);
}

bool guard_set_block(struct extent pages, enum block_state state, const struct buffer_facts *like)
{
    faults_start(touch_fault);
    guard_lock();
    bool keyed = like->gate == GATE_KEYS;
    bool done = state != BLOCK_READY || filter_set(&guard.pool, pages.start, pages.end, true);
    if (state == BLOCK_RETURNED) {
        freed_returned(pages);
        cuts_sweep(&guard.gate.cuts, &guard.pool, pages.start, pages.end);
    } else if (done && like->gate != GATE_NONE) {
        struct group *group = state == BLOCK_CLOSED ? &guard.vacant : first_group(like->kind->rule, like->attachment);
        if (state == BLOCK_FREED)
            freed_close(pages, keyed);
        pages_assign(&guard.gate, pages.start, pages.end, keyed, state == BLOCK_GONE ? NULL : group);
        if (state != BLOCK_FREED)
            freed_reuse(pages);
    }
    if (state == BLOCK_GONE)
        filter_set(&guard.pool, pages.start, pages.end, false);
    guard_unlock();
    return done;
}

void guard_keep_open(struct extent pages, struct moment *until)
{
    guard_lock();
    if (span_first(&guard.gate, pages.start, pages.end))
        pages_except(&guard.gate, (struct exception){.start = pages.start, .end = pages.end, .until = until});
    guard_unlock();
}

void guard_release(struct moment *until)
{
    if (!until->exceptions)
        return;
    guard_lock();
    pages_end_exceptions(&guard.gate, until);
    guard_unlock();
}

static void report(void *finding)
{
    report_finding(finding);
}

void guard_refuse(const struct caller *caller, enum refusal refusal, struct extent bytes)
{
    if (!policy.reports)
        return;
    struct finding finding = {.kind = FINDING_REFUSED_CALL, .refusal = refusal};
    finding.touch = (struct finding_touch){.stack = recent_stack(caller->address),
                                           .call = caller->name,
                                           .address = bytes.start,
                                           .size = bytes.end - bytes.start,
                                           .thread = thread_id()};
    guard_lock();
    const struct buffer_record *buffer = buffer_at(bytes.start);
    if (buffer)
        finding.allocation = describe_buffer(buffer);
    guard_unlock();
    own_stack_run(report, &finding);
}
