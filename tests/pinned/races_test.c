// Touches that race with a copy. The cases are in programs/races.c.
#include "copy_trials.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("races", name), .options = "watch=pinned", __VA_ARGS__})

#define RACE(name, kind)                         \
    Test(races, name)                            \
    {                                            \
        expect_one_report(CASE_OF(#name), kind); \
    }
#define RACE_BESIDE(name, kind)                  \
    Test(races, name)                            \
    {                                            \
        need_steps();                            \
        expect_one_report(CASE_OF(#name), kind); \
    }

RACE(download_is_read, "pinned-read")
RACE(upload_is_overwritten, "pinned-write")
RACE(download_is_overwritten, "pinned-write")
RACE(copy_has_long_ended, "pinned-read")
RACE(event_is_recorded_too_soon, "pinned-read")
RACE(stream_is_destroyed, "pinned-read")
RACE(another_thread_copies_in_its_own_stream, "pinned-read")
RACE(large_registered_block, "pinned-read")
RACE(registered_stack, "pinned-read")
RACE(edge_page_is_copied_from, "pinned-read")
RACE(captured_upload, "pinned-write")
RACE(freed_early, "pinned-free")
RACE(unregistered_early, "pinned-free")
RACE(received_into_an_upload, "pinned-write")
RACE(download_is_saved, "pinned-read")
RACE(download_is_compared, "pinned-read")
RACE(download_is_printed, "pinned-read")
RACE(store_across_two_pages, "pinned-write")
RACE_BESIDE(fill_is_read, "pinned-read")
RACE_BESIDE(array_in_two_dimensions, "pinned-read")
RACE_BESIDE(last_of_a_batch, "pinned-read")
RACE_BESIDE(updated_graph, "pinned-read")

Test(races, edge_page_is_overwritten)
{
    expect_only_a_report(CASE_OF("edge_page_is_overwritten"), "The store was in the page of");
}
