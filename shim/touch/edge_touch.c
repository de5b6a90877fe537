#include "shim/touch/edge_touch.h"

#include "shim/base/code.h"
#include "shim/guard/edges.h"
#include "shim/guard/rations.h"
#include "shim/guard/samples.h"
#include "shim/report/counts.h"
#include "shim/signal/step.h"

// Even with no budget, steps take a few percent of the time at most, after the burst.
enum { STEPS_PER_COPY = 64, STEP_BURST = 32768 };
#define STEP_COST (10 * MICROSECOND)
#define STEP_INTERVAL (250 * MICROSECOND)

// After two waits in vain, no touch waits for a while, so that such waits take a sixth of the time at most.
#define REST (10 * EDGE_PATIENCE)

static uint64_t resting_until;
static THREAD_LOCAL struct moment after_step;

static struct extent extent_of(const struct touch *page)
{
    return (struct extent){page->address, page->address + page->size};
}

static bool closed(const struct touch *page)
{
    return pages_closed_for(&guard.gate, extent_of(page), page->access);
}

#define EACH_ON(type, each, set, page) RANGES_EACH(type, each, set, (page)->address, extent_of(page).end)

// Runs the body for each claim on pinned memory that keeps the touch out of its page.
#define EACH_CLAIM_IN_THE_WAY(claim, page)                              \
    EACH_ON(struct buffer_record, owner, &guard.buffers, page)          \
        EACH_ON(struct claim_record, claim, &owner->model.claims, page) \
            if (owner->kind->pinned && !claim->rationed &&              \
                ((page)->access == ACCESS_WRITE || claim->model.access == ACCESS_WRITE))

static bool take_step(const struct fault *fault, const struct touch *page)
{
    static struct allowance steps;
    bool spent = false;
    // An observer's answer may depend on every touch.
    EACH_CLAIM_IN_THE_WAY(claim, page) {
        spent |= !guard.gate.closes_free_pages && claim->steps++ >= STEPS_PER_COPY;
        rations_charge(claim, STEP_COST);
    }
    return !spent && step_possible(fault->context) && allowance_take(&steps, STEP_BURST, STEP_INTERVAL);
}

static bool open_for_now(const struct touch *page)
{
    return open_until_call(extent_of(page), open_to_for(page->access));
}

// Takes the page from the claims in the way, along with the rest of a copy that has gaps.
static bool give_up_edge(const struct touch *page)
{
    guard.losses |= policy.pinned_in_full ? LOSS_EDGE : 0;
    EACH_CLAIM_IN_THE_WAY(claim, page) {
        counts_add_gap(GAP_SHARED_EDGE, claim->model.work.stack);
        struct extent kept = edges_pages_covered(claim);
        if (kept.end && page->address >= kept.start)
            kept.start = claim->closure.start;
        if (kept.end && page->address < kept.end)
            kept.end = claim->closure.end;
        edges_close_only(claim, kept);
    }
    bool opened = !closed(page) || open_for_now(page);
    EACH_ON(struct buffer_record, buffer, &guard.buffers, page)
        if (opened && page->access == ACCESS_WRITE)
            samples_take(buffer, page->address);
    return opened;
}

static struct touch whole_page(const struct touch *touch, uintptr_t address)
{
    struct touch page = *touch;
    page.address = page_floor(address);
    page.size = page_size();
    return page;
}

static bool can_wait(const struct touch *touch)
{
    return !self.in_driver && !self.in_callback && !code_in_driver(touch->pc);
}

static bool wants_to_wait(void)
{
    return !policy.reports && system_now() >= resting_until;
}

static void wait_for(struct ruling *ruling, const struct touch *page, const struct buffer_record *other)
{
    ruling->waits = true;
    ruling->base = other->range.start;
    ruling->id = other->model.born;
    ruling->edge = *page;
}

enum outcome edges_pass(const struct fault *fault, const struct span *span, struct ruling *ruling)
{
    // A callback may use all the bytes of a copy that is queued behind it.
    struct touch page = *ruling->touch;
    page.address = span->range.start;
    page.size = span->range.end - span->range.start;
    if (!buffer_at(fault->address) || buffer_in_the_way(&page))
        page = whole_page(ruling->touch, fault->address);

    const struct buffer_record *other = buffer_in_the_way(&page);
    if (!other || (!policy.reports && !can_wait(&page)))
        return open_for_now(&page) ? OUTCOME_RESUME : OUTCOME_FORWARD;
    if (wants_to_wait()) {
        wait_for(ruling, &page, other);
        return OUTCOME_RESUME;
    }
    if (policy.reports && take_step(fault, &page)) {
        struct opening step = {.start = page.address, .end = touch_end(&page), .until = &after_step};
        return pages_open(&guard.gate, step) ? OUTCOME_STEP : OUTCOME_FORWARD;
    }
    return give_up_edge(&page) ? OUTCOME_RESUME : OUTCOME_FORWARD;
}

void edges_delay_call(struct ruling *ruling)
{
    const struct touch *touch = ruling->touch;
    const uintptr_t ends[] = {touch->address, touch_end(touch) - 1};
    for (size_t i = 0; i < COUNT(ends) && !policy.reports && !ruling->waits; i++) {
        struct touch page = whole_page(touch, ends[i]);
        const struct buffer_record *other = closed(&page) ? buffer_in_the_way(&page) : NULL;
        if (other && other->kind->pinned && can_wait(touch) && wants_to_wait())
            wait_for(ruling, &page, other);
    }
}

bool edges_end_wait(const struct touch *page, uint64_t waited)
{
    static uint64_t last_in_vain;
    // It could not wait at all, as in a graph's host node.
    if (waited < EDGE_PATIENCE)
        return open_for_now(page);
    // Threads that wait side by side count as one.
    uint64_t now = system_now();
    if (last_in_vain && now - waited > last_in_vain && now < last_in_vain + REST)
        resting_until = now + REST;
    last_in_vain = now;
    return give_up_edge(page);
}

void edges_end_step(void)
{
    if (!after_step.openings)
        return;
    guard_lock();
    pages_end_openings(&guard.gate, &after_step);
    guard_unlock();
}
