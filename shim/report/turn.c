#include "shim/report/turn.h"

#include <stdatomic.h>

#include "shim/base/system.h"

static atomic_bool taken;

struct shield turn_take(void)
{
    struct shield shield = shield_raise();
    for (int waited = 0; atomic_exchange(&taken, true) && waited < TURN_PATIENCE_MS; waited++)
        system_sleep(MILLISECOND, NULL, 0);
    return shield;
}

void turn_give(const struct shield *shield)
{
    taken = false;
    shield_lower(shield);
}

bool turn_is_taken(void)
{
    return taken;
}

void turn_after_fork(void)
{
    taken = false;
}

struct frames turn_frames_of(const struct stack *stack)
{
    if (stack && !stack->frames) {
        struct shield shield = turn_take();
        frames_of(stack);
        turn_give(&shield);
    }
    return frames_of(stack);
}
