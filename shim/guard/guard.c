#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim/base/mappings.h"
#include "shim/gate/choice.h"
#include "shim/gate/filter.h"
#include "shim/guard/freed.h"
#include "shim/guard/state.h"
#include "shim/report/report.h"
#include "shim/signal/actions.h"
#include "shim/stack/recent.h"

enum { EXIT_BAD_OPTIONS = 2 };

struct guard guard = {.lock = LOCK_INITIALIZER};
struct guard_status guard_status;
struct options options;
_Atomic(enum attention) observers_attention;

static observer *_Atomic observers[3];
static void (*when_starting)(void);
static pthread_key_t thread_end;
static THREAD_LOCAL bool enrolled; // for thread_end

// Pages that a signal handler opened while this thread held the lock.
static THREAD_LOCAL volatile struct extent opened_unlocked;

void guard_set_manner(void)
{
    bool eager = guard_status.eager;
    bool lazy = observing() && !eager;
    if (guard.gate.eager != eager || guard.gate.lazy != lazy)
        gate_set_manner(&guard.gate, eager, lazy);
}

bool guard_in_this_process(void)
{
    enum phase phase = guard_status.phase;
    return (phase == PHASE_STARTING || phase == PHASE_RUNNING) && guard_status.process == getpid();
}

static void open_guarded_pages(const struct mapping *mapping, void *unused)
{
    (void)unused;
    struct extent pages = mapping->pages;
    if (mapping->writable || !filter_hits(pages.start, pages.end - pages.start))
        return;
    for (uintptr_t start = pages.start, end; start < pages.end; start = end + page_size()) {
        for (end = start; end < pages.end && filter_hits(end, 1);)
            end += page_size();
        if (start < end)
            pages_force_open(start, end, false);
    }
}

// The child has no work, and nothing in it is guarded. The lock is not taken for a fork, since another library's fork
// handler may wait for a thread that needs it. If it was held, the records cannot be trusted, so the kernel is asked.
static void stop_in_child(void)
{
    self.id = 0;
    // A child may have mapped memory of its own where its parent's was guarded, so a grandchild leaves that alone.
    if (guard_status.phase == PHASE_IDLE || atomic_exchange(&guard_status.phase, PHASE_OFF) == PHASE_OFF)
        return;
    keys_end(&guard.gate.keys);
    if (pthread_mutex_trylock(&guard.lock) != 0) {
        mappings_visit(open_guarded_pages, NULL);
        return;
    }
    SPANS_EACH(span, &guard.gate, 0, UINTPTR_MAX)
        if (span->state && !span->keyed)
            pages_force_open(span->range.start, span->range.end, false);
}

static void load(void)
{
    if (!symbols_libc_behind()) {
        guard_status.phase = PHASE_OFF;
        dprintf(STDERR_FILENO,
                "umguard: libumguard.so must be preloaded, so it does nothing in this process. Start the "
                "program with 'umguard run -- PROGRAM', or with LD_PRELOAD=libumguard.so\n");
        return;
    }
    char error[1024];
    if (!options_parse(&options, getenv("UMGUARD_OPTIONS"), error, sizeof error) ||
        !report_start(&options, error, sizeof error)) {
        dprintf(STDERR_FILENO, "umguard: %s\n", error);
        _exit(EXIT_BAD_OPTIONS);
    }
    policy = policy_of(&options);
    if (options.help)
        options_print_help(STDERR_FILENO);

    model_init(&guard.model, &guard.pool, stream_dispose);
    gate_init(&guard.gate, &guard.pool);
    guard_status.eager |= options.eager;
    guard_set_manner();
    group_init(&guard.global, true);
    group_init(&guard.host, true);
    group_init(&guard.given, true);
    group_init(&guard.vacant, false);
    group_set_locked(&guard.gate, &guard.vacant, true);
    list_init(&guard.holds);
    list_init(&guard.loose_open);
    list_init(&guard.loose_closed);
    // Now, so that it runs before the program's own fork handlers.
    pthread_atfork(NULL, NULL, stop_in_child);
}

void guard_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

