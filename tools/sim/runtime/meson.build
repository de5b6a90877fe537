# The version in each library's soname, and the last release that had it.
releases = {'10.2': 10020, '11.0': 11080, '12': 12090, '13': 13000}

per_thread_flag = '-DCUDA_API_PER_THREAD_DEFAULT_STREAM'
per_thread_sources = files('stream_calls.c', 'transfer_calls.c')

unsupported = custom_target('unsupported.c', output: 'unsupported.c', capture: true, depend_files: list_entries,
  command: [list_unsupported, 'runtime', files('other_names'), runtime_interop_header, cc.cmd_array(), cuda_includes])

common_sources = [per_thread_sources, unsupported, files(
  'device_calls.c', 'fatbin.c', 'frame.c', 'graph_calls.c', 'graphics_calls.c', 'image.c', 'kernel_calls.c',
  'memory_calls.c', 'runtime.c', 'texture_calls.c', 'translate.c')]

common_parts = [
  static_library('common', common_sources, include_directories: top, c_args: sim_flags, dependencies: cuda_headers),
  static_library('per_thread', per_thread_sources, include_directories: top, c_args: sim_flags + per_thread_flag,
    dependencies: cuda_headers)]

# What is in by_major/ is compiled for each library.
by_major_per_thread = files('by_major/lookup_calls.c', 'by_major/stream_calls.c')
by_major = by_major_per_thread + files('by_major/changed_calls.c', 'by_major/dropped_calls.c', 'by_major/query_calls.c')

sim_runtime_parts = {}
foreach soversion, release : releases
  flags = sim_flags + f'-DRELEASE=@release@'
  sim_runtime_parts += {soversion: common_parts + [
    static_library(f'release_@release@', by_major, include_directories: top, c_args: flags, dependencies: cuda_headers),
    static_library(f'release_@release@_per_thread', by_major_per_thread, include_directories: top,
      c_args: flags + per_thread_flag, dependencies: cuda_headers)]}
endforeach
