#include "tools/sim/driver/subscriber.h"

#include "tools/sim/driver/machine.h"

enum { DOMAINS = 16, CALLBACKS = 64 };

static struct subscriber {
    san_callback *callback; // NULL while there is no subscriber
    void *data;
    bool enabled[DOMAINS][CALLBACKS];
} subscriber;

static _Thread_local unsigned depth; // of callbacks

void subscriber_call(int domain, uint32_t id, const void *details)
{
    if (!subscriber.enabled[domain][id])
        return;
    san_callback *callback = subscriber.callback;
    void *data = subscriber.data;
    pthread_mutex_unlock(&base_lock);
    depth++;
    callback(data, domain, id, details);
    depth--;
    pthread_mutex_lock(&base_lock);
}

static bool is_subscriber(const void *handle)
{
    return handle == &subscriber && subscriber.callback;
}

san_result umguard_sim_san_subscribe(void **handle, san_callback *callback, void *data)
{
    LOCK();
    if (!handle || !callback)
        return SAN_ERROR_INVALID_PARAMETER;
    if (subscriber.callback)
        return SAN_ERROR_MAX_LIMIT_REACHED;
    subscriber.callback = callback;
    subscriber.data = data;
    *handle = &subscriber;
    return SAN_SUCCESS;
}

san_result umguard_sim_san_unsubscribe(const void *handle)
{
    LOCK();
    if (!is_subscriber(handle))
        return SAN_ERROR_INVALID_PARAMETER;
    subscriber = (struct subscriber){0};
    return SAN_SUCCESS;
}

san_result umguard_sim_san_enable(bool enable, const void *handle, int domain, uint32_t id)
{
    LOCK();
    if (!is_subscriber(handle))
        return SAN_ERROR_INVALID_PARAMETER;
    if (domain <= 0 || domain >= DOMAINS)
        return SAN_ERROR_INVALID_DOMAIN;
    if (!id || id >= CALLBACKS)
        return SAN_ERROR_INVALID_CALLBACK;
    subscriber.enabled[domain][id] = enable;
    return SAN_SUCCESS;
}

bool umguard_sim_san_is_recursive(void)
{
    return depth > 1;
}

bool umguard_sim_san_is_old(void)
{
    return machine.old_sanitizer;
}
