if not cuda_headers.found()
  subdir_done()
endif

add_languages('cpp', native: false)

# Unoptimised, so that each sync stays on its own line.
syncs_program = {'c_args': ['-g', '-O0'], 'include_directories': top,
  'dependencies': [cuda_driver, threads, libdl, fast_reports]}
syncs_programs = [
  executable('performer', 'performer.c', 'plot.c', 'gpu.c', kwargs: syncs_program),
  executable('fences', 'fences.cpp', 'gpu.c', kwargs: syncs_program, cpp_args: ['-g', '-O0']),
  shared_module('cudnn_mock', 'cudnn_mock.c', kwargs: syncs_program),
]
foreach name : ['scenes', 'threads', 'handovers', 'tables']
  syncs_programs += executable(name, name + '.c', 'stage.c', 'gpu.c', kwargs: syncs_program)
endforeach

test('syncs',
  executable('syncs_test', 'examine.c', 'scenes_test.c', 'command_test.c', 'patch_test.c', '../command/command.c',
    '../python/python.c', dependencies: [test_support, jansson]),
  depends: [libumguard, umguard_command, syncs_programs], timeout: 600)
test('differential-syncs',
  executable('differential_syncs_test', 'examine.c', 'random_test.c', 'plot.c', '../command/command.c', '../python/python.c',
    '../rules/seeds.c',
    dependencies: [test_support, jansson]),
  depends: [libumguard, umguard_command, syncs_programs], timeout: 900)
