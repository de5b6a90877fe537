// Launches of kernels, and what their arguments point to.
#include "shim/cuda/launch.h"

#include <string.h>

#include "shim/cuda/calls.h"
#include "shim/cuda/kernels.h"
#include "shim/cuda/submit.h"
#include "shim/cuda/unwatched.h"
#include "shim/gate/filter.h"
#include "shim/report/report.h"
#include "shim/touch/touch.h"

// A read of guarded memory would be a touch.
static inline bool may_read(struct arguments *found, const void *bytes, size_t size)
{
    uintptr_t start = (uintptr_t)bytes;
    bool one_page = (start ^ (start + size - 1)) >> FILTER_PAGE_BITS == 0;
    if (LIKELY(one_page ? !filter_holds(start) : !filter_hits(start, size)))
        return bytes;
    found->guarded = true;
    return found->known = false;
}

// Any aligned word may be a pointer: structures are passed by value. Under share, one may point just past an array.
static inline void scan(struct arguments *found, const char *bytes, size_t size, uint16_t parameter)
{
    if (!may_read(found, bytes, size))
        return;
    for (const char *end = bytes + size - size % sizeof(uintptr_t); bytes < end; bytes += sizeof(uintptr_t)) {
        uintptr_t word;
        __builtin_memcpy(&word, bytes, sizeof word);
        if (observing_order())
            found->unwatched |= unwatched_by_kernel(word);
        if (!filter_holds(word) && !(policy.shares && filter_holds(word - 1)))
            continue;
        if (found->count < MOST_ARGUMENTS)
            found->operands[found->count++] =
                (struct operand){.shape.start = word, .access = ACCESS_WRITE, .parameter = parameter};
        else
            found->known = false;
    }
}

// Where `extra` has the pointer to the buffer of arguments, or NULL.
static void *const *buffer_in(void *const *extra, size_t *size)
{
    void *const *buffer = NULL;
    const size_t *length = NULL;
    for (; (uintptr_t)extra[0] != DRV_EXTRA_END; extra += 2) {
        if ((uintptr_t)extra[0] == DRV_EXTRA_BUFFER)
            buffer = &extra[1];
        else if ((uintptr_t)extra[0] == DRV_EXTRA_BUFFER_SIZE)
            length = extra[1];
    }
    *size = length ? *length : 0;
    return length && buffer && *buffer ? buffer : NULL;
}

static void examine(const struct kernel *kernel, void *const *parameters, void *const *extra, struct arguments *found)
{
    found->known = found->unwatched = found->guarded = false;
    found->count = 0;
    if (!kernel || (!may_read(found, parameters ? parameters : extra, 1) && found->guarded))
        return;
    if (extra && !parameters) {
        size_t size;
        void *const *buffer = buffer_in(extra, &size);
        found->known = buffer;
        scan(found, buffer ? *buffer : NULL, size, UINT16_MAX);
    } else if (kernel->parameters_known && (parameters || !kernel->count)) {
        found->known = true;
        for (uint16_t i = 0; i < kernel->count; i++)
            scan(found, parameters[i], kernel->sizes[i], i);
    } else if (parameters && filter_in_use() && system_readable(parameters, sizeof *parameters)) {
        may_read(found, parameters[0], 1); // how many others there are is not known
    }
}

void kernel_examine(cu_function function, void *const *parameters, void *const *extra, struct arguments *found)
{
    examine(kernel_find(function), parameters, extra, found);
    if (found->guarded)
        TELL(EVENT_UNKNOWN);
}

static void touch_argument(const struct driver_call *call, const void *bytes, size_t size)
{
    touch_range(
        &(struct touch){(uintptr_t)bytes, size, ACCESS_READ, .call = call->caller.name, .pc = call->caller.address},
        NULL);
}

// The driver cannot wait when it reads a kernel's arguments, so umguard reads them first, as a touch of the program's.
// Where their sizes are known, it gives the driver a copy, which no other thread's launch can close.
struct argument_copy {
    struct call_frame frame;
    void **table;
    size_t size;
};

static void free_copy(struct call_frame *frame)
{
    const struct argument_copy *copy = OWNER(frame, struct argument_copy, frame);
    guard_give(copy->table, copy->size);
}

