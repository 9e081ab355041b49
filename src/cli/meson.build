keratin_command = executable('keratin',
  'bench.c', 'call.c', 'common.c', 'compile.c', 'inputs.c', 'inspect.c', 'main.c', 'model.c',
  'monitor.c', 'onnx.c', 'options.c', 'quantize.c', 'request.c', 'run.c', 'sources.c', 'stream.c',
  'train.c', 'values.c',
  c_args: '-DKERATIN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [keratin_dep, keratin_summary_dep],
  install_rpath: ':'.join(['$ORIGIN/..' / get_option('libdir'),
    get_option('prefix') / get_option('libdir')]),
  install: true)
meson.override_find_program('keratin', keratin_command)
install_man('keratin.1')
