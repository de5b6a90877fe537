// Judges a history, once all its work has finished: two actors race if their footprints share a byte, one writes it,
// and neither comes after the other. A pair that flags may order is only counted as a gap.
#pragma once

#include "shim/guard/history.h"

// What the kernels of one context have left.
struct footprints {
    const struct footprint *list;
    size_t count;
    bool lost_strong, lost_any; // such an access has found no room
};

// Reports each race whose later actor has not been judged yet. Called without the guard's lock, for a history to which
// nothing is being added.
void guard_judge_history(const struct history *history, const struct footprints *tables, size_t table_count);
