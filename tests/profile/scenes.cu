// Small programs to profile and to ask about, chosen by the first argument. Each checks its own results.
#include "kernels/example.cuh"
#include "shim/include/umguard.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <string>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

constexpr size_t PAGE = 4096, BLOCK = 65536;

__host__ __device__ void bump_body(char *bytes, bool slow)
{
    if (slow)
        take_a_while();
    if (bytes)
        bytes[0]++;
}

__global__ void bump(char *bytes, bool slow)
{
    bump_body(bytes, slow);
}
CPU_KERNEL(bump, bump_body);

static char *managed(size_t size, unsigned flags = cudaMemAttachGlobal)
{
    char *bytes;
    CHECK(cudaMallocManaged(&bytes, size, flags));
    return bytes;
}

static void run(char *bytes, cudaStream_t stream = 0)
{
    bump<<<1, 1, 0, stream>>>(bytes, false);
    CHECK(cudaDeviceSynchronize());
}

static char load(const char *byte)
{
    return *static_cast<const volatile char *>(byte);
}

static void prefetch(char *bytes, size_t size, cudaMemLocationType side)
{
    cudaMemLocation location = {};
    location.type = side;
    CHECK(cudaMemPrefetchAsync(bytes, size, location, 0));
    CHECK(cudaDeviceSynchronize());
}

static cudaStream_t attached(char *bytes)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamAttachMemAsync(stream, bytes, 0, cudaMemAttachSingle));
    CHECK(cudaDeviceSynchronize());
    return stream;
}

static void bounce()
{
    char *bytes = managed(BLOCK);
    CHECK(cudaMemset(bytes, 0, BLOCK));
    for (int i = 0; i < 10; i++) {
        run(bytes);
        bytes[0] = load(bytes) + 1;
    }
    run(bytes);
    REQUIRE(bytes[0] == 21);
}

// Each iteration reads other pages, which is no bouncing.
static void stream_through()
{
    char *bytes = managed(10 * BLOCK);
    for (int i = 0; i < 10; i++) {
        run(bytes);
        load(bytes + i * BLOCK);
    }
}

// The first round fills memory that holds nothing. The second cannot be told from an update.
static void stores()
{
    char *bytes = managed(2 * BLOCK);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < 2 * BLOCK; i++)
            bytes[i] = 1;
        run(bytes);
    }
}

static void io()
{
    char *bytes = managed(2 * BLOCK);
    run(bytes);
    int zero = open("/dev/zero", O_RDONLY), ends[2];
    REQUIRE(read(zero, bytes, BLOCK) == BLOCK && pipe(ends) == 0);
    run(bytes);
    char first = 0;
    REQUIRE(write(ends[1], bytes, 1) == 1 && read(ends[0], &first, 1) == 1 && first == 1);

    // A copy between other memory closes the pages and moves nothing.
    char *device;
    CHECK(cudaMalloc(&device, PAGE));
    CHECK(cudaMemsetAsync(device, 0, PAGE));
    CHECK(cudaDeviceSynchronize());
    REQUIRE(write(ends[1], bytes, 1) == 1);
    memcpy(bytes + BLOCK, bytes, PAGE);
    run(bytes);
}

static void attachments()
{
    char *host = managed(PAGE, cudaMemAttachHost), *mine = managed(2 * PAGE), *other = managed(4 * PAGE);
    cudaStream_t stream = attached(mine);
    attached(other);
    for (int i = 0; i < 2; i++) {
        memset(host, 0, PAGE);
        memset(mine, 0, 2 * PAGE);
        memset(other, 0, 4 * PAGE);
        run(mine, stream);
    }
}

static void illegal()
{
    char *bytes = managed(PAGE);
    bytes[0] = 1;
    bump<<<1, 1>>>(bytes, true);
    REQUIRE(load(bytes) == 2); // the touch
}

static size_t mappings()
{
    FILE *maps = fopen("/proc/self/maps", "r");
    size_t lines = 0;
    for (int c; (c = getc(maps)) != EOF;)
        lines += c == '\n';
    fclose(maps);
    return lines;
}

// With a mapping for each run of pages, this would need more than the 65,530 that a process gets.
static void scatter()
{
    size_t size = 288 << 20;
    char *bytes = managed(size);
    for (size_t i = 0; i < size; i += 2 * PAGE)
        bytes[i] = 1;
    REQUIRE(mappings() < 20000);
    for (size_t i = 0; i < size; i += 64 * PAGE)
        REQUIRE(bytes[i]++ == 1);
    run(bytes);
}

