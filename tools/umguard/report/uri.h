// The paths of source files, and how SARIF spells them. The caller frees the results.
#pragma once

// An absolute path without links, "." and "..", as far as this machine can tell: the file may be on another. It has no
// slash at the end, so the top folder is "". A relative path is taken to start at `base`, itself canonical.
char *uri_canonical_path(const char *base, const char *path);

// The working folder's canonical path. Ends the command if it has none.
char *uri_working_folder(void);

// The canonical path of `folder`. NULL stands for the top of the git checkout that holds the working folder, or for the
// working folder itself if it is in no checkout.
char *uri_source_root(const char *folder);

// The canonical path of a frame's source file. A relative one starts at a build folder that the frame does not name, so
// it is sought from `module` (which may be NULL) upward, and else taken to be below `root`.
char *uri_locate_source(const char *root, const char *file, const char *module);

// The part of one canonical path that is below another, or NULL. Points into `path`.
const char *uri_path_below(const char *root, const char *path);

// `prefix`, then `path` with percent escapes, then `suffix`.
char *uri_encode(const char *prefix, const char *path, const char *suffix);
