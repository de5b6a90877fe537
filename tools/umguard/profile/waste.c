// Finds the traffic that the program could do without, and ranks it.
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/profile/profile.h"

// A site that has fetched the same pages again after this many launches is taken to be in a loop with them.
enum { BOUNCING_RETURNS = 3 };

struct kind {
    const char *name, *title, *fix;
};

static const struct kind overwritten = {
    "overwritten", "fetched only to be overwritten",
    "Fill it on the GPU, with cudaMemset or a kernel, or cudaMemcpy the new data into it."};
static const struct kind never_passed = {
    "never-passed", "uploaded, though never passed to a kernel",
    "Unless kernels reach it through a stored pointer, use malloc, or allocate it with cudaMemAttachHost."};
static const struct kind bouncing = {
    "bouncing", "moved again on every iteration",
    "Move the host's step into a kernel or out of the loop, or keep the part it needs in cudaMallocHost memory."};

struct ranking {
    json_t *list;
    json_t *by_key;
};

static json_t *place_of(const json_t *object)
{
    return json_pack("{sO* sO* sO sO}", "kind", json_object_get(object, "kind"), "name",
                     json_object_get(object, "name"), "location", json_object_get(object, "location"), "stack",
                     json_object_get(object, "stack"));
}

// Allocations from one stack that waste in the same way, at the same site, make one item.
static void add(struct ranking *ranking, const struct kind *kind, const json_t *allocation, const json_t *site,
                json_int_t bytes)
{
    if (!bytes)
        return;
    char *key =
        command_format("%s %lld %lld", kind->name, profile_number(allocation, "stack"), profile_number(site, "stack"));
    json_t *item = json_object_get(ranking->by_key, key);
    if (!item) {
        item = command_need_memory(json_pack("{ss si si so so ss ss}", "kind", kind->name, "bytes", 0, "allocations", 0,
                                             "allocation", place_of(allocation), "site", place_of(site), "title",
                                             kind->title, "fix", kind->fix));
        json_object_set_new(ranking->by_key, key, item);
        json_array_append(ranking->list, item);
    }
    profile_increase(item, "bytes", bytes);
    profile_increase(item, "allocations", 1);
    free(key);
}

static const json_t *greater(const json_t *best, const json_t *site, const char *key)
{
    return profile_number(site, key) > profile_number(best, key) ? site : best;
}

static void examine(struct ranking *ranking, const json_t *allocation)
{
    const json_t *sites = json_object_get(allocation, "sites");
    const json_t *uploader = NULL;
    const json_t *bouncer = NULL;
    json_int_t fetched_again = 0;
    for (size_t i = 0; i < json_array_size(sites); i++) {
        const json_t *site = json_array_get(sites, i);
        add(ranking, &overwritten, allocation, site, profile_number(site, "overwritten_bytes"));
        uploader = greater(uploader, site, "to_device_bytes");
        if (profile_number(site, "returns") >= BOUNCING_RETURNS) {
            fetched_again += profile_number(site, "to_host_again_bytes");
            bouncer = greater(bouncer, site, "to_host_again_bytes");
        }
    }
    // The fix for an allocation that no kernel needs stops its bouncing too.
    if (uploader && strcmp(profile_text(allocation, "passed"), "no") == 0)
        add(ranking, &never_passed, allocation, uploader, profile_number(allocation, "to_device_bytes"));
    else if (bouncer)
        add(ranking, &bouncing, allocation, bouncer,
            fetched_again + profile_number(allocation, "to_device_again_bytes"));
}

static json_int_t bytes_of(const json_t *item)
{
    return profile_number(item, "bytes");
}

void profile_waste_rank(json_t *document)
{
    struct ranking ranking = {json_object_get(document, "waste"), command_need_memory(json_object())};
    const json_t *allocations = json_object_get(document, "allocations");
    for (size_t i = 0; i < json_array_size(allocations); i++)
        examine(&ranking, json_array_get(allocations, i));
    profile_sort(ranking.list, bytes_of);
    json_decref(ranking.by_key);
}
