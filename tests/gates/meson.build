if not cuda_headers.found()
  subdir_done()
endif

programs = []
foreach name : ['keys', 'keyless', 'retags', 'real_pages']
  programs += executable(name, 'programs' / name + '.c', dependencies: gpu)
endforeach
foreach name : ['harmless', 'tables']
  programs += executable(name, 'programs' / name + '.c', kwargs: exact_calls)
endforeach

test('gates',
  executable('gates_test', 'keys_test.c', 'harmless_test.c', 'real_pages_test.c', 'tables_test.c',
    c_args: ['-DSUITE="gates"', left_out_flag.format(' '.join(left_out))], dependencies: trials),
  depends: programs, timeout: 900)
