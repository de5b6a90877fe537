// The memory that one libc call is about to hand to the kernel. Each range is checked as a touch, and stays usable
// until the call ends. It is on the caller's stack, so there is no lock. May run in a signal handler.
#pragma once

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "shim/touch/touch.h"

// A call's arguments, which are all integers and pointers. syscall() has its number in the last.
enum { MOST_WORDS = 7, NUMBER_AT = MOST_WORDS - 1 };
typedef uintptr_t word;

// Calls the real function with these arguments, each as its own type.
typedef long libc_callee(const word *a);

// A call's *payload* is the bytes that it moves. `at`, `size_at` and `offset_at` are positions among its arguments.
struct payload {
    enum { PAYLOAD_NONE, PAYLOAD_DATA, PAYLOAD_ITEMS, PAYLOAD_VECTOR, PAYLOAD_MESSAGE, PAYLOAD_MESSAGES } form;
    enum access access;
    int at, size_at, offset_at;
};

// An *answer* is memory for a result that a repeated call would not get again, such as a sender's address.
struct answer_place {
    int at;
    size_t size;
};

struct stage {
    char *bytes;
    size_t size;
};

struct buffers {
    struct call_frame frame;
    struct caller caller;
    word *words;
    struct call_use use;
    struct payload payload;
    struct answer_place answers[2];
    unsigned answer_count;
    sigset_t mask;
    word mask_and_size[2];

    // See staging.h.
    struct stage payload_stage, answer_stage;
    FILE *locked;
    bool bad_address; // a copy to or from the stage has failed
};

void buffers_add(struct buffers *buffers, word start, size_t size, enum access access);
void buffers_add_payload(struct buffers *buffers, struct payload payload);
void buffers_add_vector(struct buffers *buffers, word vector, size_t count, enum access access);
void buffers_add_answer(struct buffers *buffers, int at, size_t size);
void buffers_add_address(struct buffers *buffers, int at);
void buffers_add_lock(struct buffers *buffers, word lock);
void buffers_add_maybe(struct buffers *buffers, word start);
void buffers_add_anything(struct buffers *buffers, word start);

// Puts a mask of umguard's in the place of the program's.
void buffers_hide_mask(struct buffers *buffers, word *mask);

// Lists a call's memory, with the functions above.
typedef void buffers_lister(struct buffers *buffers, word *a);

// The lister of each row of libc.def, and of ioctl.
#define LIBC(result, symbol, ...) buffers_lister memory_of_##symbol;
#define ALIAS LIBC
#define SYSTEM LIBC
#include "hooks/libc.def"
#undef LIBC
#undef ALIAS
#undef SYSTEM
buffers_lister memory_of_ioctl;

// Lists the memory and makes the call.
long buffers_call(struct caller caller, buffers_lister *list, libc_callee *callee, word *words);
