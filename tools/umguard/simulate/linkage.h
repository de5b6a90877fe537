// LD_LIBRARY_PATH is enough for most programs. But a DT_RPATH outranks it, and a wheel may give its copy of the runtime
// another name. Only those programs get a preloaded library, since one changes what dlsym finds, and ASan refuses it.
#pragma once

// If `name` is a program that would load NVIDIA's runtime or driver, adds its counterpart in `folder` to LD_PRELOAD.
// Warns of a runtime that has no counterpart. `folder` must already be first in LD_LIBRARY_PATH.
void linkage_steer(const char *name, const char *folder);
