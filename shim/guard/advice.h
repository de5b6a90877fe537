// Works out the steps of a report's Fix from the guard's records. Called with the guard's lock held, on a large stack.
#pragma once

#include "shim/guard/buffers.h"
#include "shim/model/needs.h"
#include "shim/report/fix.h"

// Adds all the work that a touch must wait for. Returns whether any work at all would lock the buffer.
bool needs_of_touch(struct needs *needs, const struct buffer *buffer, const struct touch *touch);

// For a touch that is not legal.
void advice_for_touch(struct fix *fix, const struct buffer_record *buffer, const struct touch *touch);

// For work that is about to be given a buffer which its stream cannot see.
void advice_for_launch(struct fix *fix, const struct buffer_record *buffer, const struct stream *stream,
                       enum work_kind kind);
