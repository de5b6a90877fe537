python_programs = [
  shared_module('extension', 'programs/extension.c', c_args: ['-g', '-O0'], dependencies: threads),
  shared_module('vendor', 'programs/extension.c', c_args: '-O0', link_args: '-s', dependencies: threads),
  executable('embedder', 'programs/embedder.c', dependencies: libdl),
]

test('python',
  executable('python_test', 'python.c', 'fix_test.c', 'frames_test.c', 'jupyter_test.c', 'pytest_test.c',
    '../command/command.c', dependencies: [test_support, jansson]),
  depends: [libumguard, umguard_command, python_archive, python_programs], timeout: 900)
