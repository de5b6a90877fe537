// Pages that are open although work locks them, and who ends each such opening: the next driver call, or the frame that
// asked for it.
#include <errno.h>

#include "shim/guard/records.h"
#include "shim/signal/masks.h"

// By the depth of their frame. Frames that are deeper still leave their openings to the last of these.
static THREAD_LOCAL struct moment frame_ends[8];

static bool open_until(struct moment *moment, struct extent pages, enum open_to to)
{
    return pages.start == pages.end ||
           pages_open(&guard.gate, (struct opening){.start = pages.start, .end = pages.end, .to = to, .until = moment});
}

bool open_until_call(struct extent pages, enum open_to to)
{
    guard_status.has_chores = true;
    return open_until(&guard.next_call, pages, to);
}

bool open_for_frame(struct extent pages, enum open_to to)
{
    return open_until(&frame_ends[smaller(self.depth, COUNT(frame_ends) - 1)], pages, to);
}

// A handler may jump out of memcpy or read, which must not happen while the lock is held.
void guard_end_openings(struct call_frame *frame)
{
    (void)frame;
    if (self.depth >= COUNT(frame_ends) || !frame_ends[self.depth].openings || !guard_running())
        return;
    int error = errno;
    sigset_t mask;
    masks_hold_off(&mask);
    guard_lock();
    pages_end_openings(&guard.gate, &frame_ends[self.depth]);
    guard_unlock();
    masks_restore(&mask);
    errno = error;
}

// There is no frame at depth 0.
bool openings_orphaned(void)
{
    for (unsigned depth = 0; depth < COUNT(frame_ends); depth++)
        if (frame_ends[depth].openings && (depth == 0 || depth > self.depth))
            return true;
    return false;
}

void guard_do_chores(void)
{
    guard_lock();
    guard_status.has_chores = false;
    pages_end_openings(&guard.gate, &guard.next_call);
    guard_unlock();
    guard_tell_losses();
}
