# Finds the CUDA toolkit, and defines what other meson files build CUDA programs with. Test cuda_headers.found() or
# nvcc.found() first. Programs name the driver and the runtime by soname alone, so one binary runs on the simulated
# driver and on a real GPU.
#
# A C program on the driver API (cuda_headers in place of cuda_driver, if it opens the driver itself):
#
#   executable('probe', 'probe.c', include_directories: top, dependencies: cuda_driver)
#
# A CUDA program. The object can be linked twice: cudart_static is what plain nvcc links, and runs on a real GPU only.
#
#   object = custom_target('blur.o', input: 'blur.cu', output: 'blur.o', depfile: 'blur.d',
#     command: [cuda_compile, '-DANY_FURTHER_FLAG'])
#   executable('blur', object, dependencies: cudart_shared, link_language: 'c')

nvcc = find_program('', required: false)
cuda_headers = dependency('', required: false)

if not get_option('cuda').disabled()
  if get_option('toolkit') != ''
    candidates = [get_option('toolkit') / 'bin/nvcc']
  else
    candidates = ['nvcc', '/usr/local/cuda/bin/nvcc', meson.project_source_root() / '.toolkit/nvidia/cu13/bin/nvcc']
    if for_wheel
      # pip has installed NVIDIA's nvcc wheels for this build, unless it was told not to isolate the build.
      folders = run_command(python, '-c', 'import sys; print(*sys.path, sep="\\n")', check: true).stdout().split('\n')
      foreach folder : folders
        if fs.is_file(folder / 'nvidia/cu13/bin/nvcc')
          candidates = [folder / 'nvidia/cu13/bin/nvcc'] + candidates
        endif
      endforeach
    endif
  endif
  foreach candidate : candidates
    program = find_program(candidate, native: true, required: false)
    if program.found() and run_command(program, '--version', check: false).stdout().contains('release 13.')
      nvcc = program
      break
    endif
  endforeach
  if not nvcc.found() and (get_option('cuda').enabled() or get_option('toolkit') != '')
    error('No CUDA 13 toolkit: tried @0@. tools/setup installs one.'.format(', '.join(candidates)))
  endif
endif

if not nvcc.found()
  subdir_done()
endif

nvcc_path = run_command('realpath', nvcc.full_path(), check: true).stdout().strip()
cuda_root = fs.parent(fs.parent(nvcc_path))
cuda_libdir = cuda_root / (fs.is_dir(cuda_root / 'lib64') ? 'lib64' : 'lib')

interop_header = meson.current_source_dir() / 'interop/interop.h'
runtime_interop_header = meson.current_source_dir() / 'interop/runtime_interop.h'
cuda_includes = ['-isystem', cuda_root / 'include', '-isystem', fs.parent(interop_header)]
cuda_headers = declare_dependency(compile_args: cuda_includes)

stubs = meson.current_build_dir() / 'stubs'
run_command(files('driver-stub'), stubs / 'libcuda.so', interop_header, cc.cmd_array(), cuda_includes, check: true)
cuda_driver = declare_dependency(dependencies: cuda_headers, link_args: ['-L' + stubs, '-lcuda'])

# A RUNPATH yields to LD_LIBRARY_PATH, which is how the simulated runtime takes this one's place.
cuda_libraries = ['-L' + cuda_libdir, '-Wl,--enable-new-dtags', '-Wl,-rpath,' + cuda_libdir]
cudart_shared = declare_dependency(dependencies: [cuda_headers, threads, libdl],
  link_args: cuda_libraries + ['-l:libcudart.so.13', '-lstdc++', '-lm'])
cudart_static = declare_dependency(dependencies: [cuda_headers, threads, libdl],
  link_args: cuda_libraries + ['-lcudart_static', '-lrt', '-lstdc++', '-lm'])

cuda_compile = [nvcc_path, '-c', '@INPUT@', '-o', '@OUTPUT@', '-MMD', '-MF', '@DEPFILE@', '-std=c++17', '-g',
  '-arch=sm_' + get_option('gpu_arch'), '-I', meson.project_source_root(), '-Xcompiler', '-fPIC,-Wall']
if meson.is_cross_build()
  cuda_compile += ['-ccbin', find_program('cpp').full_path(), '-isystem', cuda_root / 'include']
endif
