headers = files('../shim/include/umguard.h', '../shim/include/umguard.f90')
manual = files('../tools/umguard/umguard.1')
gdb_script = files('../tools/gdb/umguard.gdb')

if for_wheel
  install_data(headers, install_dir: get_option('datadir') / 'include')
  install_data(manual, install_dir: get_option('datadir') / 'share/man/man1')
  install_data(gdb_script, install_dir: get_option('datadir') / 'share/umguard')
  python.install_sources('umguard/__init__.py', 'umguard/__main__.py', subdir: 'umguard', pure: true)
  python.install_sources(pytest_plugin, pure: true)
  subdir_done()
endif

# Nothing that is installed holds an absolute path, so the tree can be moved.
includedir_from_libdir = run_command('realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('libdir'), get_option('prefix') / get_option('includedir'),
  check: true).stdout().strip()
configure_file(input: 'umguard.pc.in', output: 'umguard.pc', install_dir: get_option('libdir') / 'pkgconfig',
  configuration: {'VERSION': meson.project_version(), 'INCLUDEDIR_FROM_LIBDIR': includedir_from_libdir})

install_headers(headers)
install_man(manual)
install_data(gdb_script, install_dir: get_option('datadir') / 'umguard')
meson.add_install_script('refresh-loader-cache')
