// A touch that falls inside a callback does not trap, although work behind that callback is still to come. Once a cure
// has waited through a callback, the program is known to race there. From then on a launch behind that function is held
// until it has returned, so that a touch after the launch always traps. Called without the guard's lock.
#pragma once

#include "shim/cuda/streams.h"

// Before work goes into the stream, while there are guard.racy_callbacks.
void callbacks_hold_launch(stream_id id);

// Before a stream is made to wait for an event or a callback. It may then be stuck behind a callback that wants a lock,
// and a touch must still be able to learn that the work before is done.
void callbacks_mark_earlier_work(stream_id id);
