// Holds each row of hooks/mpi.def to MPI's own declaration. There is nothing to run: a difference stops the build.
#include <cstddef>
#include <mpi.h>

template <class... Parameters> constexpr size_t count_words(int (*)(Parameters...))
{
    static_assert(((sizeof(Parameters) <= sizeof(void *)) && ...));
    return sizeof...(Parameters);
}

#define SEND(name, count) static_assert(count_words(name) == (count), #name);
#define COLLECTIVE(name, count, at) SEND(name, count)
#include "hooks/mpi.def"