static size_t aligned(size_t size)
{
    return (size + POOL_GRAIN - 1) / POOL_GRAIN * POOL_GRAIN;
}

// Fills the table with pointers to copies of the values, which follow it after `spare` more entries.
static void copy_values(const struct driver_call *call, struct argument_copy *copy, void *const *values,
                        const uint16_t *sizes, size_t count, size_t spare)
{
    size_t used = copy->size = aligned((count + spare) * sizeof *values);
    touch_argument(call, values, count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        touch_argument(call, values[i], sizes[i]);
        copy->size += aligned(sizes[i]);
    }
    copy->table = guard_take(copy->size);
    for (size_t i = 0; copy->table && i < count; used += aligned(sizes[i++]))
        copy->table[i] = NEXT(mempcpy)((char *)copy->table + used, values[i], sizes[i]) - sizes[i];
}

static void copy_arguments(const struct driver_call *call, struct argument_copy *copy, const struct kernel *kernel,
                           void ***parameters, void ***extra)
{
    size_t size;
    void *const *buffer;
    if (*parameters && kernel->parameters_known) {
        copy_values(call, copy, *parameters, kernel->sizes, kernel->count, 1);
        *parameters = copy->table ? copy->table : *parameters;
    } else if (*parameters) {
        touch_argument(call, *parameters, 1);
        touch_argument(call, **parameters, 1);
    } else if ((buffer = buffer_in(*extra, &size)) && size <= UINT16_MAX) {
        copy_values(call, copy, buffer, &(uint16_t){(uint16_t)size}, 1, 5);
        void **table = copy->table;
        if (table) {
            void *list[] = {(void *)DRV_EXTRA_BUFFER, table[0],    (void *)DRV_EXTRA_BUFFER_SIZE, &table[5],
                            (void *)DRV_EXTRA_END,    (void *)size};
            *extra = memcpy(table, list, sizeof list);
        }
    }
}

static cu_result submit_kernel(const struct driver_call *call, cu_stream handle, const struct kernel *kernel,
                               struct arguments *arguments)
{
    struct submission submission = {.work = call_work(call, WORK_KERNEL, WEIGHT_CERTAIN),
                                    .sync = launches_block ? IMPLIES_DOUBTFUL : IMPLIES_NOTHING,
                                    .operands = arguments->operands,
                                    .operand_count = arguments->count,
                                    .unwatched = observing_order() && unwatched_by_arguments(arguments)};
    submission.work.name = kernel ? kernel->name : NULL;
    submission.work.operands_known = arguments->known;
    if (UNLIKELY(!arguments->known) && policy.shares && filter_in_use())
        report_notice("the arguments of some kernels cannot be read, so a touch of any managed allocation that their "
                      "stream can use waits for those kernels. That takes a driver for CUDA 12.4 or later, and at most "
                      "%d pointers into managed memory",
                      MOST_ARGUMENTS);
    struct stream_ref stream = stream_find(call, handle);
    return submit(call, &stream, &submission);
}

cu_result launch(const struct driver_call *call, cu_function function, cu_stream handle, void ***parameters,
                 void ***extra)
{
    void **none = NULL;
    parameters = parameters ? parameters : &none;
    extra = extra ? extra : &none;
    struct arguments arguments;
    const struct kernel *kernel = kernel_find(function);
    examine(kernel, *parameters, *extra, &arguments);
    if (LIKELY(!arguments.guarded))
        return submit_kernel(call, handle, kernel, &arguments);

    struct argument_copy copy = {.table = NULL};
    frame_enter(&copy.frame, FRAME_PLAIN, free_copy);
    copy_arguments(call, &copy, kernel, parameters, extra);
    kernel_examine(function, *parameters, *extra, &arguments);
    cu_result result = submit_kernel(call, handle, kernel, &arguments);
    frame_leave(&copy.frame);
    return result;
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
    for (unsigned i = 0; result == DRV_SUCCESS && i < count; i++) {
        struct arguments arguments;
        kernel_examine(launches[i].function, launches[i].parameters, NULL, &arguments);
        submit_kernel(&each, launches[i].stream, kernel_find(launches[i].function), &arguments);
    }
    return result;
}
