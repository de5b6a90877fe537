// The linker keeps this object's copy of `shared`, and puts `later` right after it.
#include "template.h"

template <class T> __attribute__((noinline)) T later(T (*call)())
{
    T volatile result = call();
    return result;
}

extern "C" __attribute__((visibility("default"))) const void *call_template(bool first, capture_function *capture)
{
    return first ? shared(capture) : later(capture);
}
