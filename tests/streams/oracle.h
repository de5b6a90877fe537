// What the work of a script does to memory, byte by byte. It shares no code with umguard.
#pragma once

#include "order.h"

// The ways in which two operations can use one byte, such that their order matters.
enum {
    CLASH_AT_CALL = 1,   // both are copies, fills or frees; or one frees what the other, a kernel, was given
    CLASH_IN_KERNEL = 2, // only a look inside a kernel shows it
    CLASH_ATOMIC = 4,    // one is atomic, and the other is not. That is no race, but the values depend on it
    CLASH_RACY = CLASH_AT_CALL | CLASH_IN_KERNEL,
};

// In a place of `offset`: at any byte.
enum { ANYWHERE = -1 };

unsigned parts_clash(const struct part *one, const struct part *other, int offset);
unsigned steps_clash(const struct script *script, int one, int other, int offset);

// Between the copies of a batch, or the nodes of a graph that no dependency orders.
unsigned inner_clashes(const struct parts *parts);
unsigned step_inner_clashes(const struct script *script, int step);

// Those of `candidates` that clash with the step in one of these ways.
step_set clashing_steps(const struct script *script, int step, step_set candidates, unsigned ways);

// Every way in which unordered work clashes, between steps and within them.
unsigned unordered_clashes(const struct order *order);

// The memory after the script has run in the order of its text.
void run_in_queue_order(const struct script *script, struct memories *memories);
