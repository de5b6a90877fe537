if not cuda_headers.found()
  subdir_done()
endif

# A preloaded library must see only the program's calls, so the simulation's own are bound at link time.
sim_flags = strict + '-fno-semantic-interposition'
sim_link = ['-Wl,-Bsymbolic', '-Wl,-z,nodelete']

# Out of the loader's sight, or it would take the real driver's place.
sim_install_dir = install_libdir / 'umguard/sim'

list_unsupported = files('list-unsupported')
list_entries = files('list-entries')

subdir('driver')
subdir('runtime')

sim_driver = shared_library('cuda', sim_driver_sources, soversion: '1', include_directories: top, c_args: sim_flags,
  link_whole: sim_driver_per_thread, dependencies: [cuda_headers, threads, libdl, cc.find_library('m')],
  link_args: sim_link + ('-Wl,--version-script=' + meson.current_source_dir() / 'driver/exports.map'),
  link_depends: 'driver/exports.map', install: true, install_dir: sim_install_dir)

sim_runtime = shared_library('cudart', sim_runtime_sources, soversion: '13', include_directories: top, c_args: sim_flags,
  link_whole: sim_runtime_per_thread, dependencies: [cuda_headers, threads, libdl],
  link_args: sim_link + ('-Wl,--version-script=' + meson.current_source_dir() / 'runtime/exports.map'),
  link_depends: 'runtime/exports.map', install: true, install_dir: sim_install_dir)

sim_sanitizer = shared_library('sanitizer-public', 'sanitizer/calls.c', include_directories: top, c_args: sim_flags,
  link_with: sim_driver, dependencies: libdl, link_args: sim_link, install: true, install_dir: sim_install_dir,
  install_rpath: '$ORIGIN')
