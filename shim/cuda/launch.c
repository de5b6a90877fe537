// Launches of kernels, and what their arguments point to.
#include "shim/cuda/launch.h"

#include <string.h>

#include "shim/cuda/calls.h"
#include "shim/cuda/kernels.h"
#include "shim/cuda/submit.h"
#include "shim/cuda/unwatched.h"
#include "shim/gate/filter.h"
#include "shim/guard/hearsay.h"
#include "shim/guard/lanes.h"
#include "shim/report/report.h"
#include "shim/touch/touch.h"

// A read of guarded memory would be a touch. Most arguments lie side by side, so `free_page` is the last page that
// was found to be ordinary memory.
static inline bool may_read(struct arguments *found, uintptr_t start, size_t size, uintptr_t *free_page)
{
    if (LIKELY(((start ^ *free_page) | ((start + size) ^ *free_page)) >> FILTER_PAGE_BITS == 0))
        return start;
    if (LIKELY(!filter_holds(start) && (size == 1 || !filter_hits(start, size)))) {
        *free_page = start;
        return start;
    }
    found->guarded = true;
    return found->known = false;
}

// See guard/device_memory.h. A large structure may have stale words in the parts that its kernel does not use.
static inline bool is_watched(const struct arguments *found, uintptr_t word, size_t parameter_size)
{
    enum { LARGEST_PARAMETER = 64 };
    return UNLIKELY(word - atomic_load_explicit(&guard_status.watched_start, memory_order_relaxed) <
                    atomic_load_explicit(&guard_status.watched_size, memory_order_relaxed)) &&
           parameter_size <= LARGEST_PARAMETER && found->count < MOST_ARGUMENTS / 2;
}

