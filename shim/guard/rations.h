// Closing the pages of a copy takes system calls, so the modes that report ration it by the budget. A copy that is
// passed over still has its claim, so libc's calls on its bytes are still checked. The curing modes close every copy.
//
// As in records.h, a function needs the guard's lock unless its name begins with guard_.
#pragma once

#include "shim/guard/records.h"

// Closing and the like may take this fraction of the budget, once its free time has gone. A program that copies that
// often is limited by its host, where following the calls costs a few percent already.
enum { PINNED_WEIGHT = 5 };

// Whether there is time to check a claim on pinned memory.
bool rations_allow(const struct claim_record *claim);

// Such a check has taken this long.
void rations_charge(const struct claim_record *claim, uint64_t cost);

// The claim has had an error. From now on, every copy that is made at its site is checked.
void rations_note_error(const struct claim *claim);
bool rations_always_allow(const struct claim *claim);
