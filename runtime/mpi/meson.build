mpi = dependency('mpi', language: 'c', required: get_option('mpi'))
if not mpi.found()
  subdir_done()
endif

# Its part of the runtime stays hidden, beside the program's own copy.
mpi_lib = shared_library('keratin-mpi', 'mpi.c',
  include_directories: internal_includes,
  link_with: runtime_lib,
  link_args: cc.get_supported_link_arguments('-Wl,--exclude-libs,ALL'),
  dependencies: mpi.as_system(),
  gnu_symbol_visibility: 'hidden',
  soversion: 0,
  install: true)
keratin_mpi_dep = declare_dependency(link_with: mpi_lib, include_directories: public_includes)
meson.override_dependency('keratin-mpi', keratin_mpi_dep)
import('pkgconfig').generate(name: 'keratin-mpi', libraries: ['-L${libdir}', '-lkeratin-mpi'],
  description: 'A communicator for Keratin over MPI')
