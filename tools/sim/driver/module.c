#include "tools/sim/driver/module.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/sim/driver/context.h"
#include "tools/sim/driver/loaded.h"
#include "tools/sim/driver/memory.h"
#include "tools/sim/driver/pause.h"
#include "tools/sim/driver/uvm.h"

// A name as it was last registered.
struct declaration {
    struct function function; // a variable has only the name
    bool is_variable, managed;
    size_t size;
    void *initial;
};

// A function or variable that a module has been asked for.
struct member {
    struct function function;
    void *as_kernel;
    struct allocation *variable;
};

struct module {
    struct context *context; // NULL for a library
    struct member **members;
    size_t count;
};

static const struct handle_kind function_kind, kernel_kind;
static struct declaration *declarations;
static size_t declaration_count;

static void clear_function(struct function *function)
{
    free(function->name);
    free(function->parameters);
}

static void destroy_module(void *object)
{
    struct module *module = object;
    for (size_t i = 0; i < module->count; i++) {
        struct member *member = module->members[i];
        handle_destroy(&function_kind, member->function.handle);
        handle_destroy(&kernel_kind, member->as_kernel);
        if (member->variable)
            memory_free(member->variable);
        clear_function(&member->function);
        free(member);
    }
    free(module->members);
    free(module);
}

static const struct handle_kind module_kind = {destroy_module}, library_kind = {destroy_module};

static char *copy_name(const char *name)
{
    return base_duplicate(name, strlen(name) + 1);
}

static struct declaration *find_declaration(const char *name)
{
    for (size_t i = 0; i < declaration_count; i++)
        if (!strcmp(declarations[i].function.name, name))
            return &declarations[i];
    return NULL;
}

static void declare(const char *name, struct declaration declaration)
{
    LOCK();
    declaration.function.name = copy_name(name);
    struct declaration *old = find_declaration(name);
    if (!old) {
        APPEND(declarations, declaration_count, declaration);
        return;
    }
    clear_function(&old->function);
    free(old->initial);
    *old = declaration;
}

umguard_sim_register_kernel_fn umguard_sim_register_kernel;
umguard_sim_register_variable_fn umguard_sim_register_variable;

void umguard_sim_register_kernel(const char *name, umguard_sim_body *body, const size_t *sizes, size_t count,
                                 void *user)
{
    struct parameter *parameters = base_allocate(count * sizeof *parameters);
    for (size_t i = 0, end = 0; i < count; i++) {
        size_t alignment = sizeof(void *); // the largest that the size allows
        while (sizes[i] % alignment)
            alignment /= 2;
        parameters[i] = (struct parameter){(end + alignment - 1) / alignment * alignment, sizes[i]};
        end = parameters[i].offset + sizes[i];
    }
    declare(name, (struct declaration){.function = {.body = body, user, parameters, count}});
}

void umguard_sim_register_variable(const char *name, size_t size, const void *initial, bool managed)
{
    declare(name,
            (struct declaration){.is_variable = true, managed, size, base_duplicate(initial, initial ? size : 0)});
}

static struct member *find_member(const struct module *module, const char *name)
{
    for (size_t i = 0; i < module->count; i++)
        if (!strcmp(module->members[i]->function.name, name))
            return module->members[i];
    return NULL;
}

static struct member *add_member(struct module *module, const char *name)
{
    struct member *member = base_allocate(sizeof *member);
    member->function.name = copy_name(name);
    APPEND(module->members, module->count, member);
    return member;
}

static CUresult get_function(const struct handle_kind *kind, const void *handle, const char *name,
                             struct member **found)
{
    struct module *module = handle_find(kind, handle);
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    REQUIRE(name);
    const struct declaration *declared = find_declaration(name);
    if (declared && declared->is_variable)
        return CUDA_ERROR_NOT_FOUND;
    struct member *member = find_member(module, name);
    if (!member) {
        member = add_member(module, name);
        struct function *function = &member->function;
        if (declared) {
            function->registered = true;
            function->body = declared->function.body;
            function->user = declared->function.user;
            function->parameter_count = declared->function.parameter_count;
            function->parameters =
                base_duplicate(declared->function.parameters, function->parameter_count * sizeof(struct parameter));
        }
        function->owner = (void *)handle;
        function->in_library = kind == &library_kind;
        function->handle = handle_create(&function_kind, member, NULL);
        member->as_kernel = handle_create(&kernel_kind, member, NULL);
    }
    *found = member;
    return CUDA_SUCCESS;
}

static CUresult create_variable(struct module *module, const char *name, struct member **member)
{
    const struct declaration *declared = find_declaration(name);
    if (!declared || !declared->is_variable)
        return CUDA_ERROR_NOT_FOUND;
    struct allocation *variable;
    TRY(memory_allocate((struct allocation){declared->managed ? PAGES_VARIABLE : PAGES_DEVICE, .size = declared->size,
                                            .device = module->context ? module->context->device : 0, .internal = true,
                                            .access.first = CU_MEM_ATTACH_GLOBAL},
                        &variable));
    if (declared->initial)
        uvm_copy(pages_reach(variable->start), declared->initial, declared->size);
    else
        uvm_fill(pages_reach(variable->start), 0, declared->size);
    *member = add_member(module, name);
    (*member)->variable = variable;
    return CUDA_SUCCESS;
}