// At a thread's end. A later destructor may launch again, and then has this run once more.
static void take_keys_back(void *unused)
{
    (void)unused;
    enrolled = false;
    if (!guard_running())
        return;
    guard_lock();
    keys_follow(&guard.gate.keys, false);
    lock_release(&guard.lock, LOCK_GUARD);
}

static void set_up(const struct machine *machine)
{
    gate_read_limit(&guard.gate);
    pthread_key_create(&thread_end, take_keys_back);
    budget_start(&guard.gate.retags.budget, options.budget, system_now());

    bool managed = policy.watches_managed;
    // A limited device's driver shows no legal touch.
    enum gate_kind wanted =
        options.gate == GATE_AUTO && machine->limited && observing_order() ? GATE_PINNED : options.gate;
    bool keys = managed && gate_choose(wanted, machine->limited, true) == GATE_KEYS && keys_start(&guard.gate.keys);
    guard_status.gate = managed ? gate_choose(wanted, machine->limited, keys) : GATE_NONE;
    guard_status.machine = *machine;
    guard_status.process = getpid();
}

static void explain_gate(void)
{
    if (options.gate == GATE_KEYS && guard_status.gate != GATE_KEYS && policy.watches_managed)
        report_notice("gate=keys cannot be used, because %s; using gate=%s",
                      guard_status.machine.limited ? "a limited device's driver closes its pages by itself"
                                                   : "no protection key is available",
                      gate_name(guard_status.gate));
}

void guard_start(const struct machine *machine, void (*prepare)(void *), void *argument)
{
    // These take the loader's lock, so no thread may be made to wait for them.
    unwind_load();
    recent_load();

    guard_lock();
    bool first = guard_status.phase == PHASE_IDLE;
    if (first) {
        set_up(machine);
        guard_status.phase = PHASE_STARTING;
    }
    guard_unlock();
    if (first) {
        prepare(argument);
        kept_follow_async_io();
        if (guard.gate.keys.shut)
            actions_give_keys();
        guard_note_stand_in();
        if (when_starting)
            when_starting();
        event_tell(&(struct event){.kind = EVENT_START});
        guard_status.phase = PHASE_RUNNING;
        explain_gate();
    }
    while (guard_status.phase == PHASE_STARTING)
        system_sleep(100 * MICROSECOND, NULL, 0);
}

static void judge_again(struct list *loose)
{
    struct list waiting;
    list_init(&waiting);
    list_append_all(&waiting, loose);
    while (!list_empty(&waiting))
        buffer_place(OWNER(waiting.next, struct buffer_record, link));
}

static void follow_model(void)
{
    struct model *model = &guard.model;
    while (!list_empty(&model->changed)) {
        struct stream *stream = OWNER(model->changed.next, struct stream, changed);
        list_remove(&stream->changed);
        if (stream->claim_count)
            claims_drop_until(stream, stream->done[VIEW_STRICT]);
        if (record_of(stream))
            group_set_locked(&guard.gate, &record_of(stream)->group, stream_active(model, stream, VIEW_STRICT));
    }
    bool locked = model_active_stream(model, VIEW_STRICT);
    if (guard.global.tenant.locked && !locked)
        freed_age();
    group_set_locked(&guard.gate, &guard.global, locked);

    // New work cannot free what is locked.
    if (UNLIKELY(!list_empty(&guard.loose_open)))
        judge_again(&guard.loose_open);
    if (UNLIKELY(!list_empty(&guard.loose_closed)) && guard.completions != model->completions)
        judge_again(&guard.loose_closed);
    guard.completions = model->completions;
}

static void follow_keys(void)
{
    keys_follow(&guard.gate.keys, true);
    if (UNLIKELY(!enrolled) && key_rights_denied()) {
        enrolled = true;
        pthread_setspecific(thread_end, &self);
    }
}

