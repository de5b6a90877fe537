#include "flags.h"

#include "oracle.h"

typedef bool part_test(const struct part *part);

static bool is_kernel(const struct part *part)
{
    return part->kind == PART_KERNEL;
}

static bool is_copy(const struct part *part)
{
    return part->kind == PART_COPY;
}

static bool may_set_flag(const struct part *part)
{
    return is_kernel(part) || area_span(&part->written) <= 8;
}

// The host may be polling a flag with it.
static bool is_small_download(const struct part *part)
{
    int target = part->written.memory;
    return is_copy(part) && area_span(&part->read) <= 8 &&
           (target == PINNED || target == MANAGED || target == PAGEABLE_TARGET);
}

static bool has_atomic(const struct part *part)
{
    return part->atomic.width;
}

static bool host_sees(const struct area *area)
{
    return area->width && (area->memory == PINNED || area->memory == MANAGED);
}

static bool may_wait_for_host(const struct part *part)
{
    return host_sees(&part->atomic);
}

static bool may_tell_host(const struct part *part)
{
    return is_kernel(part) && (host_sees(&part->written) || host_sees(&part->atomic));
}

static bool may_talk_with_host(const struct part *part)
{
    return is_kernel(part) && (host_sees(&part->read) || may_tell_host(part));
}

static bool some_part(const struct parts *parts, part_test *test)
{
    for (int i = 0; i < parts->count; i++)
        if (test(&parts->list[i]))
            return true;
    return false;
}

static bool some_step(const struct order *order, step_set steps, part_test *test)
{
    for (int i = 0; i < order->script->step_count; i++)
        if (steps & step_bit(i) && some_part(parts_of(order->script, i), test))
            return true;
    return false;
}

static step_set from(const struct order *order, int step)
{
    step_set steps = step_bit(step);
    for (int i = step; i < order->script->step_count; i++)
        steps |= order->before[i] & step_bit(step) ? step_bit(i) : 0;
    return steps;
}

// What `first` comes after cannot be waiting for it.
static step_set holding_back(const struct order *order, int first, int second)
{
    return (order->before[second] | step_bit(second)) & ~order->before[first];
}

// umguard remembers only each stream's latest kernel, so it may take any kernel that is in flight for a waiter. After a
// sync of anything, even the earlier operation itself may be taken for one that has ended. The same goes for polls.
bool flag_may_order_unseen(const struct order *order, int earlier, int later)
{
    step_set queued = step_bit(later) - 1, followers = from(order, earlier) & queued;
    step_set learnt = order->complete[later] & ~order->complete[earlier];
    step_set waiters = (queued & ~order->before[earlier] & ~step_bit(earlier)) | step_bit(later);
    waiters |= learnt ? learnt | step_bit(earlier) : 0;
    return some_step(order, followers | waiters, may_talk_with_host) ||
           (some_step(order, followers, may_set_flag) &&
            (some_step(order, waiters, is_kernel) || (learnt && some_step(order, waiters, is_small_download))));
}

static bool may_signal_to_atomic(const struct order *order, step_set steps)
{
    for (int i = 0; i < order->script->step_count; i++)
        for (int other = 0; steps & step_bit(i) && other < order->script->step_count; other++)
            if (steps_clash(order->script, i, other, ANYWHERE) & CLASH_ATOMIC)
                return true;
    return some_step(order, steps, has_atomic);
}

// Whether one of the steps adds atomically to bytes that a copy uses. The host may be polling those.
static bool may_be_polled(const struct order *order, step_set steps)
{
    for (int i = 0; i < order->script->step_count; i++)
        for (int other = 0; steps & step_bit(i) && other < order->script->step_count; other++)
            if (some_part(parts_of(order->script, i), has_atomic) &&
                some_part(parts_of(order->script, other), is_copy) &&
                steps_clash(order->script, i, other, ANYWHERE) & CLASH_ATOMIC)
                return true;
    return false;
}

static bool may_come_first(const struct order *order, int first, int second)
{
    step_set followers = from(order, first), waiters = holding_back(order, first, second);
    return some_step(order, followers & (step_bit(second) - 1), may_tell_host) ||
           may_be_polled(order, followers & (step_bit(second) - 1)) || some_step(order, waiters, may_wait_for_host) ||
           (some_step(order, waiters, has_atomic) && may_signal_to_atomic(order, followers));
}

bool flag_may_order_seen(const struct order *order, int earlier, int later)
{
    return may_come_first(order, earlier, later) || may_come_first(order, later, earlier);
}

bool flag_may_order_nodes(const struct parts *graph, bool kernels_seen)
{
    return some_part(graph, kernels_seen ? has_atomic : is_kernel);
}
