// Finds the rest of umguard from the place of the running command, so that a build folder or an installed tree can be
// moved. Each function ends the command, saying why, if its part is missing. The caller frees the results.
#pragma once

char *parts_find_command(void);

// These two are spelled so that the loader takes them as one entry of LD_PRELOAD or LD_LIBRARY_PATH.
char *parts_find_library(void);
char *parts_find_simulator(void);

// Likewise for PYTHONPATH. A copy of the command and the library alone can run programs, so the first may give NULL.
char *parts_find_python_archive(void);
char *parts_need_python_archive(void);

// TMPDIR if it is usable, else /tmp. Not to be freed.
const char *parts_temporary_folder(void);
