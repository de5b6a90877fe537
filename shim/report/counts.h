// What this process has checked, found and left unchecked. Each count also goes to the witness of every `umguard run`
// around it. Lock-free: all of this may run in a signal handler, and with the guard's lock held unless it says
// otherwise.
#pragma once

#include "shim/base/text.h"
#include "shim/report/witness.h"
#include "shim/stack/stack.h"

// Runs at load, since the program may change its environment.
void counts_start(void);
void counts_after_fork(void);

void counts_add(enum counter counter, unsigned long amount);
unsigned long counts_get(enum counter counter);

// For a counter of processes.
void counts_mark(enum counter counter);

// Counts one. The first stack that is not NULL is kept as the gap's place.
void counts_add_gap(enum gap gap, const struct stack *stack);
bool counts_have_place(enum gap gap);

// Counts an error at a site, for the witnesses.
void counts_add_site(uint64_t id, const char *summary);

// Whether an `umguard run` is around this process.
bool counts_witnessed(void);

// These read symbols, so they need a large stack and the turn, and not the guard's lock. The first gives the witnesses
// the gaps' places. The second writes the fields `checked` and `unchecked` of a record.
void counts_tell_places(void);
void counts_write(struct text *json);
