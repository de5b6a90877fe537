// A plugin that uses mock_mpi.c: by a call, and by dlsym.
#include <dlfcn.h>

int MPI_Send(const void *buffer, int count, int type, int peer, int tag, int group);
double io_setup(double a, long b, long c, long d, long e, long f, long g, long h);

int send_by_call(const void *buffer)
{
    return MPI_Send(buffer, 4, 0, 0, 0, 0);
}

int send_by_look_up(const void *buffer)
{
    int (*send)(const void *, int, int, int, int, int) = dlsym(RTLD_DEFAULT, "MPI_Send");
    return send && !dlerror() ? send(buffer, 4, 0, 0, 0, 0) : -1;
}

double use_own_io_setup(void)
{
    return io_setup(0.5, 1, 2, 3, 4, 5, 6, 7);
}
