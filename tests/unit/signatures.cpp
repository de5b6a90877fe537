// Holds each row of hooks/calls.def and shim/driver/driver.h to the toolkit's declarations. There is nothing to run: a
// difference stops the build. It is C++ because C cannot take a function's type apart.
#define __CUDA_API_VERSION_INTERNAL // declares every form of a function under its own symbol
#include <interop.h>
#include <type_traits>

#include "shim/driver/driver.h"

template <class Type> constexpr size_t target_size()
{
    if constexpr (std::is_pointer_v<Type> && std::is_scalar_v<std::remove_pointer_t<Type>>)
        return sizeof *Type();
    return 0;
}

// Where both sides point to a scalar, umguard may read or write it, so that has to agree too.
template <class Ours, class Theirs> constexpr bool passed_alike()
{
    constexpr size_t ours = target_size<Ours>(), theirs = target_size<Theirs>();
    return sizeof(Ours) == sizeof(Theirs) && alignof(Ours) == alignof(Theirs) &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs> && (!ours || !theirs || ours == theirs);
}

template <class Ours, class Theirs> constexpr bool alike = false;

template <class... Ours, class... Theirs>
constexpr bool alike<cu_result(Ours...), CUresult (*)(Theirs...)> = [] {
    if constexpr (sizeof...(Ours) == sizeof...(Theirs))
        return (passed_alike<Ours, Theirs>() && ...);
    return false;
}();

static_assert(!alike<cu_result(int), CUresult (*)(int, int)> && !alike<cu_result(int), CUresult (*)(size_t)> &&
              !alike<cu_result(int *), CUresult (*)(size_t *)>);

#define CALLED(member, symbol, parameters) static_assert(alike<cu_result parameters, decltype(&symbol)>, #symbol);
DRIVER_CALLS(CALLED)

#include "hooks/parameters.h"

// The typedef exists only for a version at which the function took a new form.
#define ROW(symbol, type, ...)                                                                \
    static_assert(std::is_same_v<decltype(&symbol), type>, #symbol " is not of type " #type); \
    static_assert(alike<cu_result(EACH(DECLARED, __VA_ARGS__)), type>, "the parameters of " #symbol);
#define CALL(name, suffix, version, parameters, ...) ROW(name##suffix, PFN_##name##_v##version, UNWRAP parameters)
#define TWIN(name, suffix, version, twin_suffix, twin_version, parameters, ...) \
    CALL(name, suffix, version, parameters, )                                   \
    ROW(name##suffix##twin_suffix, PFN_##name##_v##twin_version##twin_suffix, UNWRAP parameters)
#define NO_PARAMETERS (void, )
#if CUDA_VERSION < 13050
#define WITHOUT_LATER_CALLS
#endif
#include "hooks/calls.def"
