#include "tests/command/command.h"
#include "tools/umguard/info/platform.h"
#include "tools/umguard/info/recommendation.h"

static const char *gate_for_full(void)
{
    return strcmp(test_setups()->gate, "keys") == 0 ? "keys" : "pinned";
}

static json_t *info_on(const char *device)
{
    struct outcome outcome = RUN_ON(device, UMGUARD, "info", "--json");
    EXPECT_STATUS(outcome, 0);
    return parse_json(outcome.out);
}

static void expect_level(const char *device, const char *level, const char *words, const char *gate)
{
    need_simulator();
    json_t *info = info_on(device);
    cr_assert_str_eq(json_at(info, "devices.0.level"), level);
    cr_assert_str_eq(json_at(info, "gate"), gate ? gate : "null");
    cr_assert_str_eq(json_at(info, "driver"), "{\"version\":13000,\"kernel_module\":null,\"simulated\":true}");

    char *text = RUN_ON(device, UMGUARD, "info").out;
    EXPECT_IN(text, format("Level: %s.", words));
    EXPECT_IN(text, "Driver: CUDA 13.0, simulated\n");
    cr_assert_eq(count_of(text, format("Gate: auto picks %s", gate ? gate : "")), gate != NULL);
}

Test(info, level_none)
{
    expect_level("none", "none", "none", NULL);
}

Test(info, level_limited)
{
    expect_level("jetson", "limited", "limited", "native");
    expect_level("kepler", "limited", "limited", "native");
    cr_assert_str_eq(json_at(info_on("jetson"), "devices.0.attributes.integrated"), "1");
    cr_assert_str_eq(json_at(info_on("kepler"), "devices.0.attributes.integrated"), "0");
}

Test(info, level_full)
{
    expect_level("full", "full", "full", gate_for_full());
}

Test(info, level_hmm)
{
    expect_level("hmm", "hmm", "full with HMM", gate_for_full());
}

Test(info, level_ats)
{
    expect_level("ats", "ats", "full with ATS", test_has_keys() ? "keys" : "none");
}

Test(info, recommends_a_mode)
{
    static const char *const rows[][2] = {
        {"jetson", "share"}, {"kepler", "sync"}, {"full", "report"}, {"full,jetson", "share"}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        cr_assert_str_eq(json_at(info_on(rows[i][0]), "recommended_mode"), rows[i][1]);
        EXPECT_IN(RUN_ON(rows[i][0], UMGUARD, "info").out, format("\nRecommended: mode=%s: ", rows[i][1]));
    }
    cr_assert_str_eq(json_at(info_on("none"), "recommended_mode"), "null");
}

static const char *mode_for_tegra(int major, int minor)
{
    struct device board = {.major = major, .minor = minor, .traits[TRAIT_INTEGRATED] = 1, .level = LEVEL_LIMITED};
    return recommendation_for(&board, 13000).mode;
}

Test(info, recommends_share_only_where_the_cpu_caches_pinned_memory)
{
    cr_assert_str_eq(mode_for_tegra(5, 3), "sync");  // Nano
    cr_assert_str_eq(mode_for_tegra(6, 2), "sync");  // TX2
    cr_assert_str_eq(mode_for_tegra(7, 2), "share"); // Xavier
}

Test(info, recommends_share_only_where_the_driver_describes_arguments)
{
    need_simulator();
    static const char *const rows[][3] = {
        {"11040", "sync", "before CUDA 12.4 the driver cannot describe a kernel's arguments"}, // JetPack 5
        {"12020", "sync", "before CUDA 12.4 the driver cannot describe a kernel's arguments"}, // JetPack 6.0
        {"12040", "share", "it waits least"},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        const char *version = format("UMGUARD_SIM_VERSION=%s", rows[i][0]);
        json_t *info = parse_json(RUN_ON("jetson", "env", version, UMGUARD, "info", "--json").out);
        cr_assert_str_eq(json_at(info, "driver.version"), rows[i][0]);
        cr_assert_str_eq(json_at(info, "recommended_mode"), rows[i][1]);
        EXPECT_IN(RUN_ON("jetson", "env", version, UMGUARD, "info").out,
                  format("\nRecommended: mode=%s: %s", rows[i][1], rows[i][2]));
    }
}

