// Long runs of launches, each but the first into a stream that is already active. The length changes no verdict.
#include "trace.h"

#define RUN(name, steps) TRACE(runs, name, steps, .simulated = true)

RUN(are_work, "launches 300 s g; read g 300 -> illegal")
RUN(are_synced, "launches 300 s g s -; sync s; read g 150 -> legal")
RUN(are_synced_by_another_thread, "@1 launches 130 s g; @2 sync s; @1 read g 130 -> legal")
RUN(go_on_after_another_threads_sync, "@1 launches 130 s g; @2 sync s; @1 launch s g; @2 read g 131 -> illegal")
RUN(outlive_their_thread, "@1 launches 130 s g; @1 exit; read g 130 -> illegal")
RUN(come_before_a_record, "@1 launches 260 s g; @2 record s e; sync-event e; read g 260 -> legal")
RUN(come_after_a_record, "launches 130 s g; @1 record s e; launches 130 s g; sync-event e; read g 260 -> illegal")
RUN(come_before_a_callback, "@1 launches 130 s g; hostfn s read g 130 -> legal; @1 launches 130 s g; await; sync s")
RUN(take_turns_with_the_legacy_stream, "launches 260 0 g s g; sync s; read g 260 -> legal")
RUN(end_in_the_legacy_stream, "launches 261 0 g s g; sync s; read g 261 -> illegal")
RUN(of_another_thread_keep_their_order, "launch s g; @1 launches 130 0 g; launch s g; sync s; read g 132 -> legal")
RUN(in_two_streams, "launches 260 n g m g; sync n; read g 260 -> illegal")
