// The calling thread's rights to umguard's protection keys. A thread holds every *shared* key, except those that it has
// denied itself. No thread holds the *shut* key.
//
// The rights are in a register, which only the thread itself can change. A new thread copies its creator's, a signal
// handler starts with none, and the return from a handler brings back the old value. So each of those places has to
// call a function here. Only x86-64 has keys. There is no lock, and all of it may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

// Keys, each as its "access disabled" bit in the register.
typedef uint32_t key_set;

// The shared keys are these and no others. Programs get the lowest free keys, so they rarely meet them.
enum { FIRST_SHARED_KEY = 11, SHARED_KEYS = 5 };

static inline key_set key_set_of(int key)
{
    return (key_set)1 << 2 * key;
}

// At load: gives the first thread the shared keys, so that every later thread inherits them. That takes no system call,
// so a process that never uses CUDA allocates no key.
void key_rights_start(void);

// The program has allocated this key for itself, or is about to free it.
void key_rights_note_programs(int key, bool allocated);

// Gives the keys back to a thread that is in a handler with no stand-in, such as one that began before CUDA started.
// Call it before anything that outlasts the handler: a jump, a switch of context, or the making of a thread.
void key_rights_regain(void);

// Says which keys umguard has allocated. The functions below change only those, so before this they do nothing.
void key_rights_manage(key_set shared, key_set shut);

key_set key_rights_denied(void);
void key_rights_deny(key_set denied);

// Sets the register to what the thread should have.
void key_rights_apply(void);

// The same for the register that a signal's frame will restore.
void key_rights_apply_to(ucontext_t *frame);

// Lifts the thread's denials around a call that makes a thread, since the new thread would inherit them for good.
void key_rights_lift(bool lifted);
