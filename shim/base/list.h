// An intrusive, circular list. A link that is in no list points to itself. The caller provides the locking.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct list {
    struct list *previous, *next;
};

#define OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

// The body may remove `link`, and nothing else.
#define LIST_EACH(link, head)                                                          \
    for (struct list *link = (head)->next, *after_##link = link->next; link != (head); \
         link = after_##link, after_##link = link->next)

static inline void list_init(struct list *link)
{
    link->previous = link->next = link;
}

// For a head, whether the list is empty. For a member's link, whether it is in no list.
static inline bool list_empty(const struct list *link)
{
    return link->next == link;
}

static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

// Takes `link` out of any list that it is in.
static inline void list_append(struct list *head, struct list *link)
{
    list_remove(link);
    link->previous = head->previous;
    link->next = head;
    head->previous->next = link;
    head->previous = link;
}

static inline void list_append_all(struct list *head, struct list *others)
{
    while (!list_empty(others))
        list_append(head, others->next);
}
