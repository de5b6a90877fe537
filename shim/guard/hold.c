#include "shim/guard/hold.h"

// Each launch that gets through makes the wait longer, so the bound doubles until it outlasts the backlog.
#define FIRST_BOUND (50 * MILLISECOND)
#define LAST_BOUND (5 * SECOND)

// The grace lets the resumed instruction run, and gives a thread that touches much memory a share of the time.
#define LEAST_GRACE (100 * MICROSECOND)
#define MOST_GRACE (5 * MILLISECOND)

// How long a hold outlasts a cure that has stepped aside for one of the program's signals.
#define INTERVAL (5 * MILLISECOND)

struct hold {
    struct list link;
    const struct thread *thread;
    stream_id only;
    bool behind_callback;
    uint64_t began;
    uint64_t passed; // launches up to this number go through: they came first, or have waited out the bound
    uint64_t bound, until;
    uint64_t expiry; // 0 while its cure is waiting
    bool in_grace;
};

static uint64_t last_number;
static _Atomic uint32_t round_now; // changes when launches should look again
static bool sleepers;

static void wake(void)
{
    round_now++;
    if (sleepers)
        system_wake(&round_now);
    sleepers = false;
}

static struct hold *own_hold(void)
{
    LIST_EACH(link, &guard.holds)
        if (OWNER(link, struct hold, link)->thread == &self)
            return OWNER(link, struct hold, link);
    return NULL;
}

static void drop(struct hold *hold)
{
    list_remove(&hold->link);
    pool_give(&guard.pool, hold, sizeof *hold);
    wake();
}

void hold_begin(stream_id only, bool behind_callback)
{
    struct hold *hold = own_hold();
    bool fresh = !hold || hold->in_grace;
    if (!hold && (hold = pool_take(&guard.pool, sizeof *hold))) {
        list_init(&hold->link);
        list_append(&guard.holds, &hold->link);
    }
    if (!hold)
        return;
    // Cures that follow each other closely must not starve a launch that is already waiting.
    if (fresh)
        *hold = (struct hold){
            .link = hold->link, .thread = &self, .began = system_now(), .passed = last_number, .bound = FIRST_BOUND};
    hold->only = only;
    hold->behind_callback = behind_callback;
    hold->expiry = 0;
}

void hold_end(uint64_t waited)
{
    struct hold *hold = own_hold();
    if (hold && !waited) {
        drop(hold);
    } else if (hold) {
        hold->in_grace = true;
        hold->expiry = system_now() + smaller(larger(waited / 4, LEAST_GRACE), MOST_GRACE);
        wake();
    }
}

void hold_interrupt(void)
{
    struct hold *hold = own_hold();
    if (hold)
        hold->expiry = system_now() + INTERVAL;
}

uint64_t holds_behind_callback(void)
{
    LIST_EACH(link, &guard.holds) {
        const struct hold *hold = OWNER(link, struct hold, link);
        if (hold->behind_callback && !hold->in_grace)
            return system_now() - hold->began;
    }
    return 0;
}

// When the hold will next let the launch through; 0 if it does now.
static uint64_t release_time(struct hold *hold, uint64_t number, uint64_t now)
{
    if (hold->in_grace)
        return hold->expiry;
    if (number <= hold->passed)
        return 0;
    if (!hold->until)
        hold->until = now + hold->bound;
    if (now < hold->until)
        return hold->until;
    hold->passed = last_number;
    hold->bound = smaller(2 * hold->bound, LAST_BOUND);
    hold->until = 0;
    wake();
    return 0;
}

bool holds_delay(const struct stream *stream, struct turn *turn)
{
    if (!turn->number)
        turn->number = ++last_number;
    uint64_t now = 0;
    uint64_t until = 0;
    LIST_EACH(link, &guard.holds) {
        struct hold *hold = OWNER(link, struct hold, link);
        if (hold->thread == &self) {
            if (hold->in_grace)
                drop(hold);
            continue;
        }
        now = now ? now : system_now();
        if (hold->expiry && now >= hold->expiry)
            drop(hold);
        else if (hold->only ? hold->only == stream->id : stream->context->locks)
            until = larger(until, release_time(hold, turn->number, now));
    }
    turn->delay = smaller(until - now, INTERVAL);
    turn->round = round_now;
    sleepers |= until != 0;
    return until;
}

void guard_sleep_in_turn(const struct turn *turn)
{
    system_sleep(turn->delay, &round_now, turn->round);
}