static void threads()
{
    char *bytes = managed(16 * BLOCK);
    run(bytes);
    std::vector<std::thread> writers;
    for (int id = 0; id < 4; id++)
        writers.emplace_back([=] {
            for (size_t i = 0; i < 16 * BLOCK; i += PAGE)
                bytes[i + id] = 1;
        });
    for (std::thread &writer : writers)
        writer.join();
    run(bytes);
}

// One thread's read() waits in the allocation while the other launches and touches.
static void blocked()
{
    char *bytes = managed(2 * BLOCK);
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    std::thread reader([&] { REQUIRE(read(ends[0], bytes + PAGE, 1) == 1); });
    while (umguard_where(bytes).host_bytes == 0)
        usleep(1000);
    for (int i = 0; i < 2; i++) {
        load(bytes + BLOCK);
        run(bytes);
    }
    REQUIRE(write(ends[1], "x", 1) == 1);
    reader.join();
}

static void reuse()
{
    for (int i = 0; i < 600; i++) {
        char *bytes = managed(PAGE);
        bytes[0] = 1;
        CHECK(cudaFree(bytes));
    }
}

static void one_round()
{
    char *bytes = managed(PAGE);
    bytes[0] = 1;
    run(bytes);
}

// Enough entries for several chunks of the journal.
static void repeat(char *bytes)
{
    for (int i = 0; i < 3000; i++) {
        bytes[0] = 1;
        run(bytes);
    }
}

static void many()
{
    repeat(managed(PAGE));
}

static void cramped()
{
    char *bytes = managed(PAGE);
    run(bytes); // a real driver may write its cache of compiled kernels here
    rlimit limit = {PAGE, PAGE};
    REQUIRE(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    repeat(bytes);
}

// The journal may not grow, and each of these loops has more touches than it has room for.
static void long_loops()
{
    size_t size = 12000 * PAGE;
    char *bytes = managed(size), *other = managed(size);
    run(bytes);
    rlimit limit = {PAGE, PAGE};
    REQUIRE(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    for (int i = 0; i < 12000; i++)
        memcpy(bytes + i, other, 100);
    run(bytes);
    for (size_t i = 0; i < size; i += PAGE)
        bytes[i] = load(bytes + i) + load(other + i);
    run(bytes);
    for (size_t i = size; i > 0; i -= PAGE)
        bytes[i - 1] = 1;
    run(bytes);
    // Of every three pages, the middle one is written by two calls.
    for (size_t i = 0; i < size; i += 3 * PAGE / 2)
        memset(bytes + i, 0, 3 * PAGE / 2);
    run(bytes);
}

// The first store's pages are evenly spaced, but the second store reaches the second block before it does.
static void turns()
{
    char *bytes = managed(2 * BLOCK);
    for (int round = 0; round < 2; round++) {
        run(bytes);
        for (size_t i = 0; i < 2; i++) {
            bytes[i * BLOCK] = 1;
            bytes[BLOCK + PAGE] = 1;
        }
    }
}

static void forks()
{
    for (int i = 0; i < 2; i++) {
        pid_t child = fork();
        if (child == 0)
            exit(i == 0 ? (one_round(), 0) : umguard_where(&i).kind != UMGUARD_UNKNOWN);
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
        one_round();
    }
}

static void killed()
{
    one_round();
    raise(SIGKILL);
}

static void jump()
{
    reinterpret_cast<void (*)()>(managed(PAGE))();
}

static void graph()
{
    char *bytes = managed(PAGE);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    bump<<<1, 1, 0, stream>>>(bytes, false);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    bytes[0] = 1;
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaDeviceSynchronize());
}

static void prefetches()
{
    char *bytes = managed(2 * BLOCK);
    prefetch(bytes, BLOCK, cudaMemLocationTypeHost);
    REQUIRE(umguard_where(bytes).side == UMGUARD_ON_BOTH && umguard_where(bytes).host_bytes == BLOCK);
    bytes[0] = 1;
    size_t before = umguard_where(bytes).host_bytes;
    prefetch(bytes, PAGE, cudaMemLocationTypeDevice);
    REQUIRE(umguard_where(bytes).host_bytes == before - PAGE);
    load(bytes);
    REQUIRE(umguard_where(bytes).host_bytes == before);
    prefetch(bytes, PAGE, cudaMemLocationTypeDevice);
    run(bytes);
    REQUIRE(umguard_where(bytes).device_bytes == 2 * BLOCK);
}

static void batch()
{
    void *pointers[] = {managed(PAGE), managed(PAGE), managed(PAGE)};
    size_t sizes[] = {PAGE, PAGE, PAGE}, firsts[] = {0, 2};
    cudaMemLocation locations[] = {{cudaMemLocationTypeHost, 0}, {cudaMemLocationTypeDevice, 0}};
    memset(pointers[2], 0, PAGE);
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMemPrefetchBatchAsync(pointers, sizes, 3, locations, firsts, 2, 0, stream));
    for (int i = 0; i < 3; i++)
        REQUIRE(umguard_where(pointers[i]).side == (i < 2 ? UMGUARD_ON_HOST : UMGUARD_ON_DEVICE));
}

