sources = ['expect.c', 'no_cuda_test.c']
if nvcc.found()
  sources += ['examples_test.c', 'calls_test.c', 'modes_test.c']
endif

test('examples', executable('examples_test', sources, dependencies: test_support), timeout: 900)
