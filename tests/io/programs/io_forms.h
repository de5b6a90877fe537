// Every call of libc's that moves a caller's buffer to or from a file or socket, as one list: the program makes each
// call, and the test looks for each in the report.
#pragma once

// The name, what it talks to, and its arguments. `vector` and `messages` describe the buffer in two halves.
#define IO_INPUTS(X)                                                     \
    X(read, FILE, (file, buffer, size))                                  \
    X(__read_chk, FILE, (file, buffer, size, size))                      \
    X(pread, FILE, (file, buffer, size, 0))                              \
    X(pread64, FILE, (file, buffer, size, 0))                            \
    X(__pread_chk, FILE, (file, buffer, size, 0, size))                  \
    X(__pread64_chk, FILE, (file, buffer, size, 0, size))                \
    X(readv, FILE, (file, vector, 2))                                    \
    X(preadv, FILE, (file, vector, 2, 0))                                \
    X(preadv64, FILE, (file, vector, 2, 0))                              \
    X(preadv2, FILE, (file, vector, 2, 0, 0))                            \
    X(preadv64v2, FILE, (file, vector, 2, 0, 0))                         \
    X(recv, SOCKET, (file, buffer, size, MSG_WAITALL))                   \
    X(__recv_chk, SOCKET, (file, buffer, size, size, MSG_WAITALL))       \
    X(recvfrom, SOCKET, (file, buffer, size, MSG_WAITALL, NULL, NULL))   \
    X(__recvfrom_chk, SOCKET, (file, buffer, size, size, 0, NULL, NULL)) \
    X(recvmsg, SOCKET, (file, &messages->msg_hdr, MSG_WAITALL))          \
    X(recvmmsg, SOCKET, (file, messages, 1, MSG_WAITALL, NULL))          \
    X(fread, FILE, (buffer, 1, size, stream))                            \
    X(fread_unlocked, FILE, (buffer, 4, size / 4, stream))               \
    X(__fread_chk, FILE, (buffer, size, 1, size, stream))                \
    X(__fread_unlocked_chk, FILE, (buffer, size, size, 1, stream))

#define IO_OUTPUTS(X)                                   \
    X(write, FILE, (file, buffer, size))                \
    X(pwrite, FILE, (file, buffer, size, 0))            \
    X(pwrite64, FILE, (file, buffer, size, 0))          \
    X(writev, FILE, (file, vector, 2))                  \
    X(pwritev, FILE, (file, vector, 2, 0))              \
    X(pwritev64, FILE, (file, vector, 2, 0))            \
    X(pwritev2, FILE, (file, vector, 2, 0, 0))          \
    X(pwritev64v2, FILE, (file, vector, 2, 0, 0))       \
    X(send, SOCKET, (file, buffer, size, 0))            \
    X(sendto, SOCKET, (file, buffer, size, 0, NULL, 0)) \
    X(sendmsg, SOCKET, (file, &messages->msg_hdr, 0))   \
    X(sendmmsg, SOCKET, (file, messages, 1, 0))         \
    X(fwrite, FILE, (buffer, 1, size, stream))          \
    X(fwrite_unlocked, FILE, (buffer, 4, size / 4, stream))