Test(info, one_limited_device_decides_the_gate)
{
    need_simulator();
    json_t *info = info_on("full,jetson");
    cr_assert_str_eq(json_at(info, "devices.0.level"), "full");
    cr_assert_str_eq(json_at(info, "devices.1.level"), "limited");
    cr_assert_str_eq(json_at(info, "gate"), "native");
}

Test(info, shows_the_truth_under_the_library)
{
    char *bare = RUN_ON(full_device(), UMGUARD, "info").out;
    EXPECT_IN(bare, "Device 0: ");
    struct outcome preloaded = process_run(
        &(struct process){.argv = ARGS(UMGUARD, "info"), .device = full_device(), .options = "present=limited"});
    cr_assert_str_eq(preloaded.out, bare);
    cr_assert_str_eq(RUN_ON(full_device(), UMGUARD, "run", "--gate=pinned", UMGUARD, "info").out, bare);
}

Test(info, without_a_driver_points_to_simulate)
{
    // The loader stops at a file that is no library, which hides any driver that the machine has.
    scratch_file("libcuda.so.1", "");
    const char *hidden = format("LD_LIBRARY_PATH=%s", scratch_path(""));
    struct outcome text = RUN_WITH(ARGS(hidden), UMGUARD, "info");
    EXPECT_STATUS(text, 0);
    EXPECT_IN(text.out, "Driver: none\nProblem: ");
    EXPECT_IN(text.out, "umguard simulate");

    struct outcome tested = RUN_WITH(ARGS(hidden), UMGUARD, "info", "--json", "--self-test");
    EXPECT_STATUS(tested, 1);
    json_t *info = parse_json(tested.out);
    cr_assert_str_eq(json_at(info, "driver"), "null");
    cr_assert_str_eq(json_at(info, "devices"), "[]");
    cr_assert_str_eq(json_at(info, "self_test.passed"), "false");
}

Test(info, a_driver_with_no_device)
{
    need_simulator();
    struct outcome outcome = RUN_ON("full", "env", "UMGUARD_SIM_DEVICES=0", UMGUARD, "info");
    EXPECT_STATUS(outcome, 0);
    EXPECT_IN(outcome.out, "CUDA_ERROR_NO_DEVICE");
    EXPECT_IN(outcome.out, "umguard simulate");
}

static struct platform platform_with(const char *file, const char *printf_format)
{
    static int roots;
    const char *root = scratch_path(format("%d", roots++));
    SHELL("mkdir -p \"$(dirname \"$1\")\"; printf \"$2\" > \"$1\"", format("%s%s", root, file), printf_format);
    struct platform platform;
    platform_detect(&platform, root);
    return platform;
}

Test(info, tells_platforms_apart)
{
    cr_assert_eq(platform_with("/proc/sys/kernel/osrelease", "6.1.0-18-amd64\n").kind, PLATFORM_LINUX);
    cr_assert_eq(platform_with("/proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2\n").kind,
                 PLATFORM_WSL2);
    cr_assert_eq(platform_with("/proc/device-tree/compatible", "nvidia,p3509\\0nvidia,tegra234\\0").kind,
                 PLATFORM_JETSON);
    cr_assert_eq(platform_with("/etc/nv_tegra_release", "# R32 (release), REVISION: 7.1\n").kind, PLATFORM_JETSON);
    struct platform with_module = platform_with("/sys/module/nvidia/version", "580.65.06\n");
    cr_assert_str_eq(with_module.nvidia_module, "580.65.06");
}

