if not cuda_headers.found()
  subdir_done()
endif

programs = []
foreach name : ['lifecycle', 'shortage', 'daemon']
  programs += executable(name, 'programs' / name + '.c', dependencies: gpu)
endforeach
programs += executable('coroutines', 'programs/coroutines.c', kwargs: exact_calls)
programs += shared_module('slow_constructor', 'programs/slow_constructor.c')

if add_languages('cpp', native: false, required: false)
  programs += executable('cxx', 'programs/cxx.cpp', dependencies: gpu)
else
  left_out += 'cxx'
endif

test('processes',
  executable('processes_test', 'lifecycle_test.c', 'shortage_test.c', 'daemon_test.c', 'coroutines_test.c',
    c_args: ['-DSUITE="processes"', left_out_flag.format(' '.join(left_out))], dependencies: trials),
  args: mostly_waiting, depends: programs, timeout: 900)
