// Kernels that reach memory through a pointer that is no argument. Arguments do not matter to a verdict, and nor do
// these.
#include "trace.h"

#define LINK(name, steps) TRACE(links, name, steps, .simulated = true)

LINK(writing_one_is_a_touch, "alloc a global; launch s; write-link a g -> illegal")
LINK(in_managed_memory, "alloc a global; write-link a g; follow s a 1; read g 1 -> illegal")
LINK(in_a_cycle, "alloc a global; write-link a g; write-link g a; follow s a 3; sync s; read g 1 -> legal")
LINK(in_an_uploaded_table, "upload-link device g; follow s device 1; read g 1 -> illegal")
LINK(uploaded_in_a_stream, "make device pinned-links; upload-link device g n; follow n device 1; read g 1 -> illegal")
LINK(a_flag_is_no_sync,
     "upload-link device pinned; launch s g; follow s device 1; await-count s pinned 1; read g 1 -> illegal")
