// Lays out a finding as text. Keeps no state, and may run in a signal handler.
#pragma once

#include "shim/report/diagnosis.h"

void print_finding(struct text *text, const struct diagnosis *diagnosis, bool error);

// "blur(float*)", "a copy (cuMemcpyAsync)" and so on.
void print_work_name(struct text *text, const struct diagnosis *diagnosis);

// "the default stream", "stream 0x5f20 of device 1 (made at app.cu:12)", and so on.
void print_stream(struct text *text, const struct stream_name *stream);
