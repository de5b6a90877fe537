criterion = dependency('criterion', required: get_option('tests'))
if not criterion.found()
  subdir_done()
endif

source_from_build = run_command('realpath', '--relative-to', meson.project_build_root(), meson.project_source_root(),
  check: true).stdout().strip()
test_support = declare_dependency(
  include_directories: top,
  dependencies: criterion,
  link_with: static_library('support', 'support/process.c', 'support/files.c', 'support/setups.c',
    c_args: '-DSOURCE_FROM_BUILD="@0@"'.format(source_from_build), include_directories: top, dependencies: criterion))
# For programs that are run many times, to be reported.
debug_files = shared_library('debug-files', 'support/debug_files.c')
fast_reports = declare_dependency(link_with: debug_files, link_args: '-Wl,--no-as-needed,tests/libdebug-files.so,--as-needed')

# For suites whose tests run a program on each setup: see support/trial.h. SUITE names the folder of their programs.
# `left_out` gathers the programs that this machine cannot build, and the tests that need them skip.
trials = declare_dependency(sources: 'support/trial.c', dependencies: test_support)
left_out = []
left_out_flag = '-DLEFT_OUT=" @0@ "'
mostly_waiting = '--jobs=6' # for suites whose cases spend their time waiting for a slow kernel
if cuda_headers.found()
  gpu_needs = [cuda_headers, threads, libdl, cc.find_library('m'), cc.find_library('rt', required: false),
    cc.find_library('anl', required: false)]
  gpu_library = static_library('gpu', 'support/programs/gpu.c', 'support/programs/program.c', include_directories: top,
    dependencies: gpu_needs, pic: true)
  gpu = declare_dependency(include_directories: top, link_with: gpu_library, dependencies: gpu_needs)
  # For programs that link the driver, and whose reports must name their own calls.
  exact_calls = {'c_args': ['-fno-builtin', '-fno-optimize-sibling-calls'],
    'dependencies': [gpu, cuda_driver, fast_reports]}
endif

foreach suite : ['checked', 'unit', 'sim', 'report', 'examples', 'command', 'python', 'rules', 'hooks', 'signals', 'gates',
  'threads', 'modes', 'pinned', 'streams', 'processes', 'io', 'hosts', 'foreign', 'profile', 'syncs', 'compatibility']
  subdir(suite)
endforeach
