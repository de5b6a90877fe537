// An MPI library whose only type is one byte, and a function of the program's own that has the name of one of libaio's.
#include <stdint.h>

int MPI_Send(const void *buffer, int count, int type, int peer, int tag, int group)
{
    (void)buffer;
    return MOCK_NUMBER + count + type + peer + tag + group;
}

int PMPI_Type_size(int type, int *size)
{
    *size = 1;
    return type;
}

int PMPI_Type_get_extent(int type, intptr_t *start, intptr_t *extent)
{
    *start = 0;
    *extent = 1;
    return type;
}

double io_setup(double a, long b, long c, long d, long e, long f, long g, long h)
{
    return a + (double)(b + c + d + e + f + g + h);
}
