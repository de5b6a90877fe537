// Calls that a signal's handler jumps out of. Work that may have been queued is active, and a sync that did not return
// completes nothing.
#include "trace.h"

#define JUMP(name, steps) TRACE(jumps, name, steps, .simulated = true)

JUMP(a_launch_is_work, "jump launch-ends launch s g; read g 1 -> illegal")
JUMP(a_launch_can_be_synced, "jump launch-ends launch s g; sync s; read g 1 -> legal")
JUMP(a_launch_is_covered_by_an_event, "jump launch-ends launch s g; record s e; sync-event e; read g 1 -> legal")
JUMP(a_launch_that_is_made_again, "retry launch-begins launch s g; sync s; read g 1 -> legal")
JUMP(a_graph_is_work, "capture n; launch n g; end-capture n; jump launch-ends graph s; read g 1 -> illegal")
JUMP(a_graph_comes_before_its_next_launch,
     "capture n; launch n g; end-capture n; jump launch-ends graph n; graph m; sync m; read g 2 -> legal")
JUMP(a_graph_comes_after_its_last_launch,
     "capture n; launch n g; end-capture n; graph n; jump launch-ends graph m; sync m; read g 2 -> legal")
JUMP(a_fill_is_work, "jump copy-ends fill 8 g s; read g 0* -> illegal")
JUMP(a_fill_can_be_synced, "retry copy-begins fill 8 g s; sync s; read g 0* -> legal")
JUMP(a_sync_completes_nothing, "launch s g; jump sync-begins sync s; read g 1 -> illegal")
JUMP(a_sync_that_is_made_again, "launch s g; retry sync-ends sync-context; read g 1 -> legal")
JUMP(later_touches_are_checked, "retry sync-ends sync s; launch s g; read g 1 -> illegal")
JUMP(other_threads_are_checked, "@1 jump launch-ends launch s g; @2 read g 1 -> illegal")
JUMP(out_of_memcpy, "block p host-alloc 64; jump-memcpy store p 0 8; launch s g; read g 1 -> illegal")
