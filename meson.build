project('keratin', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0',
  # Without dpkg-dev, Meson would choose lib64 on Debian, where nothing looks for libraries.
  default_options: ['c_std=c17', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib'])

cc = meson.get_compiler('c')
if cc.get_id() == 'msvc'
  add_project_arguments('/experimental:c11atomics', language: 'c')
else
  add_project_arguments('-D_POSIX_C_SOURCE=200809L', '-Wshadow', '-Wvla', '-ffp-contract=off',
    '-Wno-missing-field-initializers', language: 'c')
endif
if host_machine.system() in ['darwin', 'ios']
  add_project_arguments('-D_DARWIN_C_SOURCE', language: 'c')
endif

public_includes = include_directories('include')
internal_includes = include_directories('.', 'include', 'src')
libm = cc.find_library('m', required: false)

subdir('runtime')

# A program for another machine takes only the runtime from here, and runs an installed `keratin`.
if meson.is_subproject() and (meson.is_cross_build() or host_machine.system() != 'linux')
  subdir_done()
endif

subdir('runtime/mpi')
subdir('runtime/summary')
subdir('src')
subdir('python')
subdir('cmake')

zlib = dependency('zlib', required: get_option('samples').disable_auto_if(meson.is_subproject()))
with_samples = zlib.found()
if with_samples
  subdir('samples')
  subdir('bench')
endif
subdir('tests')

install_subdir('include/keratin', install_dir: get_option('includedir'))
pkgconfig = import('pkgconfig')
pkgconfig.generate(name: 'keratin', libraries: ['-L${libdir}', '-lkeratin'],
  description: 'A tensor compiler for the Keras backend API')
pkgconfig.generate(name: 'keratin-rt',
  libraries: ['-L${libdir}', '-lkeratin-rt', '-lm', '-pthread'],
  description: 'What objects from Keratin need at run time')
