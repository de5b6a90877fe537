// Tells in advance whether the loader will preload the library into a program.
#pragma once

// Why not, as a phrase that names the file, or NULL if nothing is known against it. `name` is looked up as execvp does,
// and a script is judged by its interpreter. The caller frees the result.
char *preloadable_find_obstacle(const char *name);
