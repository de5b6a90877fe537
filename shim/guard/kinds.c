#include "shim/guard/kinds.h"

#include "shim/guard/guard.h"

const struct buffer_kinds kinds = {
    .keyed = {RULE_ATTACHMENT, CLOSED_AS_MANAGED, .served = true, .padded = true},
    .imitated = {RULE_ATTACHMENT, CLOSED_AS_PINNED, .served = true, .padded = true},
    .shared = {RULE_GIVEN, CLOSED_AS_PINNED, .served = true, .padded = true},
    .unguarded = {RULE_NONE, NEVER_CLOSED, .served = true, .padded = true},
    .managed = {RULE_ATTACHMENT, CLOSED_AS_MANAGED, .shares_pages = true},
    .managed_pool = {RULE_ATTACHMENT, CLOSED_AS_MANAGED, .shares_pages = true, .pooled = true},
    .variable = {RULE_ATTACHMENT, CLOSED_AS_MANAGED, .shares_pages = true, .variable = true},
    .pinned = {RULE_COPIES, CLOSED_AS_PINNED, .pinned = true, .padded = true},
    .pinned_pool = {RULE_COPIES, CLOSED_AS_PINNED, .pinned = true, .shares_pages = true, .pooled = true},
    .registered = {RULE_COPIES, CLOSED_AS_PINNED, .pinned = true, .registered = true},
    .unwatched = {RULE_NONE, NEVER_CLOSED, .pinned = true, .shares_pages = true},
};

enum gate_kind kind_gate(const struct buffer_kind *kind)
{
    const struct machine *machine = &guard_status.machine;
    // A GPU that uses the host's page tables would fault on pages that mprotect has closed.
    if (kind->closed == CLOSED_AS_PINNED)
        return machine->uses_host_page_tables ? GATE_NONE : GATE_PINNED;
    if (kind->closed == NEVER_CLOSED)
        return GATE_NONE;
    return machine->limited ? GATE_NATIVE : guard_status.gate == GATE_KEYS ? GATE_KEYS : GATE_NONE;
}
