// A library whose constructor, which runs with the loader's lock held, hands control to the program that loads it.
#include <signal.h>

__attribute__((constructor)) static void call_program(void)
{
    raise(SIGUSR1);
}
