// How `umguard run` learns about the processes under it, even if a shell drops their exit statuses. It puts a file's
// path in this environment variable, and each process appends one byte for each piece of news. See output_witness.
#pragma once

#define WITNESS_VARIABLE "UMGUARD_WITNESS"

enum witness_news {
    WITNESS_CUDA = '+',  // the first CUDA call
    WITNESS_ERROR = '!', // the first error that should fail the run
};
