if not cuda_headers.found()
  subdir_done()
endif

programs = []
foreach name : ['pinned', 'edges']
  programs += executable(name, 'programs' / name + '.c', kwargs: exact_calls)
endforeach

test('pinned',
  executable('pinned_test', 'pinned_test.c', 'edges_test.c',
    c_args: ['-DSUITE="pinned"', left_out_flag.format(' '.join(left_out))], dependencies: trials),
  args: mostly_waiting, depends: programs, timeout: 900)
