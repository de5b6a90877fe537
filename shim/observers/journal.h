// This process's file of entries, and the lock and the pool that all observers share. The file is a shared mapping, so
// what was added survives a crash or a kill, and there is no descriptor for the program to close. Every function may
// run in a signal handler.
#pragma once

#include "shim/base/map.h"
#include "shim/guard/observe.h"
#include "shim/observers/entry.h"

extern struct pool observer_pool;

void observers_lock(void);
void observers_unlock(void);

// ---- With the lock held ----

// Makes the file, and adds EVENT_START. False, with errno set, if the file cannot be made.
bool journal_start(const char *folder);

// Fills in the time and the thread.
void journal_add(struct journal_entry entry);

// The entry that lies `back` places before the latest, for the caller to change. NULL if it is out of reach.
struct journal_entry *journal_recent(size_t back);

// ---- Without it ----

// What both kinds of journal say of an event. It has a stack only if the guard has one: an allocation's, or work's.
struct journal_entry journal_entry_of(const struct event *event);

// The id of the stack that this thread's touch comes from.
uint64_t journal_touch_stack(const struct touch *touch);

// Adds the texts of the entry's stack and name, unless the journal has them.
void journal_add_texts(const struct journal_entry *entry);
