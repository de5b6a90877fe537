// Queries of work that the simulated driver has already finished.
#include "copies.h"

enum { ROUNDS = 20, BEYOND_LUCK_MS = 100 };

static byte *target;
static CUevent before, done;

static void begin(void)
{
    start();
    target = gpu_pinned(PAGE);
    MUST(cuEventCreate(&before, CU_EVENT_DEFAULT));
    MUST(cuEventCreate(&done, CU_EVENT_DEFAULT));
}

static void download_quickly(void)
{
    MUST(cuEventRecord(before, stream));
    MUST(cuMemcpyDtoHAsync((void *)target, source, PAGE, stream));
    MUST(cuEventRecord(done, stream));
    ((umguard_sim_run_stream_fn *)gpu_control("umguard_sim_run_stream"))(stream);
}

static CUresult ask(void)
{
    return *program_argument() == 'e' ? cuEventQuery(done) : cuStreamQuery(stream);
}

// It reads whatever the answer. A round that took so long that luck has no part in it is not counted.
static void asks_in_passing(void)
{
    begin();
    for (int round = 0; round < ROUNDS;) {
        double start = seconds_now();
        download_quickly();
        CUresult answer = ask();
        if (answer == CUDA_SUCCESS && seconds_now() - start > 0.04)
            continue;
        REQUIRE(*target == ARRIVED);
        round++;
    }
}

static void polls(void)
{
    begin();
    for (int round = 0; round < ROUNDS; round++) {
        download_quickly();
        int queries = 1;
        while (ask() != CUDA_SUCCESS)
            REQUIRE(++queries <= 17);
        say("read %d", *target);
    }
}

static void asks_late(void)
{
    begin();
    download_quickly();
    sleep_ms(BEYOND_LUCK_MS);
    say("answer %d", ask());
}

static void asks_after_a_free(void)
{
    begin();
    void *other = gpu_pinned(PAGE);
    download_quickly();
    MUST(cuMemFreeHost(other));
    say("answer %d", ask());
}

static void asks_after_timing(void)
{
    begin();
    download_quickly();
    float time;
    MUST(cuEventElapsedTime(&time, before, done));
    say("answer %d", ask());
}

static void asks_after_a_flag(void)
{
    begin();
    word *flag = gpu_pinned_word();
    download_quickly();
    gpu_add(stream, flag, 0);
    ((umguard_sim_run_stream_fn *)gpu_control("umguard_sim_run_stream"))(stream);
    REQUIRE(*flag);
    say("answer %d", ask());
}

static void asks_with_no_copy(void)
{
    begin();
    gpu_delay(stream);
    MUST(cuEventRecord(done, stream));
    ((umguard_sim_run_stream_fn *)gpu_control("umguard_sim_run_stream"))(stream);
    say("answer %d", ask());
}

static void asks_at_once(void)
{
    begin();
    download_quickly();
    say("answer %d", ask());
}

// Each denial would cost it a sleep. Says whether they have stopped.
static void sleeps_between_queries(void)
{
    begin();
    int prompt = 0;
    for (int round = 0; round < 100; round++) {
        download_quickly();
        int queries = 1;
        for (; ask() != CUDA_SUCCESS; queries++)
            sleep_ms(5);
        prompt += queries == 1;
    }
    say("mostly prompt %d", prompt > 80);
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(asks_in_passing),
        CASE(polls),
        CASE(asks_late),
        CASE(asks_after_a_free),
        CASE(asks_after_timing),
        CASE(asks_after_a_flag),
        CASE(asks_at_once),
        CASE(asks_with_no_copy),
        CASE(sleeps_between_queries),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
