// An *edge* is a page that is closed for the sake of some of its bytes, while the program may use the others: the first
// or last page of a copy, one with a gap between its rows, or one that __managed__ variables share.
//
// touch/edge_touch.h says how a legal touch gets in. The kernel cannot wait or step, so the edges of an allocation are
// always open once it, or another process, may hold a pointer into it: see touch/kept.h. umguard cannot see every such
// pointer. So unless the user has asked for pinned memory in full, edges close only in an allocation that is used as
// one buffer, where the rest of the page is padding.
//
// Called with the guard's lock held. All may run in a signal handler.
#pragma once

#include "shim/guard/buffers.h"

// The pages on which the claim leaves no byte to the program. Its other pages are edges.
struct extent edges_pages_covered(const struct claim_record *claim);

// Learns from a claim that is new or renewed how its allocation is used.
void edges_note_copy(const struct claim_record *claim);

// Why some of the claim's bytes are open after edges_close. Empty if none is.
gap_set edges_left_open(const struct claim_record *claim);

// Closes the pages of a claim that is new or renewed: those that it covers wholly, and its edges if they may close.
void edges_close(struct claim_record *claim);

// Closes just these pages for the claim.
void edges_close_only(struct claim_record *claim, struct extent pages);

// Samples those ends of a claim that are open.
void edges_sample(const struct claim_record *claim);

// From now on no edge of the buffer is closed.
void edges_open_for_good(struct buffer_record *buffer);
