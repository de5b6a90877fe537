// The forms in which `umguard report` prints a finished merge on stdout.
#pragma once

#include "tools/umguard/report/merge.h"

struct format_input {
    const struct merge *merge;
    const char *source_root; // canonical, as uri.h has it
};

void format_text(const struct format_input *input);
void format_sarif(const struct format_input *input);
void format_github(const struct format_input *input);
void format_suppressions(const struct format_input *input);

// A sentence such as "Seen 3 times in 2 processes." The caller frees it.
char *format_frequency(const struct merged_site *site);
