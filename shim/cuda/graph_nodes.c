#include "shim/cuda/graph_nodes.h"

#include <stdlib.h>
#include <string.h>

#include "shim/cuda/calls.h"
#include "shim/cuda/launch.h"
#include "shim/cuda/unwatched.h"

static void keep_operands(struct action *action, const struct operand *operands, size_t count)
{
    action->operands = count ? guard_take(count * sizeof *operands) : NULL;
    action->operand_count = action->operands ? count : 0;
    action->opaque |= action->operand_count != count;
    if (action->operands)
        memcpy(action->operands, operands, count * sizeof *operands);
}

static struct action moving_action(const struct shape *target, const struct shape *source)
{
    struct action action = {.weight = WEIGHT_PLAIN_COPY};
    struct operand operands[2] = {{.shape = *target, .access = ACCESS_WRITE},
                                  {.shape = *source, .access = ACCESS_READ}};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(operands); i++) {
        struct buffer_facts buffer;
        action.unwatched |= observing_order() && unwatched_by_copy(operands[i].shape.start);
        if (operands[i].shape.width && guard_buffer_at(operands[i].shape.start, &buffer) &&
            buffer.kind->rule != RULE_NONE) {
            action.weight = buffer.kind->rule == RULE_ATTACHMENT ? WEIGHT_CERTAIN : action.weight;
            operands[count++] = operands[i];
        }
    }
    keep_operands(&action, operands, count);
    return action;
}

static bool is_pageable(const struct shape *shape)
{
    return shape->width && shape->start && !driver_pointer_attribute(shape->start, DRV_POINTER_MEMORY_TYPE);
}

struct action node_action(int type, const void *settings)
{
    struct action action = {.weight = WEIGHT_CERTAIN, .opaque = true};
    if (type == DRV_NODE_KERNEL && settings) {
        const struct cu_kernel_node *node = settings;
        struct arguments arguments;
        kernel_examine(node->function ? node->function : node->kernel, node->parameters, node->extra, &arguments);
        action.opaque = !arguments.known;
        action.unwatched = observing_order() && unwatched_by_arguments(&arguments);
        struct operand operands[MOST_ARGUMENTS];
        operands_of(&arguments, operands);
        keep_operands(&action, operands, arguments.count);
        for (size_t i = 0; i < arguments.count; i++) {
            struct buffer_facts buffer;
            action.signals |= guard_buffer_at(arguments.pointers[i], &buffer) && buffer.kind->rule == RULE_COPIES;
        }
    } else if (type == DRV_NODE_COPY && settings) {
        struct transfer transfer = transfer_3d(settings);
        const struct shape *source = &transfer.source.shape;
        action = moving_action(&transfer.target.shape, source);
        if (source->width && source->start && transfer.target.side != SIDE_HOST &&
            driver_pointer_attribute(source->start, DRV_POINTER_MEMORY_TYPE) != DRV_MEMORY_DEVICE)
            action.upload = (struct extent){source->start, shape_end(source)};
        action.pageable = policy.reports && (is_pageable(source) || is_pageable(&transfer.target.shape));
    } else if (type == DRV_NODE_FILL && settings) {
        const struct cu_fill_node *node = settings;
        struct shape target = shape_of_rows(node->target, node->width * node->element_size, node->height, node->pitch);
        action = moving_action(&target, &(struct shape){0});
    } else if (type == DRV_NODE_EVENT_WAIT || type == DRV_NODE_EVENT_RECORD) {
        action = (struct action){.records_event = type == DRV_NODE_EVENT_RECORD};
        action.event = settings ? *(const cu_event *)settings : NULL;
    } else if (type == DRV_NODE_COPY_BATCH || type == DRV_NODE_FABRIC_BATCH) {
        action.weight = WEIGHT_PLAIN_COPY;
    } else if (type != DRV_NODE_KERNEL && type != DRV_NODE_CONDITIONAL) {
        action = (struct action){.weight = WEIGHT_NONE, .unwatched = type != DRV_NODE_EMPTY};
        action.signals = policy.watches_pinned && (type == DRV_NODE_HOST || type == DRV_NODE_MEMORY_OPERATIONS);
        action.calls_host = type == DRV_NODE_HOST;
        if (action.calls_host)
            guard_note_callback();
    }
    return action;
}

static cu_result read_settings(cu_graph_node node, struct cu_node *settings)
{
    switch (settings->type) {
    case DRV_NODE_KERNEL:
        return driver.node_kernel ? driver.node_kernel(node, &settings->kernel) : DRV_ERROR_NOT_FOUND;
    case DRV_NODE_COPY:
        return driver.node_copy(node, &settings->copy.parameters);
    case DRV_NODE_FILL:
        return driver.node_fill(node, &settings->fill);
    case DRV_NODE_GRAPH:
        return driver.node_graph(node, &settings->graph);
    case DRV_NODE_EVENT_WAIT:
        return driver.node_waited_event(node, &settings->event);
    case DRV_NODE_EVENT_RECORD:
        return driver.node_recorded_event(node, &settings->event);
    default:
        return DRV_ERROR_NOT_FOUND;
    }
}

const void *node_settings(const struct cu_node *node)
{
    return node->type == DRV_NODE_COPY ? (const void *)&node->copy.parameters : &node->kernel;
}

static void add_node(struct list *nodes, cu_graph_node handle, cu_graph_node outermost, struct action action)
{
    struct node *node = guard_take(sizeof *node);
    if (!node)
        return;
    *node = (struct node){.handle = handle, .outermost = outermost, .action = action};
    list_init(&node->link);
    list_append(nodes, &node->link);
}

void graph_walk(struct list *nodes, cu_graph graph, cu_graph_node outermost)
{
    size_t count = 0;
    bool counted = driver.graph_nodes(graph, NULL, &count) == DRV_SUCCESS;
    if (counted && !count)
        return;
    cu_graph_node *handles = counted ? calloc(count, sizeof(cu_graph_node)) : NULL;
    if (!handles || driver.graph_nodes(graph, handles, &count) != DRV_SUCCESS) {
        add_node(nodes, NULL, outermost, node_action(DRV_NODE_KERNEL, NULL));
        count = 0;
    }
    for (size_t i = 0; i < count; i++) {
        struct cu_node settings = {.type = DRV_NODE_KERNEL};
        driver.node_type(handles[i], &settings.type);
        bool known = read_settings(handles[i], &settings) == DRV_SUCCESS;
        cu_graph_node holder = outermost ? outermost : handles[i];
        if (known && settings.type == DRV_NODE_GRAPH)
            graph_walk(nodes, settings.graph, holder);
        else
            add_node(nodes, handles[i], holder, node_action(settings.type, known ? node_settings(&settings) : NULL));
    }
    free(handles);
}
