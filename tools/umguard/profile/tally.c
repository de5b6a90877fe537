// Sums the steps by allocation and by site.
#include <stdlib.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/profile/profile.h"

enum { FORMAT_VERSION = 1, KEY_SIZE = 24 };

static const char *const traffic_keys[] = {
    "host_faults",     "to_host_bytes",       "to_host_transfers",     "to_host_again_bytes",
    "to_device_bytes", "to_device_transfers", "to_device_again_bytes", "overwritten_bytes",
};

enum { TRAFFIC_KEYS = sizeof traffic_keys / sizeof *traffic_keys };

void profile_increase(json_t *object, const char *key, json_int_t amount)
{
    json_t *number = json_object_get(object, key);
    if (number)
        json_integer_set(number, json_integer_value(number) + amount);
    else
        json_object_set_new(object, key, command_need_memory(json_integer(amount)));
}

void profile_add_traffic(json_t *sum, const json_t *part)
{
    for (size_t i = 0; i < TRAFFIC_KEYS; i++)
        profile_increase(sum, traffic_keys[i], profile_number(part, traffic_keys[i]));
}

static void add_cost(json_t *sum, const struct cost *cost)
{
    const uint64_t amounts[TRAFFIC_KEYS] = {
        cost->faults,          cost->to_host.bytes,       cost->to_host.transfers, cost->to_host.again,
        cost->to_device.bytes, cost->to_device.transfers, cost->to_device.again,   cost->overwritten,
    };
    for (size_t i = 0; i < TRAFFIC_KEYS; i++)
        profile_increase(sum, traffic_keys[i], (json_int_t)amounts[i]);
}

json_int_t profile_bytes_moved(const json_t *object)
{
    return profile_number(object, "to_host_bytes") + profile_number(object, "to_device_bytes");
}

struct weighed {
    json_int_t weight;
    size_t index;
};

