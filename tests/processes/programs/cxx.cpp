// What C++ adds: streams, which reach the kernel from inside libstdc++, and static destructors.
#include <algorithm>
#include <fstream>

#include "tests/support/programs/gpu.h"

namespace
{
constexpr std::streamsize size = 1 << 20;

// The argument is the file to use.
void streams()
{
    gpu_start();
    word *buffer = gpu_managed(size);
    char *bytes = reinterpret_cast<char *>(const_cast<unsigned *>(buffer));
    std::fill_n(bytes, size, 0);

    std::ofstream output(program_argument(), std::ios::binary);
    gpu_add(nullptr, buffer, SLOW_US);
    gpu_missing_sync();
    output.write(bytes, size).flush();
    say("written %d", output.good());

    std::ifstream input(program_argument(), std::ios::binary);
    gpu_add(nullptr, buffer, SLOW_US);
    gpu_missing_sync();
    input.read(bytes, size);
    gpu_sync();
    say("read %td, counter %u", input.gcount(), *buffer);
}

struct Tally {
    word *counter = nullptr;

    ~Tally()
    {
        if (counter)
            say("at exit %u", *counter);
    }

    void launch()
    {
        counter = gpu_managed(sizeof(word));
        *counter = 0;
        gpu_add(nullptr, counter, SLOW_US);
        gpu_missing_sync();
    }
};

Tally made_before_main;

void global_destructor()
{
    gpu_start();
    made_before_main.launch();
}

void local_static_destructor()
{
    gpu_start();
    static Tally made_after_cuda;
    made_after_cuda.launch();
}
} // namespace

int main(int argc, char **argv)
{
    static const program_case cases[] = {CASE(streams), CASE(global_destructor), CASE(local_static_destructor)};
    return program_run(cases, COUNT(cases), argc, argv);
}
