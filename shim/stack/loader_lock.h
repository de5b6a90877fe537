// Watches the lock that dl_iterate_phdr takes, since unwinding and reading symbols both call that function. Its holder
// may be waiting for our thread: a Python callback under dl_iterate_phdr needs the GIL, which a touching thread has.
// glibc offers no way to try the lock, so this module finds the mutex in the loader's data and reads its owner. It has
// no lock of its own. All but loader_lock_find may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stdint.h>

void loader_lock_find(void);

// How many modules were ever loaded, or always 1 if the loader's counter was not found. This is dlpi_adds, but read
// without the lock.
uint64_t loader_loads(void);

// Waits up to a second for another thread to release the lock. Always true if the lock was not found.
bool loader_lock_is_free(void);

// Call it before and after umguard itself holds the lock for long. Such a hold is sure to end, so other threads may
// block on it.
void loader_lock_vouch(bool holding);
