jansson_for_tests = dependency('jansson')

# The parsers, and the code that turns outside bytes into text, run under ASan and UBSan in every build that can.
sanitizers = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
if get_option('b_sanitize') != 'none' or meson.is_cross_build() or not cc.has_multi_link_arguments(sanitizers)
  sanitizers = []
endif
parser_sources = options_source + files('fuzz.c', '../../shim/base/lasting.c', '../../shim/stack/names.c',
  '../../shim/report/path_pattern.c', '../../shim/report/suppressions.c', '../../shim/base/text.c',
  '../../tools/umguard/common/quote.c')
test('report-parsers',
  executable('report_parsers_test', 'options_test.c', 'suppressions_test.c', 'text_test.c', 'fuzz_test.c', parser_sources,
    c_args: sanitizers, link_args: sanitizers, dependencies: [test_support, report_deps]),
  timeout: 120)

# These tests read their own lines from their reports.
own_lines = ['-g', '-O0']
plugin = shared_module('plugin', 'plugin.c', c_args: own_lines)
templates = []
if add_languages('cpp', native: false, required: false)
  foreach level : ['0', '2']
    templates += shared_module(f'templates-@level@', 'template_kept.cpp', 'template_dropped.cpp',
      cpp_args: ['-g', f'-O@level@', '-ffunction-sections', '-falign-functions=1'], link_args: '-Wl,--gc-sections',
      gnu_symbol_visibility: 'hidden')
  endforeach
endif
test('report-units',
  executable('report_units_test', 'findings.c', 'wording_test.c', 'sites_test.c', 'output_test.c', 'json_test.c',
    'stack_test.c', 'trim_test.c', 'recent_test.c', 'parameters_test.c', report_sources,
    c_args: own_lines, link_args: report_link_args, dependencies: [test_support, report_deps, jansson_for_tests]),
  args: '--jobs=4', depends: [plugin, templates], timeout: 120)

# As built where neither libbacktrace nor the demangler links.
test('report-bare',
  executable('report_bare_test', 'findings.c', 'bare_test.c', report_sources,
    c_args: own_lines, dependencies: [test_support, threads, libdl]),
  timeout: 120)

report_programs = [executable('host', 'host.c', '../../tools/umguard/info/libcuda.c', '../../tools/umguard/common/command.c',
  c_args: own_lines, include_directories: top, dependencies: [libdl, threads], override_options: 'b_sanitize=none')]
foreach build_id : ['sha1', 'none']
  foreach line : ['100', '200']
    report_programs += shared_module(f'replaced-@build_id@-@line@', 'replaced.c', c_args: own_lines + f'-DLINE=@line@',
      link_args: f'-Wl,--build-id=@build_id@')
  endforeach
endforeach
test('report-hosts', executable('report_hosts_test', 'host_test.c', '../command/command.c',
    dependencies: [test_support, report_deps, jansson_for_tests]),
  depends: [libumguard, umguard_command, report_programs], timeout: 300)

if nvcc.found() and not meson.is_cross_build()
  programs = []
  foreach name, flags : {'debug': [], 'optimized': ['-O2', '-D_FORTIFY_SOURCE=2']}
    object = custom_target(input: 'launches.cu', output: f'launches-@name@.o', depfile: f'launches-@name@.d',
      command: [cuda_compile, flags])
    foreach suffix, strip : {'': [], '-symbols': ['-Wl,--strip-debug'], '-stripped': ['-s']}
      programs += executable(f'launches-@name@@suffix@', object, link_args: strip + '-Wl,--build-id',
        dependencies: cudart_shared,
        link_language: 'c')
    endforeach
    programs += executable(f'launches-@name@-static', object, dependencies: cudart_static, link_language: 'c')
  endforeach
  relocatable = custom_target(input: 'names.cu', output: 'names.o', depfile: 'names.d',
    command: [cuda_compile, '-rdc=true'])
  device_code = custom_target(input: relocatable, output: 'names-device.o',
    command: [nvcc_path, '-dlink', '@INPUT@', '-o', '@OUTPUT@', '-arch=sm_' + get_option('gpu_arch'), '-cudadevrt=none',
      '-Xcompiler', '-fPIC'])
  programs += executable('names', relocatable, device_code, dependencies: cudart_shared, link_language: 'c')
  test('report-processes', executable('report_processes_test', 'process_test.c', dependencies: [test_support, report_deps]),
    depends: programs, timeout: 300)
endif
