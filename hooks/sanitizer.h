// Whether the program runs under one of the compiler's sanitizers.
#pragma once

// Every sanitizer defines this function, so its address is NULL without one.
extern void __sanitizer_print_stack_trace(void) __attribute__((weak));
