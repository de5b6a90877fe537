! Fortran I/O on a managed array: libgfortran copies small transfers through a buffer, and hands large ones to the kernel.
program transfers
  use iso_c_binding
  implicit none

  interface
    subroutine gpu_start() bind(c)
    end subroutine
    subroutine gpu_missing_sync() bind(c)
    end subroutine
    subroutine gpu_sync() bind(c)
    end subroutine
    type(c_ptr) function gpu_managed(bytes) bind(c)
      import
      integer(c_size_t), value :: bytes
    end function
    subroutine gpu_add(stream, counter, microseconds) bind(c)
      import
      type(c_ptr), value :: stream, counter
      integer(c_int), value :: microseconds
    end subroutine
  end interface

  integer, parameter :: words = 262144
  type(c_ptr) :: memory
  integer(c_int), pointer, contiguous :: array(:)
  integer :: file

  call gpu_start()
  memory = gpu_managed(4_c_size_t * words)
  call c_f_pointer(memory, array, [words])
  array = 0
  open (newunit=file, status='scratch', access='stream', form='unformatted')

  call save_and_load(array)
  print *, array(1)

  call launch()
  print *, array(1:4)

contains

  ! An array of explicit shape is transferred whole; a pointer would go element by element.
  subroutine save_and_load(values)
    integer(c_int), intent(inout) :: values(words)
    call launch()
    write (file) values
    rewind (file)
    call launch()
    read (file) values
    call gpu_sync()
  end subroutine

  subroutine launch()
    call gpu_add(c_null_ptr, memory, 20000)
    call gpu_missing_sync()
  end subroutine

end program
