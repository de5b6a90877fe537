#include "shim/cuda/kernels.h"

#include <string.h>

#include "shim/cuda/calls.h"
#include "shim/cuda/submit.h"
#include "shim/cuda/unwatched.h"
#include "shim/gate/filter.h"
#include "shim/report/report.h"

enum { MOST_PARAMETERS = 128, RECENT = 8 };

// Never freed, and shared by all kernels of the same name and parameters: reloading a module takes no more memory.
struct kernel {
    const char *name;
    bool parameters_known;
    uint16_t count;
    uint16_t sizes[MOST_PARAMETERS];
};

// Under the records' lock.
static struct map by_handle, by_content, names, looked_up;

// Each thread's last few kernels, so that a launch finds its own with no lock.
static _Atomic uint64_t generation = 1;
static THREAD_LOCAL struct recent {
    cu_function handle;
    const struct kernel *kernel;
    uint64_t generation;
} recent[RECENT];

static uint64_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = size;
    for (size_t i = 0; i < size; i++)
        hash = hash_word(hash ^ ((const unsigned char *)bytes)[i]);
    return hash | 1;
}

static const void *keep(struct map *kept, const void *bytes, size_t size)
{
    uint64_t hash = hash_bytes(bytes, size);
    records_lock();
    void *copy = map_get(kept, hash);
    if (!copy && (copy = pool_take(&records.pool, size))) {
        memcpy(copy, bytes, size);
        map_put(kept, &records.pool, hash, copy);
    }
    records_unlock();
    return copy;
}

const char *kernel_keep_name(const char *name)
{
    return name ? keep(&names, name, strlen(name) + 1) : NULL;
}

static void set_name(cu_function function, const char *name)
{
    records_lock();
    map_put(&looked_up, &records.pool, (uintptr_t)function, (void *)name);
    records_unlock();
}

static const char *looked_up_name(cu_function function)
{
    records_lock();
    const char *name = map_get(&looked_up, (uintptr_t)function);
    records_unlock();
    return name;
}

cu_result find_kernel(const struct driver_call *call, const cu_function *function, const char *name)
{
    cu_result result = call_make(call);
    if (result == DRV_SUCCESS && !driver.get_function_name && *function)
        set_name(*function, kernel_keep_name(name));
    return result;
}

cu_result convert_kernel(const struct driver_call *call, const cu_function *function, cu_function original)
{
    cu_result result = call_make(call);
    if (result == DRV_SUCCESS && !driver.get_function_name && *function)
        set_name(*function, looked_up_name(original));
    return result;
}

void kernels_forget(void)
{
    records_lock();
    map_clear(&by_handle, &records.pool);
    generation++;
    records_unlock();
}

// The runtime launches a CUkernel, about which the cuFunc calls answer "invalid handle".
static const struct kernel *learn(cu_function function)
{
    struct kernel kernel;
    memset(&kernel, 0, sizeof kernel); // the padding is hashed too
    const char *name = NULL;
    __typeof__(driver.function_parameter) parameter = driver.function_parameter;
    if (driver.get_function_name && driver.get_function_name(&name, function) != DRV_SUCCESS) {
        parameter = driver.get_kernel_name(&name, function) == DRV_SUCCESS ? driver.kernel_parameter : NULL;
    }
    kernel.name = name ? kernel_keep_name(name) : looked_up_name(function);

    for (size_t offset, size; parameter && kernel.count < MOST_PARAMETERS;) {
        cu_result result = parameter(function, kernel.count, &offset, &size);
        kernel.parameters_known = result == DRV_ERROR_INVALID_VALUE;
        if (result != DRV_SUCCESS)
            break;
        kernel.sizes[kernel.count++] = (uint16_t)size;
    }
    return keep(&by_content, &kernel, offsetof(struct kernel, sizes) + kernel.count * sizeof *kernel.sizes);
}

static const struct kernel *find(cu_function function)
{
    struct recent *entry = &recent[hash_word((uintptr_t)function) % RECENT];
    uint64_t now = atomic_load_explicit(&generation, memory_order_relaxed);
    if (LIKELY(entry->handle == function && entry->generation == now))
        return entry->kernel;

    records_lock();
    const struct kernel *kernel = map_get(&by_handle, (uintptr_t)function);
    records_unlock();
    if (!kernel && (kernel = learn(function))) {
        records_lock();
        if (generation == now)
            map_put(&by_handle, &records.pool, (uintptr_t)function, (void *)kernel);
        records_unlock();
    }
    *entry = (struct recent){function, kernel, now};
    return kernel;
}

