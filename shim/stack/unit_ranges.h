// Mends libbacktrace's table of which compilation unit holds which addresses. Its search, before gcc 15, misses an
// address that comes after a nested range. GNU linkers make such ranges when objects share a template or an inline
// function: they point the debug information of each discarded copy at the copy that stays.
//
// libbacktrace does not export the table, so the linker's --wrap brings us the call that sorts it. The only state is a
// flag of each thread. All of this may run in a signal handler.
#pragma once

#include <stdbool.h>

// Set this only around a call that starts a state and looks nothing up. A lookup sorts other tables of the same shape.
void unit_ranges_mend(bool on);
