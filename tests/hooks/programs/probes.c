// Probes for functions that umguard hooks and a process may lack, as portable programs do. It needs nothing but libc,
// so that it can be built for an old one too.
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

// Each function gets a name of our own, since libc's headers declare some and not others. The type is
// that of the only one that is called.
#define LIBC(result, symbol, ...) PROBE(symbol)
#define ALIAS LIBC
#define SYSTEM LIBC
#define FUNCTION(name, ...) PROBE(name) PROBE(P##name)
#define OTHERS PROBE(thrd_create) PROBE(pthread_attr_setsigmask_np) PROBE(io_setup) PROBE(io_uring_queue_init)

#define PROBE(symbol) __attribute__((weak)) void weak_##symbol(void *, size_t) __asm__(#symbol);
#include "hooks/libc.def"
#include "hooks/mpi.def"
OTHERS
PROBE(cuInit)
#undef PROBE

static void show(const char *name, bool by_weak_symbol)
{
    bool by_dlsym = dlsym(RTLD_DEFAULT, name);
    printf("%s: weakly %d, by dlsym %d, error %d\n", name, by_weak_symbol, by_dlsym, dlerror() != NULL);
}

int main(void)
{
#define PROBE(symbol) show(#symbol, weak_##symbol);
#include "hooks/libc.def"
#include "hooks/mpi.def"
    OTHERS

    printf("cuInit: weakly %d\n", weak_cuInit != NULL);

    char zeros[64] = "", bytes[64] = "";
    if (weak_arc4random_buf) {
        weak_arc4random_buf(bytes, sizeof bytes);
        printf("filled %d\n", memcmp(bytes, zeros, sizeof bytes) != 0);
    }
    return 0;
}
