// The journals that the library's observers write, one for each process: see shim/observers/entry.h.
#pragma once

#include <jansson.h>

#include "shim/observers/entry.h"

// An entry with its texts. All of it is borrowed, until the end of its process has been taken.
struct journal_event {
    const struct journal_entry *entry;
    json_int_t pid;
    const char *name;  // NULL if it has none
    const char *stack; // in JSON; NULL if it has none
};

// `event` is NULL at the end of each process.
typedef void journal_taker(void *context, const struct journal_event *event);

// Makes a folder, and names it to the program in an environment variable. The caller frees the result.
char *journals_make_folder(const char *variable);

// Reads the folder's journals, one process after another. Returns why some are not whole, as an errno, or 0.
int journals_read(const char *folder, journal_taker *take, void *context);

// Says that part of the run went unrecorded, if `error`, from journals_read, is not 0.
void journals_tell_of_gap(int error);

void journals_remove(const char *folder);
