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

# Meson puts a dot between a name and its suffix, and with a soversion it would have each of these make a link named
# libcudart.so. Only the newest does.
runtime_names = {
  '10.2': ['cudart.so.10', {'name_suffix': '2'}],
  '11.0': ['cudart.so.11', {'name_suffix': '0'}],
  '12': ['cudart.so', {'name_suffix': '12'}],
  '13': ['cudart', {'soversion': '13'}],
}
sim_runtimes = {}
foreach soversion, name : runtime_names
  exports = configure_file(input: 'runtime/exports.map.in', output: f'exports-@soversion@.map',
    configuration: {'soname': 'libcudart.so.' + soversion})
  sim_runtimes += {soversion: shared_library(name[0], kwargs: name[1], link_whole: sim_runtime_parts[soversion],
    dependencies: [threads, libdl], link_depends: exports,
    link_args: sim_link + ('-Wl,--version-script=' + meson.current_build_dir() / f'exports-@soversion@.map'),
    install: true, install_dir: sim_install_dir)}
endforeach
sim_runtime = sim_runtimes['13']

sim_nvtx = shared_library('nvToolsExt.so', 'nvtx/calls.c', name_suffix: '1', c_args: sim_flags,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'nvtx/exports.map',
  link_depends: 'nvtx/exports.map', install: true, install_dir: sim_install_dir)

sim_sanitizer = shared_library('sanitizer-public', 'sanitizer/calls.c', include_directories: top, c_args: sim_flags,
  link_with: sim_driver, dependencies: libdl, link_args: sim_link, install: true, install_dir: sim_install_dir,
  install_rpath: '$ORIGIN')
