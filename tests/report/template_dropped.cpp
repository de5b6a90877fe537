// The linker drops this object's copy of `shared`, and with --gc-sections the function that nothing calls.
#include "template.h"

extern "C" __attribute__((visibility("default"))) const void *call_shared(capture_function *capture)
{
    return shared(capture);
}

// Longer than the rest of the library.
void unused()
{
    __asm__(".skip 262144");
}
