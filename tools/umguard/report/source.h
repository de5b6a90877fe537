// The source files that frames name, as far as this machine has them. Each is sought once, and read once.
#pragma once

#include "tools/umguard/report/merge.h"

struct sources {
    const char *root; // canonical, as uri.h has it
    json_t *places;   // by the name in a frame: [canonical path, whether it is below the root]
    json_t *lines;    // by canonical path: an array of strings
};

struct sources sources_start(const char *root);
void sources_free(struct sources *sources);

// The canonical path of a frame's file, which must have one.
const char *source_path(struct sources *sources, const struct merged_frame *frame);

// Whether the frame has a file below the root.
bool source_is_below_root(struct sources *sources, const struct merged_frame *frame);

// The frame's line, or NULL unless that can be read below the root.
const char *source_line(struct sources *sources, const struct merged_frame *frame);

// The frame at which to show a finding. A service can show only a line that is in the repository, and a virtual
// environment may be there too. NULL if no frame has a file or a module.
const struct merged_frame *source_choose_frame(struct sources *sources, struct merged_stack stack,
                                               const struct merged_frame *otherwise);