// Touches of every kind, none of them safe, against a thread that keeps launching.
static void contend()
{
    char *bytes = managed(4 * BLOCK), *counter = managed(PAGE);
    memset(counter, 0, PAGE);
    std::thread launcher([=] {
        for (int i = 0; i < 100; i++)
            run(counter);
    });
    int zero = open("/dev/zero", O_RDONLY);
    for (int i = 0; i < 300; i++) {
        char *page = bytes + i * 5 % 64 * PAGE;
        memset(page, 1, PAGE);
        REQUIRE(++page[9] == 2 && read(zero, page, PAGE) == PAGE && load(page + 9) == 0);
    }
    launcher.join();
    REQUIRE(counter[0] == 100);
}

static void first_touch()
{
    char *stored = managed(64 * BLOCK), *set = managed(64 * BLOCK);
    stored[0] = 1;
    memset(set, 0, PAGE);
    printf("store: %zu, memset: %zu\n", umguard_where(stored).host_bytes, umguard_where(set).host_bytes);
}

static void questions()
{
    char *bytes = managed(2 * BLOCK);
    umguard_info info = umguard_where(bytes + 100);
    REQUIRE(info.base == bytes && info.size == 2 * BLOCK && info.attachment == UMGUARD_ATTACH_GLOBAL);

    bump<<<1, 1>>>(bytes, true);
    int line = __LINE__ - 1;
    info = umguard_where(bytes);
    REQUIRE(info.touch == UMGUARD_TOUCH_ILLEGAL && info.work_stream == cudaStreamLegacy);
    REQUIRE(strstr(info.work_name, "bump") && strstr(info.work_file, "scenes.cu") && info.work_line == line);
    CHECK(cudaDeviceSynchronize());
    load(bytes);
    info = umguard_where(bytes);
    REQUIRE(info.touch == UMGUARD_TOUCH_LEGAL && !info.work_name);
    printf("precision %d, %zu on the host\n", info.precision, info.host_bytes);

    // An attach moves nothing, and then only the stream's own launches do.
    run(bytes);
    cudaStream_t stream = attached(bytes);
    info = umguard_where(bytes);
    REQUIRE(info.attachment == UMGUARD_ATTACH_SINGLE && info.stream == stream && info.side == UMGUARD_ON_DEVICE);
    memset(bytes, 0, 2 * BLOCK);
    run(nullptr, attached(managed(PAGE)));
    REQUIRE(umguard_where(bytes).side == UMGUARD_ON_HOST);
    CHECK(cudaStreamAttachMemAsync(stream, bytes, 0, cudaMemAttachGlobal));
    CHECK(cudaDeviceSynchronize());
    REQUIRE(umguard_where(bytes).side == UMGUARD_ON_HOST);
    run(bytes);
    REQUIRE(umguard_where(bytes).side == UMGUARD_ON_DEVICE);

    CHECK(cudaFree(bytes));
    REQUIRE(umguard_where(bytes).kind != UMGUARD_MANAGED);
}

int main(int argc, char **argv)
{
    static const std::pair<std::string, void (*)()> scenes[] = {
#define SCENE(name) {#name, name}
        SCENE(bounce),     SCENE(stream_through), SCENE(stores),  SCENE(io),          SCENE(attachments),
        SCENE(illegal),    SCENE(scatter),        SCENE(threads), SCENE(blocked),     SCENE(reuse),
        SCENE(many),       SCENE(forks),          SCENE(killed),  SCENE(jump),        SCENE(graph),
        SCENE(prefetches), SCENE(questions),      SCENE(cramped), SCENE(first_touch), SCENE(batch),
        SCENE(contend),    SCENE(long_loops),     SCENE(turns),
    };
    for (const auto &scene : scenes)
        if (argc == 2 && scene.first == argv[1])
            return scene.second(), 0;
    fprintf(stderr, "name a scene\n");
    return 2;
}