static void tell_losses(unsigned losses)
{
    if (losses & LOSS_MEMORY)
        report_lost_coverage("out of memory: some work and allocations are not tracked");
    if (losses & LOSS_MAPPINGS)
        report_lost_coverage("out of memory mappings (vm.max_map_count): some allocations stay open while the GPU is "
                             "active");
    if (losses & LOSS_CLAIMS)
        report_lost_coverage(
            "a stream has been given too many buffers since its last sync: the oldest are not guarded");
    if (losses & LOSS_EDGE)
        report_lost_coverage("coverage was lost on a page that the GPU is using part of: the program uses the rest, so "
                             "the page is left open. Give each buffer pages of its own to have it checked");
}

void guard_out_of_memory(void)
{
    tell_losses(LOSS_MEMORY);
}

void guard_unlock(void)
{
    if (UNLIKELY(guard_status.eager != guard.gate.eager))
        guard_set_manner();
    // Placing a buffer can release a stream, but changes no other.
    if (!list_empty(&guard.model.changed) || guard.completions != guard.model.completions)
        follow_model();
    if (guard.gate.keys.shut)
        follow_keys();
    while (UNLIKELY(opened_unlocked.end)) {
        struct extent opened = opened_unlocked;
        opened_unlocked.end = 0;
        pages_restore(&guard.gate, opened.start, opened.end);
    }
#ifdef UMGUARD_CHECKED
    guard_check();
#endif
    bool idle = model_idle(&guard.model) && !guard.locking_claims;
    atomic_store_explicit(&guard_status.activity, idle ? 0 : guard.model.epoch, memory_order_relaxed);
    atomic_store_explicit(&guard_status.clock, guard.model.clock, memory_order_release);
    unsigned losses = guard.losses | guard.pool.exhausted * LOSS_MEMORY | guard.gate.lost_coverage * LOSS_MAPPINGS;
    guard.losses = 0;
    guard.pool.exhausted = guard.gate.lost_coverage = false;
    lock_release(&guard.lock, LOCK_GUARD);

    if (UNLIKELY(losses))
        tell_losses(losses);
    // A handler came in the last moment.
    if (UNLIKELY(opened_unlocked.end)) {
        guard_lock();
        guard_unlock(); // NOLINT(misc-no-recursion)
    }
}

bool guard_open_unlocked(uintptr_t address, bool keyed)
{
    uintptr_t page = page_floor(address);
    opened_unlocked.start = opened_unlocked.end ? smaller(opened_unlocked.start, page) : page;
    opened_unlocked.end = larger(opened_unlocked.end, page + page_size());
    return pages_force_open(page, page + page_size(), keyed);
}

void guard_close_after_call(void)
{
    guard_lock();
    guard_status.open_until_call = false;
    pages_end_exceptions(&guard.gate, &guard.next_call);
    guard_unlock();
}

void guard_note_thread(void)
{
    other_threads++;
    if (!guard_running() || !guard.gate.keys.shut || !guard_can_lock())
        return;
    guard_lock();
    gate_note_thread(&guard.gate);
    guard_unlock();
}

void guard_note_thread_end(void)
{
    for (unsigned count = other_threads; count && !atomic_compare_exchange_weak(&other_threads, &count, count - 1);) {
    }
}

void guard_note_callback(void)
{
    if (!atomic_exchange(&guard_status.has_callbacks, true))
        guard_note_thread();
}

void guard_observe(observer *function, enum attention attention)
{
    guard_load();
    if (guard_status.phase == PHASE_OFF)
        return;
    guard_lock();
    size_t slot = 0;
    while (observers[slot] && observers[slot] != function && slot + 1 < COUNT(observers))
        slot++;
    observers[slot] = function;
    observers_attention = larger(attention, observers_attention);
    guard_set_manner();
    guard_unlock();
}

void guard_close_free_pages(void)
{
    guard_lock();
    pages_close_free(&guard.gate, 0, UINTPTR_MAX);
    guard_unlock();
}

void guard_when_starting(void (*function)(void))
{
    when_starting = function;
}

bool guard_gpu_active(void)
{
    guard_lock();
    bool active = model_active_stream(&guard.model, VIEW_LENIENT);
    guard_unlock();
    return active;
}

void event_tell(const struct event *event)
{
    for (size_t i = 0; i < COUNT(observers) && observers[i] && !(self.locks & LOCK_OBSERVER); i++)
        observers[i](event);
}
