#include "tools/umguard/info/survey.h"

#include <stdlib.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/info/libcuda.h"

static const struct {
    const char *name;
    int attribute;
} traits[TRAIT_COUNT] = {
    [TRAIT_MANAGED] = {"managedMemory", DRV_ATTRIBUTE_MANAGED_MEMORY},
    [TRAIT_CONCURRENT] = {"concurrentManagedAccess", DRV_ATTRIBUTE_CONCURRENT_ACCESS},
    [TRAIT_PAGEABLE] = {"pageableMemoryAccess", DRV_ATTRIBUTE_PAGEABLE_ACCESS},
    [TRAIT_HOST_PAGE_TABLES] = {"pageableMemoryAccessUsesHostPageTables", DRV_ATTRIBUTE_HOST_PAGE_TABLES},
    [TRAIT_DIRECT_ACCESS] = {"directManagedMemAccessFromHost", DRV_ATTRIBUTE_DIRECT_HOST_ACCESS},
    [TRAIT_INTEGRATED] = {"integrated", DRV_ATTRIBUTE_INTEGRATED},
};

const char *survey_trait_name(enum trait trait)
{
    return traits[trait].name;
}

static enum level level_of(const int values[TRAIT_COUNT])
{
    if (!values[TRAIT_MANAGED])
        return LEVEL_NONE;
    if (!values[TRAIT_CONCURRENT])
        return LEVEL_LIMITED;
    if (!values[TRAIT_PAGEABLE])
        return LEVEL_FULL;
    return values[TRAIT_HOST_PAGE_TABLES] ? LEVEL_ATS : LEVEL_HMM;
}

// A driver refuses an attribute that is newer than itself, and then lacks the feature too.
static int attribute_of(const struct libcuda *driver, cu_device handle, int attribute)
{
    int value = 0;
    return driver->cuDeviceGetAttribute(&value, attribute, handle) == DRV_SUCCESS ? value : 0;
}

static char *describe_device(const struct libcuda *driver, int ordinal, struct device *device)
{
    cu_device handle = 0;
    cu_result result = driver->cuDeviceGet(&handle, ordinal);
    if (result != DRV_SUCCESS)
        return libcuda_describe_failure(driver, "cuDeviceGet", result);
    result = driver->cuDeviceGetName(device->name, sizeof device->name - 1, handle);
    if (result != DRV_SUCCESS)
        return libcuda_describe_failure(driver, "cuDeviceGetName", result);
    device->major = attribute_of(driver, handle, DRV_ATTRIBUTE_CAPABILITY_MAJOR);
    device->minor = attribute_of(driver, handle, DRV_ATTRIBUTE_CAPABILITY_MINOR);
    for (int trait = 0; trait < TRAIT_COUNT; trait++)
        device->traits[trait] = attribute_of(driver, handle, traits[trait].attribute);
    device->level = level_of(device->traits);
    return NULL;
}

static char *list_devices(const struct libcuda *driver, struct survey *survey)
{
    cu_result result = driver->cuInit(0);
    if (result != DRV_SUCCESS)
        return libcuda_describe_failure(driver, "cuInit", result);
    int count = 0;
    result = driver->cuDeviceGetCount(&count);
    if (result != DRV_SUCCESS)
        return libcuda_describe_failure(driver, "cuDeviceGetCount", result);
    if (count <= 0)
        return command_format("the driver lists no device");

    survey->devices = command_need_memory(calloc((size_t)count, sizeof *survey->devices));
    for (; survey->device_count < count; survey->device_count++) {
        char *problem = describe_device(driver, survey->device_count, &survey->devices[survey->device_count]);
        if (problem)
            return problem;
    }
    return NULL;
}

void survey_take(struct survey *survey)
{
    *survey = (struct survey){0};
    struct libcuda driver;
    const char *missing = libcuda_open(&driver);
    if (missing) {
        survey->problem = command_format("%s", missing);
        return;
    }
    survey->simulated = driver.register_kernel != NULL;
    driver.cuDriverGetVersion(&survey->version);
    survey->problem = list_devices(&driver, survey);
}

void survey_free(struct survey *survey)
{
    free(survey->problem);
    free(survey->devices);
}

bool survey_obeys_mprotect(const struct survey *survey)
{
    for (int i = 0; i < survey->device_count; i++)
        if (survey->devices[i].traits[TRAIT_HOST_PAGE_TABLES])
            return true;
    return false;
}

const struct device *survey_deciding_device(const struct survey *survey)
{
    const struct device *found = NULL;
    for (int i = 0; i < survey->device_count; i++) {
        const struct device *device = &survey->devices[i];
        if (device->level == LEVEL_LIMITED)
            return device;
        if (!found && device->level != LEVEL_NONE)
            found = device;
    }
    return found;
}
