// Transfers to and from memory that a limited device's driver may close at any moment. A system call that met a closed
// page would stop half way, or drop its datagram. So the call is given a *stage* of ordinary memory, and umguard copies
// to and from that: a copy that meets a closed page can wait. There is no lock, and it may run in a signal handler.
#pragma once

#include "hooks/buffers.h"

// Makes the call, whose memory has been listed. If no stage can be mapped or filled, passes the program's own memory.
// If the results cannot be copied back, fails with EFAULT.
long staging_call(struct buffers *buffers, libc_callee *callee);

// Frees the stages and unlocks the stream, after a call that was cancelled or left by a jump.
void staging_end(struct buffers *buffers);
