// A C++ library for c_host.c. If another unwinder than libgcc's serves the throw, the destructor is skipped.
#include <cstdio>
#include <stdexcept>

namespace
{
struct Reader {
    const volatile unsigned *counter;

    ~Reader()
    {
        std::printf("unwinding reads %u\n", *counter);
    }
};

__attribute__((noinline)) void read_while_throwing(const volatile unsigned *counter)
{
    Reader reader{counter};
    throw std::runtime_error("thrown");
}
} // namespace

extern "C" void plugin_run(const volatile unsigned *counter)
{
    try {
        read_while_throwing(counter);
    } catch (const std::runtime_error &error) {
        std::printf("caught: %s\n", error.what());
    }
}
