if not cuda_headers.found()
  subdir_done()
endif

programs = []
foreach name : ['races', 'signals', 'correct', 'watch', 'edges', 'luck', 'budget', 'defaults']
  programs += executable(name, 'programs' / name + '.c', kwargs: exact_calls)
endforeach

test('pinned',
  executable('pinned_test', 'races_test.c', 'signals_test.c', 'correct_test.c', 'watch_test.c', 'reports_test.c',
    'edges_test.c', 'luck_test.c', 'budget_test.c', 'defaults_test.c',
    c_args: ['-DSUITE="pinned"', left_out_flag.format(' '.join(left_out))], dependencies: trials),
  args: mostly_waiting, depends: programs, timeout: 900)
