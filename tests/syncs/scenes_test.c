// Holds the verdicts on each scene equal to the comments in scenes.c, threads.c and handovers.c, on every device and
// gate.
#include <stdlib.h>

#include "tests/syncs/examine.h"

static const char *as_comment(const json_t *site)
{
    int line = line_number(field(site, "place"));
    const char *text = json_is_true(json_object_get(site, "cannot_tell")) ? "unsure" : field(site, "verdict");
    const char *narrower = field(site, "narrower");
    if (*field(site, "reason"))
        text = format("%s %s", text, field(site, "reason"));
    if (*field(site, "access"))
        text = format("%s %+d", text, line_number(field(site, "access")) - line);
    if (*narrower)
        text = format("%s, stream %s", text,
                      strstr(narrower, "legacy") ? "legacy" : format("%+d", line_number(narrower) - line));
    return format("%s%s", text, json_is_true(json_object_get(site, "before_clock")) ? ", clock" : "");
}

static const char *comment_for(json_t *sites, int line)
{
    size_t index;
    json_t *site;
    json_array_foreach(sites, index, site)
        if (line_number(field(site, "place")) == line)
            return as_comment(site);
    return "not listed";
}

static void expect_comments(const char *program, const char *scene, const struct setup *setup, int status)
{
    const char *path = format("tests/syncs/%s", program);
    struct examined examined = examine((struct process){.argv = ARGS(build_path(path), scene), .device = setup->device},
                                       setup->limited ? NULL : setup->gate);
    EXPECT_STATUS(examined.outcome, status);
    char *source = read_file(source_path(format("%s.c", path)));
    char *body = strstr(source, format("static void %s(void)\n", scene));
    cr_assert(body, "there is no scene %s", scene);
    *body++ = '\0';
    int line = (int)count_of(source, "\n") + 1;
    size_t syncs = 0;
    for (const char *text; *(text = strsep(&body, "\n")) != '}'; line++) {
        const char *comment = strstr(text, "// ");
        syncs += comment != NULL;
        if (comment)
            cr_expect_str_eq(comment_for(examined.sites, line), comment + strlen("// "),
                             "%s.c:%d on %s with gate=%s is '%s':\n%s", program, line, setup->device, setup->gate,
                             comment_for(examined.sites, line), examined.outcome.err);
    }
    cr_expect(syncs && json_array_size(examined.sites) == syncs, "%s", examined.outcome.err);
}

static void expect_everywhere(const char *program, const char *scene, int status)
{
    for (const struct setup *setup = test_setups(); setup->device; setup++)
        expect_comments(program, scene, setup, status);
}

#define SCENE(name)                            \
    Test(scenes, name)                         \
    {                                          \
        expect_everywhere("scenes", #name, 0); \
    }

#define THREADS(name)                           \
    Test(threads, name)                         \
    {                                           \
        expect_everywhere("threads", #name, 0); \
    }

#define HANDOVER(name)                            \
    Test(handovers, name)                         \
    {                                             \
        need_simulator();                         \
        expect_everywhere("handovers", #name, 0); \
    }

// clang-format off
SCENE(after_every_launch)
SCENE(three_in_a_row)
SCENE(memory_that_the_kernel_never_uses)
SCENE(needed_in_one_round_of_many)
SCENE(the_rarer_one_stays)
SCENE(two_streams)
SCENE(attached_memory)
SCENE(system_call)
SCENE(blocking_copy)
SCENE(pinned_memory)
SCENE(pageable_memory)
SCENE(order_between_streams)
SCENE(order_through_the_legacy_stream)
SCENE(frees)
SCENE(callback)
SCENE(touch_behind_a_callback)
SCENE(clock_is_read_on_a_small_stack)
SCENE(another_process)
SCENE(shared_mapping)
SCENE(timing)
SCENE(timed_loop)
SCENE(loop_before_a_timing)
SCENE(polling)
SCENE(graph)

THREADS(another_thread_reads)
THREADS(another_thread_launches)
THREADS(another_thread_shares_the_stream)
THREADS(scalars_are_read_beside_another_thread)
THREADS(only_the_latest_sync_is_sure)
THREADS(sync_after_the_join_stays)
THREADS(stream_of_a_cuda_library)
THREADS(library_works_in_its_own_stream)
THREADS(another_thread_reads_after_any_kernel)
THREADS(part_of_a_small_buffer_is_read)
THREADS(touch_beside_another_threads_download)
THREADS(pytorch_pins_each_batch)

HANDOVER(image_for_each_frame)
HANDOVER(image_registered_once)
HANDOVER(image_through_the_runtime)
HANDOVER(event_from_egl)
HANDOVER(buffer_in_one_stream)
HANDOVER(buffer_in_two_streams)
HANDOVER(buffer_in_the_per_thread_stream)
HANDOVER(consumer_in_one_stream)
HANDOVER(consumer_in_two_streams)
HANDOVER(producer)
HANDOVER(ends_of_foreign_objects)
// clang-format on

Test(scenes, failing_kernel)
{
    need_simulator();
    expect_everywhere("scenes", "failing_kernel", 0);
}

Test(scenes, race)
{
    expect_everywhere("scenes", "race", 66);
}
