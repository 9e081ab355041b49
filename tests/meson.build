criterion = dependency('criterion', required: get_option('tests').disable_auto_if(meson.is_subproject()))
if not criterion.found()
  subdir_done()
endif
if not meson.is_subproject()
  # Tests run side by side and with more threads than cores, where a spinning thread starves the rest.
  # They neither read nor fill the user's cache of compiled code.
  add_test_setup('passive', env: {'OMP_WAIT_POLICY': 'passive', 'KERATIN_CACHE': 'off'},
    is_default: true)
endif
subdir('support')
subdir('headers')
subdir('runtime')
if with_samples
  subdir('samples')
  subdir('deploy')
  subdir('targets')
endif
subdir('eval')
subdir('maths')
subdir('unit')
python_is_ready = false
keras_is_ready = false
subdir('python')
subdir('keras')
if python_is_ready
  subdir('cli')
  subdir('onnx')
  subdir('docs')
  subdir('release')
endif
subdir('api')
subdir('errors')
subdir('nn')
subdir('gradients')
subdir('control')
subdir('ops')
subdir('fuzz')
subdir('passes')
subdir('io')
subdir('jit')
subdir('summary')
if with_samples and mpi.found()
  subdir('distributed')
endif
subdir('readers')
subdir('limits')
