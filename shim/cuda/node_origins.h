// What umguard knew when the program made a graph's node, and the driver does not keep. Called without the guard's
// lock.
#pragma once

#include "shim/cuda/streams.h"
#include "shim/stack/holder.h"

struct node_origin {
    const struct stack *stack; // may be NULL
    struct holder holder;      // of a copy's pageable source or target
    enum access access;        // the copy's, of that
};

// Makes a call in a capturing stream, and notes the origin of the node that it adds.
cu_result capture_node(const struct driver_call *call, const struct stream_ref *stream, enum work_kind kind);

// The call has given the node these settings, which are as for node_action.
void node_origin_note(const struct driver_call *call, cu_graph_node node, int type, const void *settings);

// All zeros where nothing is known.
struct node_origin node_origin_of(cu_graph_node node, int type, const void *settings);
