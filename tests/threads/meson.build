if not cuda_headers.found()
  subdir_done()
endif

programs = []
foreach name : ['races', 'forks', 'lifetimes', 'orders', 'progress', 'soak']
  programs += executable(name, 'programs' / name + '.c', dependencies: gpu)
endforeach
programs += executable('handles', 'programs/handles.c', kwargs: exact_calls)

test('threads',
  executable('threads_test', 'races_test.c', 'forks_test.c', 'lifetimes_test.c', 'orders_test.c', 'progress_test.c',
    'handles_test.c',
    c_args: ['-DSUITE="threads"', left_out_flag.format(' '.join(left_out))], dependencies: trials),
  depends: programs, timeout: 900)
