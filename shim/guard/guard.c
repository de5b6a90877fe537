#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim/gate/choice.h"
#include "shim/guard/freed.h"
#include "shim/guard/state.h"
#include "shim/report/report.h"
#include "shim/stack/recent.h"

enum { EXIT_BAD_OPTIONS = 2 };

struct guard guard = {.lock = LOCK_INITIALIZER};
struct guard_status guard_status;
struct options options;
void (*act_observer)(const struct act *act);

static observer *_Atomic observers[3];
static void (*when_starting)(void);
static pthread_key_t thread_end;
static THREAD_LOCAL bool enrolled; // for thread_end

// Pages that a signal handler opened while this thread held the lock.
static THREAD_LOCAL volatile struct extent opened_unlocked;

static void set_manner(void)
{
    bool lazy = guard.attention != ATTENTION_NONE && !options.eager;
    if (guard.gate.eager != options.eager || guard.gate.lazy != lazy)
        gate_set_manner(&guard.gate, options.eager, lazy);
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
    if (options.help)
        options_print_help(STDERR_FILENO);

    model_init(&guard.model, &guard.pool, stream_dispose);
    gate_init(&guard.gate, &guard.pool);
    set_manner();
    group_init(&guard.global, true);
    group_init(&guard.host, true);
    group_init(&guard.given, true);
    group_init(&guard.vacant, false);
    group_set_locked(&guard.gate, &guard.vacant, true);
    list_init(&guard.holds);
    list_init(&guard.loose_open);
    list_init(&guard.loose_closed);
}

void guard_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

// The lock is not taken for a fork: another library's fork handler may wait for a thread that needs it. So the records
// can be trusted only if it was free. The child has no work, and nothing in it is guarded.
static void stop_in_child(void)
{
    guard_status.phase = PHASE_OFF;
    self.id = 0;
    keys_borrow(&guard.gate.keys, guard.gate.keys.all);
    if (pthread_mutex_trylock(&guard.lock) != 0)
        return;
    for (const struct span *span = span_first(&guard.gate, 0, UINTPTR_MAX); span;
         span = span_first(&guard.gate, span->range.end, UINTPTR_MAX))
        if (span->state && !span->keyed)
            pages_force_open(span->range.start, span->range.end, false);
}

// A later destructor may take a lease again, and then has this run once more.
static void give_leases_back(void *unused)
{
    (void)unused;
    enrolled = false;
    if (!guard_running())
        return;
    guard_lock();
    keys_renew(&guard.gate.keys, false);
    lock_release(&guard.lock, LOCK_GUARD);
}

static void set_up(const struct machine *machine)
{
    gate_read_limit(&guard.gate);
    pthread_key_create(&thread_end, give_leases_back);

    bool managed = options.watch != WATCH_PINNED;
    // A limited device's driver shows no legal touch.
    enum gate_kind wanted = options.gate == GATE_AUTO && machine->limited && act_observer ? GATE_PINNED : options.gate;
    bool keys = managed && gate_choose(wanted, machine->limited, true) == GATE_KEYS && keys_start(&guard.gate.keys);
    guard_status.gate = managed ? gate_choose(wanted, machine->limited, keys) : GATE_NONE;
    guard_status.machine = *machine;
    guard_status.process = getpid();
}

static void explain_gate(void)
{
    if (options.gate == GATE_KEYS && guard_status.gate != GATE_KEYS && options.watch != WATCH_PINNED)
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
        if (when_starting)
            when_starting();
        event_tell(&(struct event){.kind = EVENT_START});
        guard_status.phase = PHASE_RUNNING;
        pthread_atfork(NULL, NULL, stop_in_child);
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

// Work behind a callback starts on the driver's thread, which could not take a lease away.
static bool leases_wanted(void)
{
    return !guard.gate.eager && !guard.gate.lazy && list_empty(&guard.model.held);
}

bool guard_lease_due(const struct group *group)
{
    return leases_wanted() && keys_due(&group->tenant);
}

static void renew_leases(void)
{
    key_set locked = keys_renew(&guard.gate.keys, leases_wanted());
    atomic_store_explicit(&guard_status.locked_keys, locked, memory_order_relaxed);
    if (UNLIKELY(!enrolled) && guard.global.tenant.launcher == &self) {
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
    if (losses & LOSS_BESIDE)
        report_lost_coverage("coverage was lost on a page that the GPU is using part of: legal touches of the rest "
                             "cannot be stepped over, or are too many, so it stays open until the next CUDA call");
}

void guard_out_of_memory(void)
{
    tell_losses(LOSS_MEMORY);
}

void guard_unlock(void)
{
    // Placing a buffer can release a stream, but changes no other.
    if (!list_empty(&guard.model.changed) || guard.completions != guard.model.completions)
        follow_model();
    if (guard.gate.keys.count)
        renew_leases();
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

void guard_become_eager(void)
{
    guard_load();
    if (self.locks || guard_status.phase == PHASE_OFF)
        return;
    guard_lock();
    options.eager = true;
    set_manner();
    guard_unlock();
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
    guard_status.observed = true;
    guard.attention = attention > guard.attention ? attention : guard.attention;
    set_manner();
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

struct event event_of(enum event_kind kind)
{
    return (struct event){
        .kind = kind, .time = guard.model.clock, .active = model_active_stream(&guard.model, VIEW_LENIENT)};
}

void event_tell(const struct event *event)
{
    for (size_t i = 0; i < COUNT(observers) && observers[i] && !(self.locks & LOCK_OBSERVER); i++)
        observers[i](event);
}