static const char *checks_of(json_t *info)
{
    const char *list = "";
    size_t index = 0;
    json_t *check = NULL;
    json_array_foreach(json_object_get(json_object_get(info, "self_test"), "checks"), index, check)
        list = format("%s %s/%s%s", list, json_at(check, "gate"), json_at(check, "check"),
                      strcmp(json_at(check, "passed"), "true") == 0 ? "" : "!");
    return list;
}

#define CHECKS_UNDER(gate) " " gate "/run " gate "/report " gate "/cure"
#define DOWNLOADS_UNDER(gate) " " gate "/download-run " gate "/download-report"

static json_t *expect_self_test(const char *device, const char *checks)
{
    // The user's own options must not reach the children.
    struct outcome outcome = process_run(&(struct process){
        .argv = ARGS(UMGUARD, "info", "--self-test", "--json"), .device = device, .options = "mode=abort:exitcode=1"});
    EXPECT_STATUS(outcome, 0);
    json_t *info = parse_json(outcome.out);
    cr_assert_str_eq(checks_of(info), checks);
    return info;
}

Test(self_test, passes_on_a_full_device)
{
    expect_self_test(full_device(), strcmp(gate_for_full(), "keys") == 0
                                        ? " none/run" CHECKS_UNDER("keys") CHECKS_UNDER("pinned")
                                              DOWNLOADS_UNDER("keys")
                                        : " none/run" CHECKS_UNDER("pinned") DOWNLOADS_UNDER("pinned"));
}

Test(self_test, passes_on_limited_devices_and_shows_the_bare_crash)
{
    need_simulator();
    const char *checks = " none/run none/crash" CHECKS_UNDER("native") CHECKS_UNDER("pinned") DOWNLOADS_UNDER("native");
    EXPECT_IN(json_at(expect_self_test("jetson", checks), "self_test.checks.1.ending"), "signal 11");
    EXPECT_IN(json_at(expect_self_test("kepler", checks), "self_test.checks.1.ending"), "signal 7");
    cr_assert_str_eq(json_at(expect_self_test("full,jetson", checks), "self_test.device"), "1");
}

Test(self_test, leaves_out_the_pinned_gate_with_ats)
{
    struct outcome outcome = RUN_ON("ats", UMGUARD, "info", "--self-test");
    EXPECT_STATUS(outcome, test_has_keys() ? 0 : 1);
    EXPECT_IN(outcome.out, test_has_keys() ? "Self-test: passed" : "no gate is safe on this machine");
    cr_assert_eq(count_of(outcome.out, "gate pinned"), 0, "%s", outcome.out);
}

static const char *command_with_impostor(void)
{
    SHELL("cp \"$1\" \"$3\"; cp \"$2\" \"$3/libumguard.so\"", UMGUARD, build_path("tests/command/libimpostor.so"),
          scratch_path(""));
    return scratch_path("umguard");
}

Test(self_test, fails_when_the_library_does_nothing)
{
    const char *command = command_with_impostor();
    struct outcome json = RUN_ON(full_device(), command, "info", "--self-test", "--json");
    EXPECT_STATUS(json, 1);
    EXPECT_IN(checks_of(parse_json(json.out)), " pinned/run pinned/report! pinned/cure!");

    struct outcome text = RUN_ON(full_device(), command, "info", "--self-test");
    EXPECT_STATUS(text, 1);
    EXPECT_IN(text.out, " words are wrong\n");
    EXPECT_IN(text.out, "Self-test: FAILED");
}

Test(self_test, gives_up_on_a_child_that_hangs)
{
    need_simulator();
    struct outcome outcome =
        RUN_ON("full", "env", "IMPOSTOR_HANGS=1", command_with_impostor(), "info", "--self-test", "--time-limit=0.1");
    EXPECT_STATUS(outcome, 1);
    EXPECT_IN(outcome.out, "the data is right: it was killed after 0.1 s\n");
}