static CUresult get_variable(const struct handle_kind *kind, const void *handle, const char *name, bool managed_only,
                             CUdeviceptr *address, size_t *size)
{
    ENTER();
    struct module *module = handle_find(kind, handle);
    if (!module)
        return CUDA_ERROR_INVALID_HANDLE;
    REQUIRE(name && (address || size));
    struct member *member = find_member(module, name);
    if (!member)
        TRY(create_variable(module, name, &member));
    if (!member->variable || (managed_only && !memory_is_managed(member->variable)))
        return CUDA_ERROR_NOT_FOUND;
    if (address)
        *address = (CUdeviceptr)member->variable->start;
    if (size)
        *size = member->variable->size;
    return CUDA_SUCCESS;
}

struct function *module_find_function(const void *handle)
{
    struct member *member = handle_find(&function_kind, handle);
    if (!member)
        member = handle_find(&kernel_kind, handle);
    return member ? &member->function : NULL;
}

static CUresult unload(const struct handle_kind *kind, const void *handle)
{
    ENTER();
    if (!handle_find(kind, handle))
        return CUDA_ERROR_INVALID_HANDLE;
    loaded_announce_end(handle, NULL);
    struct context *context;
    if (context_find(NULL, &context) == CUDA_SUCCESS)
        context_wait(context, false);
    loaded_remove(handle, NULL);
    return handle_destroy(kind, handle);
}

static CUresult check_file(const char *path)
{
    REQUIRE(path);
    return access(path, R_OK) ? CUDA_ERROR_FILE_NOT_FOUND : CUDA_SUCCESS;
}

#define JIT_OPTIONS __attribute__((unused)) CUjit_option *options, __attribute__((unused)) void **values
#define UNUSED(declaration) __attribute__((unused)) declaration

CUresult cuModuleLoadData(CUmodule *handle, const void *image)
{
    ENTER();
    struct module module = {0};
    TRY(context_enter(&module.context));
    REQUIRE(handle && image);
    *handle = handle_create(&module_kind, base_duplicate(&module, sizeof module), module.context);
    loaded_add_module(*handle, module.context);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, UNUSED(unsigned count), JIT_OPTIONS)
{
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return cuModuleLoadData(module, image);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    TRY(check_file(path));
    return cuModuleLoadData(module, path);
}

CUresult cuModuleUnload(CUmodule module)
{
    PAUSE_AROUND(UNLOAD);
    return unload(&module_kind, module);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER();
    REQUIRE(function);
    struct member *member;
    TRY(get_function(&module_kind, module, name, &member));
    *function = member->function.handle;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    return get_variable(&module_kind, module, name, false, address, size);
}

CUresult cuLibraryLoadData(CUlibrary *handle, const void *image, JIT_OPTIONS, UNUSED(unsigned count),
                           UNUSED(CUlibraryOption *library_options), UNUSED(void **library_values),
                           UNUSED(unsigned library_count))
{
    ENTER();
    REQUIRE(handle && image);
    *handle = handle_create(&library_kind, base_allocate(sizeof(struct module)), NULL);
    return CUDA_SUCCESS;
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *options, void **values,
                               unsigned count, CUlibraryOption *library_options, void **library_values,
                               unsigned library_count)
{
    TRY(check_file(path));
    return cuLibraryLoadData(library, path, options, values, count, library_options, library_values, library_count);
}

CUresult cuLibraryUnload(CUlibrary library)
{
    return unload(&library_kind, library);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    ENTER();
    REQUIRE(kernel);
    struct member *member;
    TRY(get_function(&library_kind, library, name, &member));
    *kernel = member->as_kernel;
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    return get_variable(&library_kind, library, name, false, address, size);
}

CUresult cuLibraryGetManaged(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name)
{
    return get_variable(&library_kind, library, name, true, address, size);
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    ENTER();
    const struct member *member = handle_find(&kernel_kind, kernel);
    if (!member)
        return CUDA_ERROR_INVALID_HANDLE;
    REQUIRE(function);
    *function = member->function.handle;
    return CUDA_SUCCESS;
}

static CUresult get_name(const struct handle_kind *kind, const void *handle, const char **name)
{
    ENTER();
    const struct member *member = handle_find(kind, handle);
    if (!member)
        return CUDA_ERROR_INVALID_HANDLE;
    REQUIRE(name);
    *name = member->function.name;
    return CUDA_SUCCESS;
}

static CUresult get_parameter(const struct handle_kind *kind, const void *handle, size_t index, size_t *offset,
                              size_t *size)
{
    ENTER();
    const struct member *member = handle_find(kind, handle);
    if (!member)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!member->function.registered)
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(offset && index < member->function.parameter_count);
    *offset = member->function.parameters[index].offset;
    if (size)
        *size = member->function.parameters[index].size;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    return get_name(&function_kind, function, name);
}

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    return get_name(&kernel_kind, kernel, name);
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    return get_parameter(&function_kind, function, index, offset, size);
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    return get_parameter(&kernel_kind, kernel, index, offset, size);
}
