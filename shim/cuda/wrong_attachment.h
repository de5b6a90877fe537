// On a limited device, a kernel gets wrong values from managed memory that is attached to the host or to another
// stream. umguard reports that, and cures it by attaching the memory globally for the length of the kernel. Called
// without the guard's lock.
#pragma once

#include "shim/cuda/submit.h"

// Whether some word among the work's arguments points to such memory.
bool wrong_attachment_suspected(const struct submission *submission);

// Reports those words that are pointers, and runs `submit_work` between the attaches that they need.
cu_result wrong_attachment_submit(const struct driver_call *call, const struct stream_ref *stream,
                                  struct submission *submission, __typeof__(submit) *submit_work);
