// Edits this process's environment for the programs that it goes on to start.
#pragma once

void environment_set(const char *name, const char *value);

// Puts `folder` first in LD_LIBRARY_PATH.
void environment_search_first(const char *folder);

// Puts `archive` last in PYTHONPATH.
void environment_import_last(const char *archive);

// Puts `library` last in LD_PRELOAD.
void environment_preload_last(const char *library);

// Makes `library` the first entry of LD_PRELOAD and the only libumguard there; NULL leaves none. Other entries stay.
void environment_preload(const char *library);