// Any aligned word may be a pointer: structures are passed by value. Under share, one may point just past an array.
static inline void scan(struct arguments *found, const char *bytes, size_t size, uint16_t parameter, bool observed)
{
    if (UNLIKELY(size >= sizeof(struct cu_tensor_map)) && policy.checks_kernels)
        tensors_find(&found->tensors, bytes, size);
    for (const char *end = bytes + size - size % sizeof(uintptr_t); bytes < end; bytes += sizeof(uintptr_t)) {
        uintptr_t word;
        __builtin_memcpy(&word, bytes, sizeof word);
        if (observed)
            found->unwatched |= unwatched_by_kernel(word);
        if (!filter_holds(word) && !(policy.shares && filter_holds(word - 1)) && !is_watched(found, word, size))
            continue;
        if (UNLIKELY(found->count == MOST_ARGUMENTS)) {
            found->known = false;
            continue;
        }
        found->members |= (uint64_t)(size > sizeof word) << found->count;
        found->pointers[found->count] = word;
        found->parameters[found->count++] = parameter;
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

static void examine(const struct kernel *kernel, void *const *parameters, void *const *extra, struct arguments *found,
                    bool observed)
{
    uintptr_t free_page = 0;
    found->known = found->unwatched = found->guarded = false;
    found->count = found->tensors.count = found->members = 0;
    if (!kernel || (!may_read(found, (uintptr_t)(parameters ? parameters : extra), 1, &free_page) && found->guarded))
        return;
    if (LIKELY(kernel->parameters_known && (parameters || (!kernel->count && !extra)))) {
        found->known = true;
        for (uint16_t i = 0; i < kernel->count; i++)
            if (may_read(found, (uintptr_t)parameters[i], kernel->sizes[i], &free_page))
                scan(found, parameters[i], kernel->sizes[i], i, observed);
    } else if (extra && !parameters) {
        size_t size;
        void *const *buffer = buffer_in(extra, &size);
        found->known = buffer;
        if (buffer && may_read(found, (uintptr_t)*buffer, size, &free_page))
            scan(found, *buffer, size, UINT16_MAX, observed);
    } else if (parameters && filter_in_use() && system_readable(parameters, sizeof *parameters)) {
        may_read(found, (uintptr_t)parameters[0], 1, &free_page); // how many others there are is not known
    }
}

__attribute__((noinline)) void kernel_examine(cu_function function, void *const *parameters, void *const *extra,
                                              struct arguments *found)
{
    examine(kernel_find(function), parameters, extra, found, observing_order());
    if (found->guarded)
        TELL(EVENT_UNKNOWN);
}

void operands_of(const struct arguments *arguments, struct operand *operands)
{
    for (size_t i = 0; i < arguments->count; i++)
        operands[i] = (struct operand){.shape.start = arguments->pointers[i],
                                       .access = ACCESS_WRITE,
                                       .member = arguments->members >> i & 1,
                                       .parameter = arguments->parameters[i]};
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
    } else if (extra && (buffer = buffer_in(*extra, &size)) && size <= UINT16_MAX) {
        copy_values(call, copy, buffer, &(uint16_t){(uint16_t)size}, 1, 5);
        void **table = copy->table;
        if (table) {
            void *list[] = {(void *)DRV_EXTRA_BUFFER, table[0],    (void *)DRV_EXTRA_BUFFER_SIZE, &table[5],
                            (void *)DRV_EXTRA_END,    (void *)size};
            *extra = memcpy(table, list, sizeof list);
        }
    }
}

__attribute__((noinline)) static cu_result submit_kernel(const struct driver_call *call,
                                                         const struct stream_ref *stream, const struct work *work,
                                                         const struct arguments *arguments)
{
    if (!arguments->known && policy.shares && filter_in_use())
        report_notice("the arguments of some kernels cannot be read, so a touch of any managed allocation that their "
                      "stream can use waits for those kernels. That takes a driver for CUDA 12.4 or later, and at most "
                      "%d pointers into managed memory",
                      MOST_ARGUMENTS);
    struct operand operands[MOST_ARGUMENTS];
    operands_of(arguments, operands);
    return submit(call, stream,
                  &(struct submission){.work = *work,
                                       .sync = launches_block ? IMPLIES_DOUBTFUL : IMPLIES_NOTHING,
                                       .operands = operands,
                                       .operand_count = arguments->count,
                                       .tensors = arguments->tensors.list,
                                       .tensor_count = arguments->tensors.count,
                                       .unwatched = observing_order() && unwatched_by_arguments(arguments)});
}

static inline cu_result launch_kernel(const struct driver_call *call, cu_stream handle, const struct kernel *kernel,
                                      const struct arguments *arguments)
{
    struct lane_call in_lane;
    in_lane.work = call_work(call, WORK_KERNEL, WEIGHT_CERTAIN);
    in_lane.work.name = kernel ? kernel->name : NULL;
    in_lane.work.operands_known = arguments->known;
    in_lane.pointers = arguments->pointers;
    in_lane.count = arguments->count;
    in_lane.members = arguments->members;
    in_lane.likeness = likeness_of_name(in_lane.work.name);
    for (size_t i = 0; i < arguments->count; i++)
        in_lane.likeness = likeness_with(in_lane.likeness, arguments->pointers[i]);
    in_lane.refused = false;
    struct stream_ref stream = stream_find(call, handle);
    in_lane.stream = stream.id;
    if (!guard_enter_lane(&in_lane))
        return submit_kernel(call, &stream, &in_lane.work, arguments);
    cu_result result = call->make(call->arguments);
    in_lane.refused = result != DRV_SUCCESS;
    frame_leave(&in_lane.frame);
    if (UNLIKELY(stream.kind == STREAM_PER_THREAD))
        mark_if_capturing(call, &stream);
    return result;
}

__attribute__((noinline)) static cu_result launch_from_copy(const struct driver_call *call, cu_function function,
                                                            cu_stream handle, void ***parameters, void ***extra)
{
    struct arguments arguments;
    struct argument_copy copy = {.table = NULL};
    frame_enter(&copy.frame, FRAME_PLAIN, free_copy);
    copy_arguments(call, &copy, kernel_find(function), parameters, extra);
    kernel_examine(function, *parameters, extra ? *extra : NULL, &arguments);
    cu_result result = launch_kernel(call, handle, kernel_find(function), &arguments);
    frame_leave(&copy.frame);
    return result;
}

// Everything on the way to a lane is inlined, since a launch may cost only a few hundred instructions.
__attribute__((flatten)) cu_result launch(const struct driver_call *call, cu_function function, cu_stream handle,
                                          void ***parameters, void ***extra)
{
    struct arguments arguments;
    const struct kernel *kernel = kernel_find(function);
    if (observing_order())
        kernel_examine(function, parameters ? *parameters : NULL, extra ? *extra : NULL, &arguments);
    else
        examine(kernel, parameters ? *parameters : NULL, extra ? *extra : NULL, &arguments, false);
    return UNLIKELY(arguments.guarded && parameters) ? launch_from_copy(call, function, handle, parameters, extra)
                                                     : launch_kernel(call, handle, kernel, &arguments);
}

// Such an event lets another stream's kernel start early, and wait for this one by itself.
cu_result launch_configured(const struct driver_call *call, cu_function function, const struct cu_launch_config *config,
                            void ***parameters, void ***extra)
{
    cu_result result = launch(call, function, config->stream, parameters, extra);
    for (unsigned i = 0; result == DRV_SUCCESS && policy.checks_streams && i < config->attribute_count; i++)
        if (config->attributes[i].id == DRV_LAUNCH_PROGRAMMATIC_EVENT ||
            config->attributes[i].id == DRV_LAUNCH_COMPLETION_EVENT)
            guard_note_told(guard_now(stream_find(call, config->stream).id));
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
        launch_kernel(&each, launches[i].stream, kernel_find(launches[i].function), &arguments);
    }
    return result;
}
