#include "shim/report/workers.h"

#include <stdatomic.h>
#include <string.h>

#include "shim/base/system.h"
#include "shim/base/table.h"
#include "shim/report/diagnosis.h"
#include "shim/report/turn.h"

// How long a worker waits for its caller. Later waits are shorter, since one can run out in every round of a loop: that
// happens when the caller's cure has ended before the worker looks.
enum { FIRST_PATIENCE_MS = 500, LATER_PATIENCE_MS = 50 };

// The latest touch by a Python thread.
struct caller {
    struct site *_Atomic site;
    struct suppression *_Atomic suppression;
    atomic_ulong cure; // the number of the first cure to end after it; 0 before any touch
};

static struct table callers;
static atomic_ulong cures_ended;
static atomic_uint reports_delayed;

static bool stack_has_python(const struct stack *stack)
{
    return stack && stack->python_depth;
}

// NULL if Python did not launch the work, or if memory has run out.
static struct caller *caller_of(const struct finding *finding)
{
    if (!finding->touch.stack || !finding_has_work(finding) || !stack_has_python(finding->work.stack))
        return NULL;
    const struct module *library = finding->touch.stack->depth ? finding->touch.stack->modules[0] : NULL;
    const uintptr_t key[] = {(uintptr_t)library, (uintptr_t)finding->work.stack, (uintptr_t)finding->allocation.stack};
    bool added = false;
    return table_add(&callers, key, COUNT(key), sizeof(struct caller), &added);
}

void workers_note_caller(const struct finding *finding, struct site_outcome outcome)
{
    struct caller *caller = stack_has_python(finding->touch.stack) ? caller_of(finding) : NULL;
    if (!caller)
        return;
    caller->suppression = outcome.suppression;
    caller->site = outcome.site;
    caller->cure = cures_ended + 1;
}

void workers_note_cure(void)
{
    cures_ended++;
}

void workers_run_delay(void (*delay)(void *), void *argument)
{
    reports_delayed++;
    delay(argument);
    reports_delayed--;
}

struct site_outcome workers_await_caller(const struct finding *finding)
{
    unsigned long cure = cures_ended + 1;
    struct caller *caller = caller_of(finding);
    if (!caller || stack_has_python(finding->touch.stack) || frames_have_own_line(turn_frames_of(finding->touch.stack)))
        return (struct site_outcome){0};
    // The memory stays closed meanwhile, so the caller's touch will trap too. Time spent on a report does not count.
    int patience = caller->cure ? LATER_PATIENCE_MS : FIRST_PATIENCE_MS;
    for (int waited = 0; caller->cure < cure && patience > 0 && waited < TURN_PATIENCE_MS; waited++) {
        patience -= !turn_is_taken() && !reports_delayed;
        system_sleep(MILLISECOND, NULL, 0);
    }
    return (struct site_outcome){caller->site, caller->suppression};
}

void workers_after_fork(void)
{
    reports_delayed = 0;
    if (callers.bytes)
        memset(&callers, 0, sizeof callers);
}
