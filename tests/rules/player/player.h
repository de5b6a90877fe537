// The player runs a trace: a short CUDA program written as text, such as "launch s g; sync s; read g 1". It uses the
// driver API alone, so one binary serves the simulated driver and a real GPU.
//
// Steps end in ';'. A step is [@THREAD] VERB ARGUMENT... [-> VERDICT]; each file of steps lists its verbs. Before a
// step runs, the player logs "> NUMBER STEP" on stderr, so that a test can tell which step a report or a crash
// belongs to; a value read or an error returned follows as "= ...", and a new stream, event or thread as "# NAME
// HANDLE". Only one step runs at a time, on whichever thread, so the player needs no lock.
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>

enum { STEP_WORDS = 10 };

struct step {
    int number;
    int thread;                   // 0 is the main thread
    const char *text;             // without the verdict
    const char *verdict;          // "" if there is none
    const char *word[STEP_WORDS]; // the verb and its arguments, then NULL
    bool awaited;                 // an `await` comes later in the trace
};

struct verb {
    const char *name;
    int arguments; // the least that it takes
    CUresult (*run)(const struct step *step);
};

// Each ends in an entry with no name.
extern const struct verb byte_verbs[], callback_verbs[], copy_verbs[], jump_verbs[], kernel_verbs[], memory_verbs[],
    pointer_verbs[], stream_verbs[];
// Only in the player that is built for the simulated driver alone.
extern const struct verb variable_verbs[] __attribute__((weak));

// Ends the process with status 2.
_Noreturn void player_fail(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

void player_log(const struct step *step, const char *prefix, const char *verdict);

// Runs a step on the calling thread.
void player_run(const struct step *step);

// Runs the step that begins at word `first` of this one, if there is one.
void player_run_rest(const struct step *step, int first);

// Which of the space-separated `choices` the word is, from 0.
int player_choose(const char *word, const char *choices);

#define MUST(call)                                                  \
    do {                                                            \
        CUresult must_result = (call);                              \
        if (must_result != CUDA_SUCCESS)                            \
            player_fail("%s returned %d", #call, (int)must_result); \
    } while (0)
