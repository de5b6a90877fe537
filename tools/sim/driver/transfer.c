#include "tools/sim/driver/transfer.h"

#include <string.h>

#include "tools/sim/driver/array.h"
#include "tools/sim/driver/capture.h"
#include "tools/sim/driver/machine.h"
#include "tools/sim/driver/schedule.h"
#include "tools/sim/driver/stream.h"
#include "tools/sim/driver/uvm.h"

enum place { PAGEABLE, PINNED, MANAGED_BY_HOST, MANAGED_BY_DEVICE, DEVICE };

// One end of a request.
struct operand {
    CUmemorytype type;
    const void *host;
    CUdeviceptr device;
    CUarray array;
    size_t x, y, z, pitch, height;
};

#define OPERAND(request, end)                                                                                          \
    ((struct operand){(request)->end##MemoryType, (request)->end##Host, (request)->end##Device, (request)->end##Array, \
                      (request)->end##XInBytes, (request)->end##Y, (request)->end##Z, (request)->end##Pitch,           \
                      (request)->end##Height})

struct route {
    enum place from, to;
};

static bool is_managed(enum place place)
{
    return place == MANAGED_BY_HOST || place == MANAGED_BY_DEVICE;
}

static bool is_on_host(enum place place)
{
    return place <= MANAGED_BY_HOST;
}

static CUresult classify(const struct allocation *allocation, bool called_device, const struct stream *stream,
                         enum place *place)
{
    if (!allocation) {
        REQUIRE(!called_device || machine.devices[stream->context->device]->pageable);
        *place = PAGEABLE;
    } else if (memory_is_managed(allocation)) {
        bool visible = access_is_visible(access_latest(allocation), stream);
        REQUIRE(visible || !called_device || !stream->limited);
        *place = visible || called_device ? MANAGED_BY_DEVICE : MANAGED_BY_HOST;
    } else {
        *place = allocation->kind == PAGES_DEVICE ? DEVICE : PINNED;
    }
    return CUDA_SUCCESS;
}

// The host's side of a copy goes through the program's own addresses, as a real driver's does. What a limited device
// does when those pages are closed is not documented, so there it goes that way only while they are sure to stay open.
static bool uses_program_view(const struct allocation *allocation, enum place place, bool async)
{
    if (place != MANAGED_BY_HOST || access_latest(allocation).flag != CU_MEM_ATTACH_HOST)
        return false;
    return !machine.fault || (!async && !allocation->access.pending_count);
}

static CUresult locate(struct operand operand, const CUDA_MEMCPY3D *request, const struct stream *stream, bool async,
                       struct extent *extent, enum place *place)
{
    CUdeviceptr start = operand.type == CU_MEMORYTYPE_HOST ? (CUdeviceptr)operand.host : operand.device;
    REQUIRE(operand.type >= CU_MEMORYTYPE_HOST && operand.type <= CU_MEMORYTYPE_UNIFIED);
    if (operand.type == CU_MEMORYTYPE_ARRAY) {
        FIND(array, array, operand.array);
        start = (CUdeviceptr)array->memory->start;
        operand.pitch = array->pitch;
        operand.height = array->rows;
        REQUIRE(operand.x + request->WidthInBytes <= array->pitch && operand.y + request->Height <= array->rows);
    }
    REQUIRE(start);
    REQUIRE((request->Height == 1 && request->Depth == 1) || operand.pitch >= operand.x + request->WidthInBytes);
    REQUIRE(request->Depth == 1 || operand.height >= operand.y + request->Height);

    size_t slice = operand.pitch * operand.height;
    start += operand.z * slice + operand.y * operand.pitch + operand.x;
    size_t span = (request->Depth - 1) * slice + (request->Height - 1) * operand.pitch + request->WidthInBytes;
    const struct allocation *allocation = memory_find(start);
    REQUIRE(allocation ? memory_holds(allocation, start, span) : operand.type != CU_MEMORYTYPE_ARRAY);
    TRY(classify(allocation, operand.type == CU_MEMORYTYPE_DEVICE, stream, place));
    bool as_given = !allocation || uses_program_view(allocation, *place, async);
    *extent = (struct extent){
        as_given ? (char *)start : pages_reach((void *)start), operand.pitch, slice, as_given, start, span};
    return CUDA_SUCCESS;
}

static bool is_empty(const CUDA_MEMCPY3D *request)
{
    return !request->WidthInBytes || !request->Height || !request->Depth;
}

static CUresult bind_copy(struct task *task, const struct stream *stream, bool async, struct route *route)
{
    struct copy_task *copy = &task->copy;
    const CUDA_MEMCPY3D *request = &copy->request;
    TRY(locate(OPERAND(request, src), request, stream, async, &copy->from, &route->from));
    TRY(locate(OPERAND(request, dst), request, stream, async, &copy->to, &route->to));
    task->work = route->from == MANAGED_BY_DEVICE || route->to == MANAGED_BY_DEVICE;
    return CUDA_SUCCESS;
}

static size_t fill_span(const CUDA_MEMSET_NODE_PARAMS *request)
{
    return (request->height - 1) * request->pitch + request->width * request->elementSize;
}

static CUresult bind_fill(struct task *task, const struct stream *stream, enum place *place)
{
    const CUDA_MEMSET_NODE_PARAMS *request = &task->fill.request;
    size_t element = request->elementSize, row = request->width * element;
    REQUIRE((element == 1 || element == 2 || element == 4) && request->dst % element == 0);
    REQUIRE(request->height == 1 || request->pitch >= row);
    const struct allocation *allocation = memory_find(request->dst);
    REQUIRE(allocation && memory_holds(allocation, request->dst, fill_span(request)));
    TRY(classify(allocation, true, stream, place));
    task->fill.to = pages_reach((void *)request->dst);
    task->work = is_managed(*place);
    return CUDA_SUCCESS;
}

static CUresult bind_node(struct task *task, const struct stream *stream)
{
    struct route route = {DEVICE, DEVICE};
    if (task->kind == TASK_FILL && task->fill.request.width && task->fill.request.height)
        TRY(bind_fill(task, stream, &route.to));
    else if (task->kind == TASK_COPY && !is_empty(&task->copy.request))
        TRY(bind_copy(task, stream, true, &route));
    else
        task->kind = TASK_EMPTY;
    task->work = is_managed(route.from) || is_managed(route.to);
    return CUDA_SUCCESS;
}

// For a task that is about to be queued. The driver's own code touches the host's side of a copy, and faults as any
// would.
static void note_host_ranges(struct task *task, const struct stream *stream)
{
    const struct copy_task *copy = &task->copy;
    const CUDA_MEMSET_NODE_PARAMS *fill = &task->fill.request;
    if (task->kind == TASK_COPY && !copy->from.by_host)
        host_tables_note(&task->host_ranges, stream, copy->from.given, copy->from.span, false);
    if (task->kind == TASK_COPY && !copy->to.by_host)
        host_tables_note(&task->host_ranges, stream, copy->to.given, copy->to.span, true);
    if (task->kind == TASK_FILL)
        host_tables_note(&task->host_ranges, stream, fill->dst, fill_span(fill), true);
}

CUresult transfer_bind_node(struct task *task, const struct stream *stream)
{
    TRY(bind_node(task, stream));
    note_host_ranges(task, stream);
    return CUDA_SUCCESS;
}

CUresult transfer_check_copy(const struct stream *stream, const CUDA_MEMCPY3D *request)
{
    return bind_node(&(struct task){TASK_COPY, .copy.request = *request}, stream);
}

// Each end is touched with the rights of its own side, so that the host's end can fault.
static void move_row(char *to, bool to_by_host, const char *from, bool from_by_host, size_t size)
{
    char between[4096];
    for (size_t done = 0; done < size; done += sizeof between) {
        size_t part = size - done < sizeof between ? size - done : sizeof between;
        from_by_host ? (void)memcpy(between, from + done, part) : uvm_copy(between, from + done, part);
        to_by_host ? (void)memcpy(to + done, between, part) : uvm_copy(to + done, between, part);
    }
}

// Whether the device uses the program's own address, where a key or a preloaded library's hook could stop it.
static bool lacks_own_view(const struct extent *extent)
{
    return machine.uvm || (!extent->by_host && (uintptr_t)extent->start == extent->given);
}

static void move_rows(struct extent to, struct extent from, const CUDA_MEMCPY3D *size)
{
    for (size_t z = 0; z < size->Depth; z++) {
        for (size_t y = 0; y < size->Height; y++) {
            char *target = to.start + z * to.slice_pitch + y * to.row_pitch;
            const char *source = from.start + z * from.slice_pitch + y * from.row_pitch;
            if (lacks_own_view(&to) || lacks_own_view(&from))
                move_row(target, to.by_host, source, from.by_host, size->WidthInBytes);
            else
                memcpy(target, source, size->WidthInBytes);
        }
    }
}

// The program may reuse a pageable source as soon as the call returns.
static void stage(struct copy_task *copy)
{
    const CUDA_MEMCPY3D *size = &copy->request;
    size_t slice = size->WidthInBytes * size->Height;
    copy->staging = base_allocate(slice * size->Depth);
    struct extent staged = {copy->staging, size->WidthInBytes, slice, .by_host = false};
    move_rows(staged, copy->from, size);
    copy->from = staged;
}

static CUresult submit_and_wait(struct stream *stream, const struct task *task, bool learn)
{
    struct context *context = stream->context;
    schedule_add(stream, task, NULL);
    stream_wait(stream, learn);
    return context_report(context);
}

static CUresult check_form(const struct stream *stream, bool async)
{
    return async ? CUDA_SUCCESS : capture_refuse(stream);
}

static CUresult submit_copy(struct stream *stream, const CUDA_MEMCPY3D *request, bool async, bool in_stream_order)
{
    TRY(check_form(stream, async));
    if (is_empty(request))
        return CUDA_SUCCESS;
    struct task task = {TASK_COPY, .copy.request = *request};
    struct route route;
    TRY(bind_copy(&task, stream, async, &route));
    if (stream->capture)
        return stream_submit(stream, &task);

    const struct model *model = machine.devices[stream->context->device];
    bool managed = is_managed(route.from) || is_managed(route.to);
    bool host_to_host = is_on_host(route.from) && is_on_host(route.to);
    bool writes_late = !host_to_host && route.to == PAGEABLE && async && model->host_page_tables;
    bool reads_late = !host_to_host && route.from == PAGEABLE && in_stream_order;
    if (writes_late)
        task.copy.to.by_host = false;
    if (reads_late)
        task.copy.from.by_host = !model->pageable;
    note_host_ranges(&task, stream);

    if (writes_late || reads_late)
        return stream_submit(stream, &task);
    if (host_to_host || (!async && (managed || is_on_host(route.to) || route.from == PINNED)))
        return submit_and_wait(stream, &task, true);
    if (route.to == PAGEABLE)
        return submit_and_wait(stream, &task, false); // it has to block, but blocking is not a sync
    if (route.from == PAGEABLE) {
        if (!async) {
            stream_wait(stream, true);
            TRY(context_report(stream->context));
        }
        stage(&task.copy);
    }
    return stream_submit(stream, &task);
}

CUresult transfer_copy(struct stream *stream, const CUDA_MEMCPY3D *request, bool async)
{
    return submit_copy(stream, request, async, false);
}

CUresult transfer_copy_ordered(struct stream *stream, const CUDA_MEMCPY3D *request, CUmemcpySrcAccessOrder order)
{
    return submit_copy(stream, request, true, order == CU_MEMCPY_SRC_ACCESS_ORDER_STREAM);
}

CUresult transfer_fill(struct stream *stream, const CUDA_MEMSET_NODE_PARAMS *request, bool async)
{
    TRY(check_form(stream, async));
    if (!request->width || !request->height)
        return CUDA_SUCCESS;
    struct task task = {TASK_FILL, .fill.request = *request};
    enum place place;
    TRY(bind_fill(&task, stream, &place));
    if (!stream->capture)
        note_host_ranges(&task, stream);
    return async || place == DEVICE ? stream_submit(stream, &task) : submit_and_wait(stream, &task, true);
}

void transfer_run_copy(const struct copy_task *copy)
{
    move_rows(copy->to, copy->from, &copy->request);
}

void transfer_run_fill(const struct fill_task *fill)
{
    const CUDA_MEMSET_NODE_PARAMS *request = &fill->request;
    unsigned rights = uvm_grant_keys();
    for (size_t y = 0; y < request->height; y++) {
        void *row = fill->to + y * request->pitch;
        if (request->elementSize == 1)
            uvm_fill(row, (int)request->value, request->width);
        for (size_t x = 0; request->elementSize == 2 && x < request->width; x++)
            ((uint16_t *)row)[x] = (uint16_t)request->value;
        for (size_t x = 0; request->elementSize == 4 && x < request->width; x++)
            ((uint32_t *)row)[x] = request->value;
    }
    uvm_restore_keys(rights);
}
