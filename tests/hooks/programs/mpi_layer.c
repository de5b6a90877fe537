// A profiling layer in front of mock_mpi.c.
#include <dlfcn.h>

int MPI_Send(const void *buffer, int count, int type, int peer, int tag, int group)
{
    __typeof__(&MPI_Send) next = dlsym(RTLD_NEXT, "MPI_Send");
    return 1000 + next(buffer, count, type, peer, tag, group);
}
