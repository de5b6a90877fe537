// Where a script's work could order two operations through a flag, for all that umguard can see. No script does so, but
// umguard may stay silent there. Something at or after the first must be able to set the flag, and something that holds
// the second back must be able to wait for it.
#pragma once

#include "order.h"

// By default, any kernel may do either, and a tiny copy or fill may set a flag. The host may do the other half for a
// kernel that is given pinned or managed memory.
bool flag_may_order_unseen(const struct order *order, int earlier, int later);

// With kernels=1, only an atomic can wait. But the host can, for what a kernel writes to pinned or managed memory.
bool flag_may_order_seen(const struct order *order, int earlier, int later);

// The same for some two nodes of a graph.
bool flag_may_order_nodes(const struct parts *graph, bool kernels_seen);
