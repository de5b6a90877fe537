// Holds each row of hooks/mpi.def to MPI's own declaration. There is nothing to run: a difference stops the build.
#include <cstddef>
#include <mpi.h>

#include <tuple>
#include <type_traits>

// Whether the call has so many parameters, each a word at most, and those that the row names have the right types.
template <size_t count, size_t at, size_t peer, class Count, class... Parameters>
constexpr bool fits(int (*)(Parameters...))
{
    using All = std::tuple<Parameters...>;
    return sizeof...(Parameters) == count && ((sizeof(Parameters) <= sizeof(void *)) && ...) &&
           (!at || std::is_same_v<std::tuple_element_t<at, All>, Count>)&&(
               !peer || std::is_same_v<std::tuple_element_t<peer, All>, int>);
}

#define FUNCTION(name, count, at, peer, collective, Count) static_assert(fits<count, at, peer, Count>(name), #name);
#include "hooks/mpi.def"
