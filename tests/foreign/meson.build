if not cuda_headers.found()
  subdir_done()
endif

programs = [shared_module('busy_gpu', 'programs/busy_gpu.c', dependencies: gpu)]

test('foreign',
  executable('foreign_test', 'foreign_test.c',
    c_args: ['-DSUITE="foreign"', left_out_flag.format(' '.join(left_out))], dependencies: trials),
  args: mostly_waiting, depends: programs, timeout: 900)
