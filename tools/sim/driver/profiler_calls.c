// The profiler's controls, with no profiler attached. NVIDIA's wheels of nvcc lack the header that declares them.
#include "tools/sim/driver/context.h"

static CUresult need_context(void)
{
    ENTER();
    struct context *context;
    return context_enter(&context);
}

UNDECLARED(cuProfilerInitialize, (const char *settings_path, const char *output_path, int format))
{
    enum { KEYS_AND_VALUES, COMMA_SEPARATED };
    TRY(need_context());
    REQUIRE(settings_path && output_path && (format == KEYS_AND_VALUES || format == COMMA_SEPARATED));
    return CUDA_SUCCESS;
}

UNDECLARED(cuProfilerStart, (void))
{
    return need_context();
}

UNDECLARED(cuProfilerStop, (void))
{
    return need_context();
}
