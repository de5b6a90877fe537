// A trampoline hooks a function that must be called straight from the program, with no frame of umguard's in between:
// one that looks at its caller (dlsym), that returns twice (setjmp), or whose parameters are not known. It calls a
// *route*, and jumps to the function that the route returns, with the stack and the argument registers unchanged.
#pragma once

#include "shim/base/system.h"

// Defines `symbol` and exports it. `route` is given the first three integer arguments and the caller's address.
#define TRAMPOLINE(symbol, route) EXPORTED_ASSEMBLY(symbol, TRAMPOLINE_CODE(#route))

// The compiler does not see the assembly code's call, and would drop the route.
#define ROUTE __attribute__((used)) static

// clang-format off
#if defined(__x86_64__)
// A variadic function is told in rax how many vector registers hold arguments.
#define TRAMPOLINE_CODE(route) \
    ".byte 0xf3, 0x0f, 0x1e, 0xfa\n" /* endbr64 */ \
    ".irp name, rdi, rsi, rdx, rcx, r8, r9, rax\n" \
    "push %\\name\n" \
    ".cfi_adjust_cfa_offset 8\n" \
    ".endr\n" \
    "mov 56(%rsp), %rcx\n" \
    "sub $128, %rsp\n" \
    ".cfi_adjust_cfa_offset 128\n" \
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n" \
    "movups %xmm\\n, 16*\\n(%rsp)\n" \
    ".endr\n" \
    "call " route "\n" \
    "mov %rax, %r11\n" \
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n" \
    "movups 16*\\n(%rsp), %xmm\\n\n" \
    ".endr\n" \
    "add $128, %rsp\n" \
    ".cfi_adjust_cfa_offset -128\n" \
    ".irp name, rax, r9, r8, rcx, rdx, rsi, rdi\n" \
    "pop %\\name\n" \
    ".cfi_adjust_cfa_offset -8\n" \
    ".endr\n" \
    "jmp *%r11\n"
#elif defined(__aarch64__)
#define TRAMPOLINE_ARGUMENTS(move) \
    move " x0, x1, [sp, #16]\n" \
    move " x2, x3, [sp, #32]\n" \
    move " x4, x5, [sp, #48]\n" \
    move " x6, x7, [sp, #64]\n" \
    move " q0, q1, [sp, #80]\n" \
    move " q2, q3, [sp, #112]\n" \
    move " q4, q5, [sp, #144]\n" \
    move " q6, q7, [sp, #176]\n"
#define TRAMPOLINE_CODE(route) \
    "hint 34\n" /* bti c */ \
    "stp x29, x30, [sp, #-208]!\n" \
    ".cfi_adjust_cfa_offset 208\n" \
    ".cfi_rel_offset x29, 0\n" \
    ".cfi_rel_offset x30, 8\n" \
    TRAMPOLINE_ARGUMENTS("stp") \
    "mov x3, x30\n" \
    "bl " route "\n" \
    "mov x16, x0\n" \
    TRAMPOLINE_ARGUMENTS("ldp") \
    "ldp x29, x30, [sp], #208\n" \
    ".cfi_adjust_cfa_offset -208\n" \
    ".cfi_restore x29\n" \
    ".cfi_restore x30\n" \
    "br x16\n"
#endif
// clang-format on
