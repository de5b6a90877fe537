// Runs the commands of docs/ci.md as they stand there, on a small CMake project with one racy test and one correct one.
#include "tests/command/command.h"

// The lines of the page from the one that holds `first` up to the next that is indented less, or that ends a block.
static const char *recipe(const char *first)
{
    const char *page = read_file(source_path("docs/ci.md"));
    const char *start = strstr(page, first);
    cr_assert(start, "docs/ci.md has no '%s'", first);
    while (start[-1] != '\n')
        start--;
    const char *end = start;
    while (*end != '\n' && *end != '`' && strspn(end, " ") >= strspn(start, " "))
        end = strchr(end, '\n') + 1;
    return format("%.*s", (int)(end - start), start);
}

static struct outcome run_in_project(const char *script, const char *device)
{
    return process_run(&(struct process){.argv = ARGS("sh", "-ec", format("PATH=$1:$PATH; cd \"$2\"\n%s", script), "sh",
                                                      build_path(""), scratch_path("")),
                                         .device = device,
                                         .env = ARGS("CUDACXX=" NVCC),
                                         .timeout = 240});
}

Test(recipes, ctest_and_annotations)
{
    need_simulator();
    need_program("cmake");
    if (strstr(NVCC, "/.toolkit/"))
        cr_skip_test("CMake cannot link with the toolkit from NVIDIA's wheels");
    scratch_file("app.cu", "__global__ void add(int *data) { ++*data; }\n"
                           "int main(int argc, char **) {\n"
                           "    int *data;\n"
                           "    if (cudaMallocManaged(&data, sizeof *data)) return 1;\n"
                           "    add<<<1, 1>>>(data);\n"
                           "    if (argc > 1) cudaDeviceSynchronize();\n"
                           "    *data = 0;\n"
                           "}\n");
    scratch_file(
        "CMakeLists.txt",
        format("cmake_minimum_required(VERSION 3.20)\nproject(app CUDA)\nadd_executable(app app.cu)\nenable_testing()\n"
               "add_test(NAME racy COMMAND app)\nadd_test(NAME correct COMMAND app sync)\n%s",
               recipe("find_program(UMGUARD")));

    const struct outcome runs[] = {run_in_project(recipe("cmake -S . -B build"), NULL),
                                   run_in_project(recipe("umguard run --require-cuda -- ctest"), "full")};
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++) {
        EXPECT_STATUS(runs[i], 8);
        EXPECT_IN(runs[i].out, "SUMMARY: umguard: illegal-write app.cu:7 in main");
        EXPECT_IN(runs[i].out, "FAILED:\n\t  1 - racy (Failed)\n\t  3 - app_guarded (Failed)\n");
    }
    EXPECT_IN(run_in_project("ctest --test-dir build", "full").out, "FAILED:\n\t  3 - app_guarded (Failed)\n");

    EXPECT_STATUS(run_in_project(recipe("mkdir reports"), NULL), 8);
    struct outcome annotations = run_in_project(recipe("umguard report --format=github reports"), NULL);
    EXPECT_STATUS(annotations, 0);
    EXPECT_IN(annotations.out,
              "::error title=umguard%3A host write of managed memory while the GPU is active,file=app.cu,line=7::");
    cr_expect_eq(count_of(annotations.out, "\n"), 1, "%s", annotations.out);
}
