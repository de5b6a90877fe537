// A template that both objects of the library `templates` have a copy of.
#pragma once

typedef const void *capture_function();

template <class T> __attribute__((noinline)) T shared(T (*call)())
{
    T volatile result = call();
    return result;
}
