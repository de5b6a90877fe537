// Owns the destinations of text and of JSON. A file is opened for each write and closed again, so nothing depends on a
// descriptor that the program might close or reuse. Lock-free. After output_start, all of it may run in a signal
// handler.
#pragma once

#include "shim/base/options.h"
#include "shim/base/text.h"

// Runs at load, since the program may change its environment.
bool output_start(const struct options *options, char *error, size_t error_size);
void output_after_fork(void);

// Once stderr is closed, its number goes to the next file or socket that the program opens, and a report would corrupt
// that. So stdout and stderr are written to only while they are the files that the process started with, or files that
// the program has redirected them to. Call this after each redirection; other descriptors are ignored.
void output_follow(int file);

bool output_has_colour(void);
bool output_has_json(void);

// Each is one write, so that it is never mixed with another thread's or process's. Neither raises a signal, and
// neither waits more than a few seconds for a full pipe.
void output_text(const struct text *text);
void output_json(const struct text *line);

// How many texts reached neither the log nor stderr.
unsigned output_lost(void);
