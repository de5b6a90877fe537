// The memory that one libc call is about to hand to the kernel. Each range is checked as a touch, and stays usable
// until the call ends. May run in a signal handler.
#pragma once

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shim/guard/touch.h"

// libc's calls take integers and pointers, and both ABIs pass the first six in registers. A hook must never declare a
// seventh that the real function lacks. On x86-64 that stack slot holds a variable of the caller's, and the compiler
// would be free to overwrite it.
enum { MOST_WORDS = 6 };
typedef uintptr_t word;
typedef long libc_function(word, word, word, word, word, word);

// What a hook calls in the end: a function of libc's, or with none, syscall() with this number.
struct callee {
    libc_function *function;
    long number;
};

// Where among the arguments a call has the bytes that it moves.
struct payload {
    enum { PAYLOAD_NONE, PAYLOAD_DATA, PAYLOAD_ITEMS, PAYLOAD_VECTOR, PAYLOAD_MESSAGE, PAYLOAD_MESSAGES } form;
    enum access access;
    int at, size_at, offset_at;
};

// An argument that the call fills with what it cannot get a second time.
struct answer_place {
    int at;
    size_t size;
};

struct stage {
    char *bytes;
    size_t size;
};

struct buffers {
    struct caller caller;
    word *words;
    struct use use;
    struct payload payload;
    struct answer_place answers[2];
    unsigned answer_count;
    sigset_t mask;
    word mask_and_size[2];

    // See staging.h.
    struct stage payload_stage, answer_stage;
    FILE *locked;
};

void buffers_add(struct buffers *buffers, word start, size_t size, enum access access);
void buffers_add_payload(struct buffers *buffers, struct payload payload);
void buffers_add_vector(struct buffers *buffers, word vector, size_t count, enum access access);
void buffers_add_object(struct buffers *buffers, word start, enum access access);
void buffers_add_answer(struct buffers *buffers, int at, size_t size);
void buffers_add_address(struct buffers *buffers, int at);
void buffers_add_lock(struct buffers *buffers, word lock);
void buffers_add_maybe(struct buffers *buffers, word start);
void buffers_add_anything(struct buffers *buffers, word start);

// Puts a mask of umguard's in the place of the program's.
void buffers_hide_mask(struct buffers *buffers, word *mask);

// Lists a call's memory, with the functions above.
typedef void buffers_lister(struct buffers *buffers, word *a);

// Lists the memory and makes the call.
long buffers_call(struct caller caller, buffers_lister *list, struct callee callee, word *words);

static inline long callee_call(struct callee callee, const word *a)
{
    return callee.function ? callee.function(a[0], a[1], a[2], a[3], a[4], a[5])
                           : NEXT(syscall)(callee.number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
