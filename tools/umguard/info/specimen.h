// The small CUDA program that the self-test runs, as `umguard specimen correct|buggy managed|pinned DEVICE`. It
// launches a slow kernel and checks the result, in managed memory or in a download: after a sync, or with the sync left
// out.
#pragma once

// All that it prints, on stdout, when the data is right. It prints the first part just before the touch.
#define SPECIMEN_LAUNCHED "launched\n"
#define SPECIMEN_SUCCEEDED SPECIMEN_LAUNCHED "the data is right\n"

// What a report of its bug names, even with no symbols.
#define SPECIMEN_KERNEL "slow_triple"
