// Which work of a script comes after which, by "What is a sync" in docs/rules.md. It shares no code with umguard.
//
// Each stream and event, and the host, has a vector clock with one bit for each step: the work that it comes after.
#pragma once

#include "script.h"

struct order {
    const struct script *script;
    step_set streams[MOST_STREAMS], events[EVENTS], graphs[GRAPHS], host;
    step_set legacy, blocking; // the legacy stream's clock, and the blocking streams' together
    step_set work;
    step_set destroyed;               // the work whose stream is gone
    step_set last_clocks[MOST_STEPS]; // for each of those steps: its stream's clock when that was destroyed
    step_set before[MOST_STEPS];      // for each step that is work
    step_set complete[MOST_STEPS];    // the host's clock at that step
    int made[MOST_STREAMS];           // how often each stream has been replaced
    int lane[MOST_STEPS];             // the same for the work of one stream, and for no other
};

// Takes the steps in turn, starting from (struct order){.script = script}.
void order_step(struct order *order, int step);

// What would come before this step, if it were taken now.
step_set order_preview(const struct order *order, int step);

// What umguard's cure adds, just before the step `later`.
void order_cure(struct order *order, int earlier, int later);

struct order order_of(const struct script *script);

// Whether the second node is the first, or comes after it.
bool node_leads(const struct parts *graph, int first, int second);