// Arguments that lie in guarded memory themselves are left for the driver to read, since a read here would be a touch.
// The driver's touch goes ahead unheard.
static bool may_read(const void *bytes, size_t size)
{
    bool guarded = filter_hits((uintptr_t)bytes, size);
    if (guarded)
        TELL(EVENT_UNKNOWN);
    return !guarded;
}

// Any aligned word may be a pointer: structures are passed by value.
static void scan(struct arguments *found, const char *bytes, size_t size, uint16_t parameter)
{
    if (!may_read(bytes, size)) {
        found->known = false;
        return;
    }
    for (size_t offset = 0; bytes && offset + sizeof(uintptr_t) <= size; offset += sizeof(uintptr_t)) {
        uintptr_t word;
        __builtin_memcpy(&word, bytes + offset, sizeof word);
        found->unwatched |= observing_order() && unwatched_by_kernel(word);
        if (!filter_hits(word, 1) && !(policy.shares && word && filter_hits(word - 1, 1)))
            continue;
        if (found->count < MOST_ARGUMENTS)
            found->operands[found->count++] =
                (struct operand){.shape.start = word, .access = ACCESS_WRITE, .parameter = parameter};
        else
            found->known = false;
    }
}

static void scan_extra(struct arguments *found, void *const *extra)
{
    const char *buffer = NULL;
    const size_t *size = NULL;
    for (; (uintptr_t)extra[0] != DRV_EXTRA_END; extra += 2) {
        if ((uintptr_t)extra[0] == DRV_EXTRA_BUFFER)
            buffer = extra[1];
        else if ((uintptr_t)extra[0] == DRV_EXTRA_BUFFER_SIZE)
            size = extra[1];
    }
    found->known = buffer && size;
    scan(found, buffer, size ? *size : 0, UINT16_MAX);
}

const char *kernel_examine(cu_function function, void *const *parameters, void *const *extra, struct arguments *found)
{
    const struct kernel *kernel = function ? find(function) : NULL;
    found->known = found->unwatched = false;
    found->count = 0;
    if (!kernel || !operands_matter() || !may_read(parameters ? parameters : extra, 1))
        return kernel ? kernel->name : NULL;
    if (extra && !parameters) {
        scan_extra(found, extra);
    } else if (kernel->parameters_known && (parameters || !kernel->count)) {
        found->known = true;
        for (uint16_t i = 0; i < kernel->count; i++)
            scan(found, parameters[i], kernel->sizes[i], i);
    }
    return kernel->name;
}

cu_result launch(const struct driver_call *call, cu_function function, cu_stream handle, void **parameters,
                 void **extra)
{
    struct arguments arguments;
    struct submission submission = {.work = call_work(call, WORK_KERNEL, WEIGHT_CERTAIN),
                                    .operands = arguments.operands};
    submission.work.name = kernel_examine(function, parameters, extra, &arguments);
    submission.work.operands_known = arguments.known;
    submission.operand_count = arguments.count;
    submission.unwatched = observing_order() && unwatched_by_arguments(&arguments);
    if (UNLIKELY(!arguments.known) && policy.shares && filter_in_use())
        report_notice(
            "the arguments of some kernels cannot be read, so a touch of any managed allocation waits for those "
            "kernels. That takes a driver for CUDA 12.4 or later, and arguments outside managed memory with at most %d "
            "pointers into it",
            MOST_ARGUMENTS);
    submission.sync = records.launches_block ? IMPLIES_DOUBTFUL : IMPLIES_NOTHING;
    struct stream_ref stream = stream_find(call, handle);
    return submit(call, &stream, &submission);
}

static cu_result made_already(const void *arguments)
{
    (void)arguments;
    return DRV_SUCCESS;
}

cu_result launch_on_devices(const struct driver_call *call, const struct cu_device_launch *launches, unsigned count)
{
    cu_result result = call_make(call);
    struct driver_call each = {call->caller, call->per_thread, made_already, NULL};
    for (unsigned i = 0; result == DRV_SUCCESS && i < count; i++)
        launch(&each, launches[i].function, launches[i].stream, launches[i].parameters, NULL);
    return result;
}
