// An MPI library of one function, and a function of the program's own that happens to have the name of one of libaio's.
int MPI_Send(const void *buffer, int count, int type, int peer, int tag, int group)
{
    (void)buffer;
    return MOCK_NUMBER + count + type + peer + tag + group;
}

double io_setup(double a, long b, long c, long d, long e, long f, long g, long h)
{
    return a + (double)(b + c + d + e + f + g + h);
}