static int heavier_first(const void *first, const void *second)
{
    const struct weighed *a = first, *b = second;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

void profile_sort(json_t *array, json_int_t (*weight)(const json_t *))
{
    size_t count = json_array_size(array);
    json_t *unsorted = command_need_memory(json_copy(array));
    struct weighed *order = command_need_memory(calloc(count + 1, sizeof *order));
    for (size_t i = 0; i < count; i++)
        order[i] = (struct weighed){weight(json_array_get(array, i)), i};
    qsort(order, count, sizeof *order, heavier_first);
    for (size_t i = 0; i < count; i++)
        json_array_set(array, i, json_array_get(unsorted, order[i].index));
    free(order);
    json_decref(unsorted);
}

struct profile_tally profile_tally_start(void)
{
    json_t *document = command_need_memory(json_pack(
        "{si s{ss si si} sb si si si s{} s[] s[] s[] s[]}", "version", FORMAT_VERSION, "model", "name", "pre-pascal",
        "largest_fetch", LARGEST_FETCH, "largest_upload", LARGEST_UPLOAD, "complete", true, "processes", 0, "launches",
        0, "opaque_launches", 0, "totals", "waste", "allocations", "sites", "stacks"));
    add_cost(json_object_get(document, "totals"), &(struct cost){0});
    return (struct profile_tally){.document = document,
                                  .places = command_need_memory(json_object()),
                                  .sites = command_need_memory(json_object()),
                                  .live = command_need_memory(json_object())};
}

json_t *profile_tally_place(struct profile_tally *tally, const struct profile_step *step)
{
    const char *text = step->stack ? step->stack : "";
    json_t *place = json_object_get(tally->places, text);
    if (place)
        return place;
    json_t *stacks = json_object_get(tally->document, "stacks");
    json_t *stack = json_loads(text, 0, NULL);
    json_t *frames = json_object_get(stack, "frames");
    const char *location = profile_text(stack, "location");
    place = command_need_memory(json_pack("{ss sI}", "location", location ? location : "an unknown place", "stack",
                                          (json_int_t)json_array_size(stacks)));
    json_array_append_new(stacks, frames ? json_incref(frames) : json_array());
    json_object_set_new(tally->places, text, place);
    json_decref(stack);
    return place;
}

// An allocation's account holds its `record` in the document, and the working state that the document leaves out.
static json_t *open_account(struct profile_tally *tally, const struct profile_step *step, const char *id)
{
    json_t *record = command_need_memory(json_copy(profile_tally_place(tally, step)));
    json_object_set_new(record, "pid", json_integer(step->pid));
    json_object_set_new(record, "address", json_sprintf("0x%lx", step->entry->address));
    json_object_set_new(record, "size", json_integer((json_int_t)step->entry->size));
    json_object_set_new(record, "passed", json_string("no"));
    add_cost(record, &(struct cost){0});
    json_object_set_new(record, "sites", json_array());
    json_array_append_new(json_object_get(tally->document, "allocations"), record);

    json_t *account = command_need_memory(json_pack("{sO sI s{} s{}}", "record", record, "opaque_launches",
                                                    tally->opaque_launches, "sites", "last_fetches"));
    json_object_set_new(tally->live, id, account);
    return account;
}

// Work whose arguments are not known may have been passed any allocation that was alive.
static void close_account(const struct profile_tally *tally, json_t *account)
{
    json_t *record = json_object_get(account, "record");
    if (!json_object_get(account, "passed") && profile_number(account, "opaque_launches") != tally->opaque_launches)
        json_object_set_new(record, "passed", json_string("unknown"));
}

static void end_process(struct profile_tally *tally)
{
    for (void *each = json_object_iter(tally->live); each; each = json_object_iter_next(tally->live, each))
        close_account(tally, json_object_iter_value(each));
    json_object_clear(tally->live);
}

// Looks the key up in `index`. A site that is not there yet is copied from `model`, and added to the owner's sites.
static json_t *find_site(json_t *index, const char *key, json_t *owner, json_t *model)
{
    json_t *site = json_object_get(index, key);
    if (!site) {
        site = command_need_memory(json_deep_copy(model));
        json_object_set_new(index, key, site);
        json_array_append(json_object_get(owner, "sites"), site);
    }
    return site;
}

static void add_traffic(struct profile_tally *tally, const struct profile_step *step, json_t *account)
{
    static const char *const kinds[] = {
        [STEP_READ] = "read", [STEP_WRITE] = "write", [STEP_PREFETCH] = "prefetch", [STEP_UPLOAD] = "launch"};
    const char *kind = kinds[step->kind];
    const json_t *place = profile_tally_place(tally, step);
    json_t *model =
        command_need_memory(json_pack("{ss ss* sO sO}", "kind", kind, "name", step->name, "location",
                                      json_object_get(place, "location"), "stack", json_object_get(place, "stack")));
    char *key = command_format("%s %lld %s", kind, profile_number(place, "stack"), step->name ? step->name : "");
    json_t *record = json_object_get(account, "record");
    json_t *site = find_site(json_object_get(account, "sites"), key, record, model);

    const struct cost *cost = &step->cost;
    add_cost(site, cost);
    add_cost(record, cost);
    add_cost(find_site(tally->sites, key, tally->document, model), cost);
    add_cost(json_object_get(tally->document, "totals"), cost);

    json_t *last_fetches = json_object_get(account, "last_fetches");
    bool returned = cost->to_host.again && profile_number(last_fetches, key) != tally->launches;
    profile_increase(site, "returns", returned);
    if (returned)
        json_object_set_new(last_fetches, key, json_integer(tally->launches));
    free(key);
    json_decref(model);
}

const json_t *profile_tally_add(struct profile_tally *tally, const struct profile_step *step)
{
    char id[KEY_SIZE];
    snprintf(id, sizeof id, "%lx", step->entry->buffer);
    json_t *account = step->kind == STEP_ALLOCATION ? open_account(tally, step, id) : json_object_get(tally->live, id);
    json_t *record = json_object_get(account, "record");
    switch (step->kind) {
    case STEP_PROCESS:
        end_process(tally);
        profile_increase(tally->document, "processes", 1);
        json_object_set_new(json_object_get(tally->document, "model"), "page_size",
                            json_integer((json_int_t)page_size()));
        break;
    case STEP_GAP:
        json_object_set_new(tally->document, "complete", json_false());
        break;
    case STEP_PASSED:
        json_object_set_new(account, "passed", json_true());
        json_object_set_new(record, "passed", json_string("yes"));
        break;
    case STEP_FREE:
        close_account(tally, account);
        json_object_del(tally->live, id);
        break;
    case STEP_READ:
    case STEP_WRITE:
    case STEP_PREFETCH:
    case STEP_UPLOAD:
        add_traffic(tally, step, account);
        break;
    case STEP_LAUNCH:
        tally->launches++;
        tally->opaque_launches += step->entry->opaque;
        break;
    case STEP_ALLOCATION:
    case STEP_SYNC:
    case STEP_CLOSED:
    case STEP_OPEN:
        break;
    }
    return record;
}

json_t *profile_tally_finish(struct profile_tally *tally)
{
    end_process(tally);
    profile_increase(tally->document, "launches", tally->launches);
    profile_increase(tally->document, "opaque_launches", tally->opaque_launches);
    profile_sort(json_object_get(tally->document, "sites"), profile_bytes_moved);
    json_decref(tally->places);
    json_decref(tally->sites);
    json_decref(tally->live);
    return tally->document;
}

json_t *profile_group_allocations(const json_t *document)
{
    json_t *groups = command_need_memory(json_array());
    json_t *by_stack = command_need_memory(json_object());
    const json_t *allocations = json_object_get(document, "allocations");
    for (size_t i = 0; i < json_array_size(allocations); i++) {
        const json_t *allocation = json_array_get(allocations, i);
        char key[KEY_SIZE];
        snprintf(key, sizeof key, "%lld", profile_number(allocation, "stack"));
        json_t *group = json_object_get(by_stack, key);
        if (!group) {
            group = command_need_memory(json_pack("{sO}", "location", json_object_get(allocation, "location")));
            json_object_set_new(by_stack, key, group);
            json_array_append(groups, group);
        }
        profile_increase(group, "count", 1);
        profile_increase(group, "size", profile_number(allocation, "size"));
        profile_add_traffic(group, allocation);
    }
    json_decref(by_stack);
    profile_sort(groups, profile_bytes_moved);
    return groups;
}
