// Transfers to and from memory that a limited device's driver may close at any moment. A system call that met a closed
// page would stop half way, or drop its datagram. So the bytes go through ordinary memory, and it is umguard's own copy
// that meets the closed page, where it can wait. May run in a signal handler.
#pragma once

#include "hooks/buffers.h"

// Makes the call, whose memory has been listed. With no memory to be had, makes it as it is.
long staging_call(struct buffers *buffers, libc_callee *callee);

void staging_end(struct buffers *buffers);
