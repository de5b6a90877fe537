// The entry points that wait for a value and that write one. Compiled twice: see stream_or_default.
#include "tools/sim/driver/stream.h"
#include "tools/sim/driver/value.h"

#undef cuStreamWaitValue32
#undef cuStreamWaitValue64
#undef cuStreamWriteValue32
#undef cuStreamWriteValue64

#define VERSION(name, type, queue)                                                       \
    UNDECLARED(name, (CUstream handle, CUdeviceptr address, type value, unsigned flags)) \
    {                                                                                    \
        ENTER_STREAM(stream, handle);                                                    \
        return queue(stream, (struct value_task){address, sizeof value, value, flags});  \
    }

#define BOTH_VERSIONS(name, type, queue) \
    VERSION(__CUDA_API_PTSZ(name), type, queue) VERSION(__CUDA_API_PTSZ(name##_v2), type, queue)

BOTH_VERSIONS(cuStreamWaitValue32, cuuint32_t, value_queue_wait)
BOTH_VERSIONS(cuStreamWaitValue64, cuuint64_t, value_queue_wait)
BOTH_VERSIONS(cuStreamWriteValue32, cuuint32_t, value_queue_write)
BOTH_VERSIONS(cuStreamWriteValue64, cuuint64_t, value_queue_write)
