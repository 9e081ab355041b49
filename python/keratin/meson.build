package_files = [
  '__init__.py',
  '__main__.py',
  '_arrays.py',
  '_attention.py',
  '_call.py',
  '_control.py',
  '_custom.py',
  '_distributed.py',
  '_elementwise.py',
  '_files.py',
  '_fourier.py',
  '_function.py',
  '_gradients.py',
  '_graph.py',
  '_image.py',
  '_indexing.py',
  '_layers.py',
  '_library.py',
  '_locks.py',
  '_losses.py',
  '_measured.py',
  '_module.py',
  '_nest.py',
  '_operands.py',
  '_optimizers.py',
  '_quantize.py',
  '_random.py',
  '_reduce.py',
  '_settings.py',
  '_shapes.py',
  '_store.py',
  '_stream.py',
  '_summary.py',
  '_tensor.py',
  '_variables.py',
  'contrib.py',
  'extend.py',
  'onnx_backend.py',
  'prim.py',
  'py.typed',
]

install = python_install + {'install_dir': site_packages / 'keratin'}
foreach file : package_files
  python_package += fs.copyfile(file, kwargs: install)
endforeach

python_package += custom_target('python-api',
  output: '_api.py',
  depfile: '_api.d',
  depend_files: files('../../scripts/headers.py'),
  command: [python, '-B', files('../../scripts/python_api.py'),
    meson.project_source_root() / 'include', '@OUTPUT@', '@DEPFILE@', meson.project_version(),
    cc.cmd_array()],
  build_by_default: true,
  kwargs: install)

python_package += custom_target('python-functions',
  output: 'kt.py',
  depfile: 'kt.d',
  depend_files: files('../../scripts/headers.py', '../../scripts/python_api.py'),
  command: [python, '-B', files('../../scripts/python_functions.py'),
    meson.project_source_root() / 'include', '@OUTPUT@', '@DEPFILE@', cc.cmd_array()],
  build_by_default: true,
  kwargs: install)

# The package has the library inside it. Its soname stays, so op libraries bind to this copy.
python_package += custom_target('python-library',
  input: keratin_lib,
  output: 'libkeratin.so.0',
  command: ['install', '@INPUT@', '@OUTPUT@'],
  build_by_default: true,
  kwargs: install)

python_package += shared_module('keratin-summary',
  link_whole: summary_lib,
  dependencies: libm,
  name_suffix: 'so',
  kwargs: install)

# An installed package also serves C programs: `python -m keratin` prints the flags for it.
if python_install['install']
  subdir('for_c')
endif

# Only use_mpi loads this one, so the package works where there is no MPI.
if mpi.found()
  python_package += custom_target('python-mpi-library',
    input: mpi_lib,
    output: 'libkeratin-mpi.so',
    command: ['install', '@INPUT@', '@OUTPUT@'],
    build_by_default: true,
    kwargs: install)
endif
