// Which callbacks the Sanitizer API makes, and what they are told.
#include <stdio.h>
#include <string.h>

#include "tests/sim/tool.h"

// A letter for each callback: Module loaded, Unloading, Launch or Node.
static char heard[16];
static size_t heard_count;
static struct san_module last_module;
static struct san_launch last_launch;
static struct san_node last_node;
static CUgraphNode nodes[sizeof heard];

#define HEARD(letters) (CHECK(heard_count == strlen(letters) && !memcmp(heard, letters, heard_count)), heard_count = 0)

static void record(void *data, int domain, uint32_t id, const void *details)
{
    CUcontext current;
    OK(cuCtxGetCurrent(&current)); // it would hang if the driver held its lock
    CHECK(data == &sanitizer && heard_count < sizeof heard);
    if (domain == SAN_DOMAIN_RESOURCE) {
        last_module = *(const struct san_module *)details;
        heard[heard_count++] = id == SAN_RESOURCE_MODULE_LOADED ? 'M' : 'U';
        return;
    }
    last_launch = *tool_launch_of(domain, details);
    if (domain == SAN_DOMAIN_GRAPHS) {
        last_node = *(const struct san_node *)details;
        nodes[heard_count] = last_node.node;
    }
    heard[heard_count++] = domain == SAN_DOMAIN_GRAPHS ? 'N' : 'L';
}

SCENARIO(there_is_one_subscriber)
{
    void *first = tool_subscribe(record), *second;
    const char *text;
    EQUAL(sanitizer.subscribe(&second, record, NULL), SAN_ERROR_MAX_LIMIT_REACHED);
    OK(sanitizer.describe(SAN_ERROR_MAX_LIMIT_REACHED, &text));
    CHECK(strstr(text, "MAX_LIMIT"));
    OK(sanitizer.enable(0, first, SAN_DOMAIN_LAUNCH, SAN_LAUNCH_BEGIN));
    increment(NULL, NULL);
    module();
    HEARD("M");
    OK(sanitizer.leave(first));
    EQUAL(sanitizer.enable(1, first, SAN_DOMAIN_LAUNCH, SAN_LAUNCH_BEGIN), SAN_ERROR_INVALID_PARAMETER);
    OK(sanitizer.subscribe(&second, record, NULL));
    module();
    HEARD("");
}

SCENARIO(modules_are_announced)
{
    tool_subscribe(record);
    increment(NULL, NULL); // its module came before the subscriber
    HEARD("L");
    CUmodule loaded = module();
    CHECK(last_module.module == loaded && last_module.context == context && !last_module.library);
    CUfunction function;
    CUstream stream = stream_with(0);
    OK(cuModuleGetFunction(&function, loaded, "increment"));
    OK(launch(function, stream, &(void *){NULL}));
    CHECK(last_launch.context == context && last_launch.module == loaded && last_launch.function == function);
    CHECK(last_launch.stream == stream && !strcmp(last_launch.name, "increment"));
    OK(cuModuleUnload(loaded));
    HEARD("MLU");
    OK(cuDevicePrimaryCtxReset(0)); // with the two modules of every scenario
    HEARD("UU");
}

SCENARIO(a_library_is_loaded_once_in_each_context)
{
    tool_subscribe(record);
    CUlibrary owner = library();
    CUfunction function = library_kernel(owner, "increment");
    HEARD("");
    OK(launch(function, NULL, &(void *){NULL}));
    OK(launch(function, NULL, &(void *){NULL}));
    HEARD("MLL");
    CUmodule first = last_module.module;
    CHECK(last_module.library == owner && last_launch.module == first);

    CUcontext other;
    OK(cuCtxCreate(&other, NULL, 0, 0));
    OK(launch(function, NULL, &(void *){NULL}));
    CHECK(last_module.context == other && last_module.module != first && last_launch.module == last_module.module);
    OK(cuCtxDestroy(other));
    HEARD("MLU");
    OK(cuLibraryUnload(owner));
    HEARD("U");
    EQUAL(last_module.module, first);
}

SCENARIO(kernel_nodes_are_announced_at_each_launch)
{
    tool_subscribe(record);
    CUstream stream = stream_with(0);
    CUgraph graph, child;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    increment(stream, NULL);
    increment(stream, NULL);
    OK(cuStreamEndCapture(stream, &graph));
    HEARD("");

    CUgraphNode outer[2], inner[2], nested;
    OK(cuGraphGetNodes(graph, outer, &(size_t){2}));
    OK(cuGraphAddChildGraphNode(&nested, graph, &outer[1], 1, graph));
    OK(cuGraphChildGraphNodeGetGraph(nested, &child));
    OK(cuGraphGetNodes(child, inner, &(size_t){2}));
    CUgraphExec executable;
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphNodeSetEnabled(executable, outer[0], false));
    for (int round = 0; round < 2; round++) {
        OK(cuGraphLaunch(executable, stream));
        HEARD("NNN");
        CHECK(nodes[0] == outer[1] && nodes[1] == inner[0] && nodes[2] == inner[1]);
        CHECK(last_node.exec == executable && last_node.type == CU_GRAPH_NODE_TYPE_KERNEL && !last_node.uploads);
        CHECK(last_launch.context == context && !strcmp(last_launch.name, "increment"));
        CUgraph update;
        OK(cuGraphClone(&update, graph));
        OK(cuGraphExecUpdate(executable, update, &(CUgraphExecUpdateResultInfo){0}));
    }
}

static void load_in_launch(void *data, int domain, uint32_t id, const void *details)
{
    uint32_t inside;
    OK(sanitizer.is_recursive(&inside));
    EQUAL(inside, domain == SAN_DOMAIN_RESOURCE);
    record(data, domain, id, details);
    if (domain == SAN_DOMAIN_LAUNCH)
        module();
}

SCENARIO(a_callback_can_cause_another)
{
    tool_subscribe(load_in_launch);
    increment(NULL, NULL);
    HEARD("LM");
}

SCENARIO(list_sanitizer_symbols)
{
    tool_load();
    printf("%d%d", !!sanitizer.patch, !!sanitizer.is_recursive);
}
