// Callbacks, with work behind them; capture and graphs.
#include "trace.h"

TRACE(callbacks, stream_callback_is_like_a_host_function,
      "launch s g; callback s read g 1 -> legal; launch s g; await; sync s; read g 2")
TRACE(callbacks, stream_callback_with_another_stream_busy,
      "launch t; callback s write g 1 -> illegal; await; sync-context")
TRACE(callbacks, may_touch_their_streams_memory_while_others_run,
      "attach s g single; launch s g; launch t; hostfn s read g 1 -> legal; launch s g; await; sync-context")
TRACE(callbacks, may_not_touch_another_busy_streams_memory,
      "attach t g single; sync t; launch t g; hostfn s read g -> illegal; await; sync-context")
TRACE(callbacks, cover_what_their_stream_waited_for,
      "launch n g; record n e; wait m e; hostfn m read g 1 -> legal; await; sync m")
TRACE(callbacks, in_the_legacy_stream_cover_and_hold_blocking_streams,
      "launch s g; hostfn 0 read g 1 -> legal; launch t g; await; sync t; read g 2")
TRACE(callbacks, hold_work_in_the_legacy_stream, "hostfn s read g 0 -> legal; launch 0 g; await; sync 0; read g 1")
TRACE(callbacks, do_not_hold_other_streams, "hostfn s read g -> illegal; launch t; await; sync-context")
TRACE(callbacks, back_to_back_keep_the_stream_idle,
      "launch s g; hostfn s; hostfn s write g 5 -> legal; launch s g; await; read g -> legal; await; sync s; read g 6")
TRACE(callbacks, between_kernels,
      "launch s g; hostfn s read g 1; launch s g; hostfn s read g 2; launch s g; await; await; sync s; read g 3")
TRACE(callbacks, held_work_does_not_lock_the_main_thread, "hostfn s; launch s g; read g 0 -> legal; await; sync s")
TRACE(callbacks, held_work_is_active_after_the_return,
      "hostfn s write g 5; hold s; launch s g; await; holding; release; read g 6 -> illegal")
TRACE(callbacks, hold_copies_too, "hostfn s read g 0 -> legal; fill 8 g s; await; sync s; read g 0*")
TRACE(callbacks, make_an_attach_take_effect,
      "launch t; attach s g host; hostfn s write g 1 -> legal; await; sync-context")

// With this schedule a callback starts only once the touch waits for it.
#define LAZILY .env = ARGS("UMGUARD_SIM_SEED=lazy")

TRACE(locks, change_no_verdict,
      "launch s g; hostfn s locked read g 1 -> legal; await; locked read g 1 -> legal; sync s")
TRACE(locks, a_touch_passes_a_callback_that_wants_its_lock,
      "launch s g; hostfn s locked; launch s; locked read g 1 -> illegal; sync s", LAZILY)
TRACE(locks, a_touch_still_waits_for_other_streams,
      "launch s; callback s locked; launch s; launch n g; launch n g; locked read g 2 -> illegal; sync-context", LAZILY)
TRACE(locks, work_before_a_wait_for_the_callback_is_seen_to_end,
      "launch n g; hostfn t locked; record t e; wait n e; locked read g 1 -> illegal; sync-context", LAZILY)
TRACE(locks, work_in_another_threads_stream_is_seen_to_end,
      "@1 launch thread g; hostfn s locked; locked read g 1 -> illegal; sync-context", LAZILY)
TRACE(locks, other_work_in_another_threads_stream_is_passed,
      "@1 launch thread; hostfn s locked; locked read g 0 -> illegal; sync-context", LAZILY)
TRACE(locks, a_touch_waits_through_a_callback_whose_lock_is_free,
      "launch s g; hostfn s locked; launch s g; read g 2 -> illegal; sync s", LAZILY)

TRACE(capture, finishes_no_earlier_work, "launch s g; capture s; launch s g; end-capture s; read g 1 -> illegal")
TRACE(capture, survives_the_cure_of_earlier_work,
      "launch s g; capture s; launch s g; read g 1 -> illegal; end-capture s; graph s; sync s; read g 2")
TRACE(capture, leaves_other_streams_working,
      "sync n; capture m; launch m g; launch n g; read g 1 -> illegal; end-capture m; graph m; sync m; read g 2")
TRACE(capture, includes_streams_that_join,
      "sync m; capture n; record n e1; wait m e1; launch m g; read g 0 -> legal; record m e2; wait n e2; end-capture n;"
      "read g 0 -> legal; graph n; sync n; read g 1")
TRACE(capture, includes_copies_and_fills,
      "make device; capture s; fill 8 g s; copy dtod g device s; read g 0 -> legal; end-capture s; graph s;"
      "read g 0* -> illegal")
TRACE(capture, host_function_holds_no_later_work, "capture s; hostfn s; end-capture s; launch s g; read g 1 -> illegal")

TRACE(graphs, are_synced_by_the_launch_stream,
      "capture s; launch s g; end-capture s; graph n; sync n; read g 1 -> legal")
TRACE(graphs, are_not_synced_by_the_capture_stream,
      "capture s; launch s g; end-capture s; graph n; sync s; read g 1 -> illegal")
TRACE(graphs, follow_their_own_earlier_launches,
      "capture s; launch s g; end-capture s; graph n; graph m; sync m; read g 2 -> legal")
TRACE(graphs, do_not_follow_their_later_launches,
      "capture s; launch s g; end-capture s; graph n; graph m; sync n; read g 2 -> illegal")
TRACE(graphs, do_not_follow_other_graphs,
      "capture s; launch s g; end-capture s; graph n; capture s; launch s g; end-capture s; graph m; sync m;"
      "read g 2 -> illegal")
TRACE(graphs, lock_the_launch_streams_memory,
      "attach n g single; sync n; capture s; launch s g; end-capture s; graph n; read g 1 -> illegal")
TRACE(graphs, with_only_an_unmanaged_fill,
      "make device; capture s; fill 8 device s; end-capture s; graph s; read g 0 -> unspecified")
TRACE(graphs, with_only_a_host_node_are_no_work, "capture s; hostfn s; end-capture s; graph s; read g 0; await; sync s")
TRACE(graphs, touch_in_a_host_node,
      "capture s; launch s g; hostfn s read g -> unspecified; launch s g; end-capture s; graph s; await; sync s; read "
      "g 2")
TRACE(graphs, host_memory_in_a_host_node,
      "alloc h host; capture s; launch s g; hostfn s write h 1 -> legal; end-capture s; graph s; await; sync s")
TRACE(graphs, are_held_by_a_callback,
      "capture n; launch n g; end-capture n; sync n; callback n read g 0 -> legal; graph n; await; sync n; read g 1")
TRACE(graphs, are_held_with_their_last_launch,
      "capture m; launch m g; end-capture m; hostfn m; graph m; graph s; read g 0; await; sync s; read g 2")
